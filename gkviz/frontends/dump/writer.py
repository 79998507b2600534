"""Writing a program in the layout of MindSpore Lite's graph-kernel dumps, so that it reads back the same.

What that layout has no place for goes into its attribute lists: ordering edges under `cnode_attrs`,
and an op's spelling in its composite JSON under `cnode_primal_attrs`.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from gkviz.frontends import composite
from gkviz.frontends.dump.values import FORMAT_FLAG, FORMAT_VERSION, escaped, spelled_dtype
from gkviz.ir import FUNCTION, MONAD, UNKNOWN, Attrs, Kind, Module, Node, TensorType, TupleType, Type
from gkviz.ir.types import FLOATS


def write_dump(module: Module) -> str:
    return "\n".join(_Writer(module).lines()) + "\n"


class _Writer:
    def __init__(self, module: Module) -> None:
        self.module = module
        params = (param for function in module.functions for param in module.params(function.id))
        self.params = {param.id: f"%para{number}_{escaped(param.name)}" for number, param in enumerate(params, 1)}
        self.numbers: dict[int, int] = {}

    def lines(self) -> Iterator[str]:
        module = self.module
        entry, inputs = module[module.entry], module.params(module.entry)
        yield from (f"#IR entry      : @{escaped(entry.name)}", "#attrs         :", *_flags(entry.attrs))
        yield from (f"{FORMAT_FLAG} : {FORMAT_VERSION}", f"#Total params  : {len(inputs)}", "")
        yield from (f"{self.params[param.id]} : {_type(param.type)}" for param in inputs)
        yield from ("", f"#Total subgraph : {len(module.functions)}")
        for function in module.functions:
            params = "" if function is entry else ", ".join(self.params[param] for param in function.value.params)
            yield from (
                "",
                "subgraph attr:",
                *_flags(function.attrs),
                f"subgraph @{escaped(function.name)}({params}) {{",
            )
            nodes = [node for node in module.order(function.id) if node.kind is not Kind.PARAMETER]
            self.numbers = dict(zip((node.id for node in nodes), itertools.count()))
            for node in nodes:
                yield from self._statement(node)
            yield "}"

    def _statement(self, node: Node) -> Iterator[str]:
        operands = self.module.operands(node)
        if node.kind is Kind.CALL:
            function, *operands = operands
            callee = "call " * function.is_function + self._operand(function)
        else:
            callee = escaped(node.op) or "Return"
        result = "" if node.kind is Kind.RETURN else f"%{self.numbers[node.id]}({escaped(node.name)}) = "
        text = f"  {result}{callee}({', '.join(map(self._operand, operands))})"
        if node.attrs:
            text += f" primitive_attrs: {_attributes(node.attrs)}"
        if awaited := sorted(self._operand(self.module[other]) for other in node.after if self.module[other].graph):
            text += f" cnode_attrs: {{after: ({', '.join(awaited)})}}"
        if node.written and node.written.dialect == composite.DIALECT:
            planned_by = {name: value for name, value in node.written.attrs.items() if name in ("axis", "Akg")}
            text += f" cnode_primal_attrs: {_attributes({'written_as': node.written.op, **planned_by})}"
        yield text
        given = f"      : ({', '.join(_type(operand.type) for operand in operands)})"
        yield given if node.kind is Kind.RETURN else f"{given} -> ({_type(node.type)})"
        yield f"      : ({escaped(self.module[node.graph].name)}/{escaped(node.name)})"

    def _operand(self, node: Node) -> str:
        if node.kind is Kind.PARAMETER:
            return self.params[node.id]
        if node.kind is Kind.CONSTANT:
            return (
                f"@{escaped(node.name)}"
                if node.is_function
                else node.value
                if node.type == MONAD
                else _value(node.value)
            )
        if node.id in self.numbers:
            return f"%{self.numbers[node.id]}"
        return f"$({escaped(self.module[node.graph].name)}:{escaped(node.name)})"


def _flags(flags: Attrs) -> Iterator[str]:
    for name, value in flags.items():
        yield f"{name} : {int(value) if isinstance(value, int) else escaped(value) if isinstance(value, str) else ''}"


def _attributes(attrs: Attrs) -> str:
    return f"{{{', '.join(f'{name}: {_value(value)}' for name, value in attrs.items())}}}"


def _value(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return _tensor(value)
    if isinstance(value, tuple | list):
        return f"({', '.join(map(_value, value))})"
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "null"}[value]
    return str(value) if isinstance(value, int | float | np.number) else f'"{escaped(str(value))}"'


def _tensor(array: Any) -> str:
    if (array.shape, array.dtype) == ((), np.int64):
        return str(array)
    flat = array.ravel()
    if array.dtype.name in FLOATS:  # each is the shortest text that reads back to the same number
        exact = flat.astype("float32") if array.dtype.name == "bfloat16" else flat
        words = ["-nan" if np.isnan(number) and np.signbit(number) else _digits(number) for number in exact]
    else:
        words = list(map(str, flat.tolist()))
    elements = f"[{' '.join(words)}]" if array.ndim else words[0]
    return f"Tensor(shape={list(array.shape)}, dtype={spelled_dtype(array.dtype.name)}, value={elements})"


def _digits(number: Any) -> str:
    is_plain = number == 0 or 1e-4 <= abs(float(number)) < 1e16
    return np.format_float_positional(number, trim="0") if is_plain else np.format_float_scientific(number, trim="-")


def _type(type_: Type) -> str:
    head, shape = _parts(type_)
    return f"<{head}>" if shape == "NoShape" else f"<{head}, {shape}>"


def _parts(type_: Type) -> tuple[str, str]:
    if isinstance(type_, TensorType):
        layout = f":{escaped(type_.layout)}" if type_.layout else ""
        return f"Tensor[{spelled_dtype(type_.dtype)}{layout}]", f"({', '.join(map(str, type_.shape))})"
    if isinstance(type_, TupleType):
        items = [_parts(item) for item in type_.items]
        return f"Tuple[{','.join(head for head, _ in items)}]", f"TupleShape({', '.join(shape for _, shape in items)})"
    return {FUNCTION: "Func", MONAD: "UMonad", UNKNOWN: "null"}.get(type_, type_.name), "NoShape"
