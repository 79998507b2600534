"""Writing a program in the layout of MindSpore Lite's graph-kernel dumps, so that it reads back the same.

What that layout has no place for goes into its attribute lists: ordering edges under `cnode_attrs`,
and an op's spelling in its composite JSON under `cnode_primal_attrs`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from gkviz.frontends import composite
from gkviz.frontends.dump.values import FORMAT_FLAG, FORMAT_VERSION, escaped, spelled_dtype
from gkviz.ir import FUNCTION, MONAD, UNKNOWN, Attrs, Kind, Module, Node, TensorType, TupleType, Type
from gkviz.ir.types import FLOATS

_PLANNED_BY = ("axis", "Akg")  # the attributes of a composite JSON that MindSpore's planner reads as they were written
_MIN_POSITIONAL, _MAX_POSITIONAL = 1e-4, 1e16  # outside this range a float has an exponent, as in Python's repr
_TYPE_NAMES: dict[Type, str] = {FUNCTION: "Func", MONAD: "UMonad", UNKNOWN: "null"}


def write_dump(module: Module) -> str:
    return "\n".join(_Writer(module).lines()) + "\n"


class _Writer:
    def __init__(self, module: Module) -> None:
        self.module = module
        params = (param for function in module.functions for param in module.params(function.id))
        self.params = {param.id: f"%para{number}_{escaped(param.name)}" for number, param in enumerate(params, 1)}
        self.numbers: dict[int, int] = {}  # the `3` of `%3`, for each node of the function being written

    def lines(self) -> Iterator[str]:
        module = self.module
        entry, inputs = module[module.entry], module.params(module.entry)
        yield f"#IR entry      : @{escaped(entry.name)}"
        yield "#attrs         :"
        yield from _flags(entry.attrs)
        yield f"{FORMAT_FLAG} : {FORMAT_VERSION}"
        yield f"#Total params  : {len(inputs)}"
        yield ""
        for param in inputs:
            yield f"{self.params[param.id]} : {_type(param.type)}"
        yield ""
        yield f"#Total subgraph : {len(module.functions)}"
        for function in module.functions:
            yield ""
            yield from self._subgraph(function)

    def _subgraph(self, function: Node) -> Iterator[str]:
        is_entry = function.id == self.module.entry
        params = "" if is_entry else ", ".join(self.params[param] for param in function.value.params)
        yield "subgraph attr:"
        yield from _flags(function.attrs)
        yield f"subgraph @{escaped(function.name)}({params}) {{"
        nodes = [node for node in self.module.order(function.id) if node.kind is not Kind.PARAMETER]
        self.numbers = {node.id: number for number, node in enumerate(nodes)}
        for node in nodes:
            yield from self._statement(node)
        yield "}"

    def _statement(self, node: Node) -> Iterator[str]:
        """A node's own line, its type line and its scope line."""
        operands = self.module.operands(node)
        if node.kind is Kind.CALL:
            function, *operands = operands
            callee = f"call {self._operand(function)}" if function.is_function else self._operand(function)
        else:
            callee = escaped(node.op) or "Return"
        application = f"{callee}({', '.join(map(self._operand, operands))}){self._attribute_lists(node)}"
        operand_types = ", ".join(_type(operand.type) for operand in operands)
        if node.kind is Kind.RETURN:
            yield f"  {application}"
            yield f"      : ({operand_types})"
        else:
            yield f"  %{self.numbers[node.id]}({escaped(node.name)}) = {application}"
            yield f"      : ({operand_types}) -> ({_type(node.type)})"
        yield f"      : ({escaped(self.module[node.graph].name)}/{escaped(node.name)})"

    def _attribute_lists(self, node: Node) -> str:
        text = ""
        if node.attrs:
            text += f" primitive_attrs: {_attributes(node.attrs)}"
        awaited = sorted(self._operand(self.module[other]) for other in node.after if self.module[other].graph)
        if awaited:
            text += f" cnode_attrs: {{after: ({', '.join(awaited)})}}"
        if node.written and node.written.dialect == composite.DIALECT:
            planned_by = {name: value for name, value in node.written.attrs.items() if name in _PLANNED_BY}
            text += f" cnode_primal_attrs: {_attributes({'written_as': node.written.op, **planned_by})}"
        return text

    def _operand(self, node: Node) -> str:
        if node.kind is Kind.PARAMETER:
            return self.params[node.id]
        if node.is_function:
            return f"@{escaped(node.name)}"
        if node.kind is Kind.CONSTANT:
            return str(node.value) if node.type == MONAD else _value(node.value)
        if node.id in self.numbers:
            return f"%{self.numbers[node.id]}"
        return f"$({escaped(self.module[node.graph].name)}:{escaped(node.name)})"


def _flags(flags: Attrs) -> Iterator[str]:
    for name, value in flags.items():
        if isinstance(value, int):
            yield f"{name} : {int(value)}"  # a bool as 0 or 1
        elif isinstance(value, str):
            yield f"{name} : {escaped(value)}"
        else:
            yield f"{name} : "


def _attributes(attrs: Attrs) -> str:
    entries = ", ".join(f"{name}: {_value(value)}" for name, value in attrs.items())
    return "{" + entries + "}"


def _value(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return _tensor(value)
    if isinstance(value, tuple | list):
        return f"({', '.join(map(_value, value))})"
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float | np.number):
        return str(value)
    return f'"{escaped(str(value))}"'


def _tensor(array: Any) -> str:
    if array.ndim == 0 and array.dtype == np.int64:
        return str(array)
    flat = array.ravel()
    if array.dtype.name == "bfloat16":  # NumPy cannot format it, and float32 holds it exactly
        flat = flat.astype("float32")
    if array.dtype.name in FLOATS:
        words = [_float(number) for number in flat]
    else:
        words = [str(number) for number in flat.tolist()]
    elements = f"[{' '.join(words)}]" if array.ndim else words[0]
    return f"Tensor(shape={list(array.shape)}, dtype={spelled_dtype(array.dtype.name)}, value={elements})"


def _float(number: Any) -> str:
    """The shortest text that reads back to the same number."""
    if np.isnan(number) and np.signbit(number):
        return "-nan"
    if number == 0 or _MIN_POSITIONAL <= abs(float(number)) < _MAX_POSITIONAL:
        return np.format_float_positional(number, trim="0")
    return np.format_float_scientific(number, trim="-")


def _type(type_: Type) -> str:
    head, shape = _head_and_shape(type_)
    return f"<{head}>" if shape == "NoShape" else f"<{head}, {shape}>"


def _head_and_shape(type_: Type) -> tuple[str, str]:
    """The two parts of a type, such as `Tensor[Float32]` and `(4, 8)`."""
    if isinstance(type_, TensorType):
        layout = f":{escaped(type_.layout)}" if type_.layout else ""
        return f"Tensor[{spelled_dtype(type_.dtype)}{layout}]", f"({', '.join(map(str, type_.shape))})"
    if isinstance(type_, TupleType):
        items = [_head_and_shape(item) for item in type_.items]
        heads = ",".join(head for head, _ in items)
        shapes = ", ".join(shape for _, shape in items)
        return f"Tuple[{heads}]", f"TupleShape({shapes})"
    return _TYPE_NAMES.get(type_, type_.name), "NoShape"
