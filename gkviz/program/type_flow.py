"""Working out every node's type from those of the inputs, through calls and control flow."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

from gkviz.ir import UNKNOWN, Editor, InputError, Kind, Module, Node, TensorType, TupleType, Type, wording
from gkviz.ir.words import count
from gkviz.ops import OPS
from gkviz.ops.host import HOST
from gkviz.ops.meaning import specialise

NAME = "type inference"

Rule: TypeAlias = Callable[[Node, list[Type]], Type]  # an op's type, given those of its operands


class _Function(NamedTuple):
    graph: int
    bound: tuple[Any, ...] = ()


@wording
def types_left_unknown(*, error: str) -> str:
    return f"Left the types unknown, since {error}."


@wording
def types_inferred(*, nodes: int) -> str:
    return f"Worked out the types of {count(nodes, 'node')}."


def infer_types(editor: Editor) -> None:
    """Give types to the nodes that a file left without, as a dump in MindSpore's shortest format does."""
    if not any(node.op in OPS and node.type == UNKNOWN for node in editor.nodes.values()):
        return
    module = editor.snapshot()
    try:
        types = inferred_types(module)
    except InputError as error:
        editor.record(NAME, (), "refused", types_left_unknown(error=str(error)))
        return
    if missing := [key for key in types if module[key].type == UNKNOWN]:
        for key in missing:
            editor.update(key, type=types[key])
        editor.record(NAME, (), "changed", types_inferred(nodes=len(missing)))


def inferred_types(module: Module) -> dict[int, Type]:
    """The types that follow from those of the inputs, for the nodes that do not declare them."""
    return changed_types(module, (param.type for param in module.params(module.entry)), _inferred)


def _inferred(node: Node, operands: list[Type]) -> Type:
    if node.type == UNKNOWN and all(isinstance(x, TensorType) and x.static for x in operands):
        with contextlib.suppress(InputError):
            return specialise(node, operands).type
    return node.type


def changed_types(module: Module, inputs: Iterable[Type], rule: Rule) -> dict[int, Type]:
    """The types that differ from those declared. A node that would need two is an InputError."""
    flow = _Flow(module, rule)
    flow.enter(_Function(module.entry), tuple(map(_value, inputs)))
    flow.run()
    types = {key: _type(value, module[key].type) for key, value in flow.known.items()}
    return {key: type_ for key, type_ in types.items() if type_ != module[key].type}


def _type(value: Any, declared: Type) -> Type:
    if type(value) is tuple and (declared == UNKNOWN or isinstance(declared, TupleType)):
        return TupleType(tuple(map(_type, value, getattr(declared, "items", [UNKNOWN] * len(value)))))
    is_tensor = isinstance(value, TensorType) and (declared == UNKNOWN or isinstance(declared, TensorType))
    return value if is_tensor else declared


def _value(type_: Type) -> Any:
    return tuple(map(_value, type_.items)) if isinstance(type_, TupleType) else type_


class _Flow:
    """A node's value here is a type, a tuple of values, or the set of the functions that it may be."""

    def __init__(self, module: Module, rule: Rule) -> None:
        self.module, self.rule = module, rule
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
        if isinstance(a, TensorType) or isinstance(b, TensorType):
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
        elif node.op in HOST:
            return _value(node.type)
        else:
            pairs = zip(operands, self.module.operands(node), strict=True)
            return _value(self.rule(node, [_type(value, operand.type) for value, operand in pairs]))
        result = None
        for choice in choices:
            result = self._join(node, result, choice)
        return result
