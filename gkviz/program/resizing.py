"""A graph at other input sizes: every type worked out again, through calls and control flow."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from gkviz.ir import Editor, InputError, Kind, Module, Node, TensorType, TupleType, Type
from gkviz.ir.types import tensors_in
from gkviz.ops.host import HOST
from gkviz.program.baked_sizes import BakedSizes


class _Function(NamedTuple):
    graph: int
    bound: tuple[Any, ...] = ()


def resized(module: Module, inputs: Mapping[str, TensorType], values: Mapping[str, Any]) -> Module:
    """An InputError names each op that holds a number which may depend on a changed size, unless `values` has it."""
    baked = BakedSizes(module, inputs, values)
    flow = _Flow(module, baked)
    flow.enter(_Function(module.entry), tuple(inputs.values()))
    flow.run()
    editor = Editor(module)
    for key, value in flow.known.items():
        if (type_ := _type(value, module[key].type)) != module[key].type:
            editor.update(key, type=type_)
    baked.apply(editor)
    editor.take_changes()
    return editor.snapshot()


def _type(value: Any, declared: Type) -> Type:
    if type(value) is tuple and isinstance(declared, TupleType):
        return TupleType(tuple(map(_type, value, declared.items)))
    return value if isinstance(value, TensorType) and isinstance(declared, TensorType) else declared


def _value(type_: Type) -> Any:
    return tuple(map(_value, type_.items)) if isinstance(type_, TupleType) else type_


class _Flow:
    """A node's value here is a type, a tuple of values, or the set of the functions that it may be."""

    def __init__(self, module: Module, baked: BakedSizes) -> None:
        self.module, self.baked = module, baked
        self.known: dict[int, Any] = {}
        self._entered: dict[int, None] = {}
        self._has_grown = False

    def run(self) -> None:
        self._has_grown = True
        while self._has_grown:
            self._has_grown = False
            for node in (node for graph in list(self._entered) for node in self.module.order(graph)):
                operands = [self._of(operand) for operand in self.module.operands(node)]
                is_done = node.id in self.known and node.op not in HOST and node.kind is Kind.APPLY
                if node.kind is not Kind.PARAMETER and not is_done and all(x is not None for x in operands):
                    self._learn(node, self._result(node, operands))

    def enter(self, function: _Function, arguments: tuple[Any, ...]) -> Any:
        self._has_grown |= function.graph not in self._entered
        self._entered[function.graph] = None
        for param, argument in zip(self.module.params(function.graph), function.bound + arguments, strict=False):
            self._learn(param, argument)
        return self.known.get(self.module.ret(function.graph).id)

    def _of(self, node: Node) -> Any:
        if node.kind is Kind.CONSTANT:
            return frozenset([_Function(node.id)]) if node.is_function else _value(node.type)
        return self.known.get(node.id)

    def _learn(self, node: Node, value: Any) -> None:
        if (joined := self._join(node, self.known.get(node.id), value)) != self.known.get(node.id):
            self.known[node.id], self._has_grown = joined, True

    def _join(self, node: Node, a: Any, b: Any) -> Any:
        if a is None or b is None or a == b:
            return b if a is None else a
        if isinstance(a, frozenset) and isinstance(b, frozenset):
            return a | b
        if type(a) is type(b) is tuple and len(a) == len(b):
            return tuple(self._join(node, x, y) for x, y in zip(a, b, strict=True))
        if isinstance(a, TensorType) and isinstance(b, TensorType):
            raise InputError(f"{node.name} in {self.module[node.graph].name} would be both a {a} and a {b}")
        return a

    def _result(self, node: Node, operands: list[Any]) -> Any:
        first = operands[0] if operands else None
        choices: Any = ()
        if node.kind is Kind.RETURN or node.op == "Depend":
            return first
        if node.op == "MakeTuple":
            return tuple(operands)
        if node.op == "Partial" and isinstance(first, frozenset):
            return frozenset(one._replace(bound=(*one.bound, *operands[1:])) for one in first)
        if node.kind is Kind.CALL and isinstance(first, frozenset):
            choices = [self.enter(one, tuple(operands[1:])) for one in first]
        elif node.op == "TupleGetItem" and type(first) is tuple:
            choices = first if (index := self.module.item_index(node)) is None else first[index : index + 1]
        elif node.op == "Switch":
            choices = operands[1:]
        elif node.op == "switch_layer" and type(operands[1]) is tuple:
            choices = operands[1]
        elif node.op in HOST or not any(tensors_in(node.type)):
            return _value(node.type)
        else:
            return _value(
                self.baked.result(
                    node, [_type(x, old.type) for x, old in zip(operands, self.module.operands(node), strict=True)]
                )
            )
        result = None
        for choice in choices:
            result = self._join(node, result, choice)
        return result
