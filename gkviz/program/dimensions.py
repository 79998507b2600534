"""Which axes of a graph's tensors must have the same size. Each such set of axes is one dimension.

In `x @ w + b`, the rows of x and of the result are one dimension, even if other axes happen to be as long.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from gkviz.ir import InputError, Kind, Module, Node, TensorType, TupleType, Type
from gkviz.ir.dag import reachable
from gkviz.ir.types import Shape, tensors_in
from gkviz.program.result_types import TypeRule, are_static

Dimensions: TypeAlias = tuple[int, ...]  # of one tensor: an id for each axis
Axis: TypeAlias = tuple[int, int]  # a tensor, counted through an op's operands and then its results, and its axis

MAX_PROBED_AXES = 8  # with more operand axes of one size, not every subset of them is tried
STRETCH = 1024  # large, so that a slice which ends a little past its axis is not taken for the whole axis


def find_dimensions(
    module: Module, rules: Mapping[int, TypeRule], with_new_settings: Collection[int]
) -> dict[int, list[Dimensions]]:
    """For each node, the dimensions of each tensor in its value.

    `rules` has the rule of each op on tensors. The results of the ops `with_new_settings` are tied to none of
    their operands, since the new settings may give them any shape.
    """
    sets = _AxisSets(module)
    found: dict[Any, list[list[Axis]]] = {}
    for node in module.nodes.values():
        if node.id not in rules:
            _follow_values(module, node, sets)
            continue
        rule = rules[node.id]
        signature = (node.op, node.type, repr(node.attrs), *rule.operands)
        if signature not in found:
            found[signature] = _tied_axes(rule)
        tensors = [tensor for key in node.inputs for tensor in sets.axes[key]]
        if node.id not in with_new_settings:
            tensors += sets.axes[node.id]
        for tied in found[signature]:
            sets.join([tensors[tensor][axis] for tensor, axis in tied if tensor < len(tensors)])
    return {key: [tuple(map(sets.find, tensor)) for tensor in tensors] for key, tensors in sets.axes.items()}


class _AxisSets:
    """A union-find structure over every axis of every tensor."""

    def __init__(self, module: Module) -> None:
        self.axes: dict[int, list[range]] = {}  # for each node, the axes of each tensor in its value
        self.items: dict[int, list[list[range]]] = {}  # the same for each item of a tuple
        self._sizes: list[int] = []
        for node in module.nodes.values():
            if isinstance(node.type, TupleType):
                self.items[node.id] = [self._add(item) for item in node.type.items]
                self.axes[node.id] = list(itertools.chain(*self.items[node.id]))
            else:
                self.axes[node.id] = self._add(node.type)
        self._parents = list(range(len(self._sizes)))

    def _add(self, type_: Type) -> list[range]:
        added = []
        for tensor in tensors_in(type_):
            added.append(range(len(self._sizes), len(self._sizes) + len(tensor.shape)))
            self._sizes += tensor.shape
        return added

    def find(self, axis: int) -> int:
        while self._parents[axis] != axis:
            self._parents[axis] = self._parents[self._parents[axis]]
            axis = self._parents[axis]
        return axis

    def join(self, axes: Sequence[int]) -> None:
        for axis in axes[1:]:
            self._parents[self.find(axis)] = self.find(axes[0])

    def join_tensors(self, these: Sequence[range], those: Sequence[range]) -> None:
        """Join two values axis by axis, if they have the same shapes."""
        if self._shapes(these) == self._shapes(those):
            for pair in zip(itertools.chain(*these), itertools.chain(*those), strict=True):
                self.join(pair)

    def _shapes(self, tensors: Sequence[range]) -> list[list[int]]:
        return [[self._sizes[axis] for axis in tensor] for tensor in tensors]


def _follow_values(module: Module, node: Node, sets: _AxisSets) -> None:
    """Join the values that tuples, switches and calls only pass on."""
    own, operands = sets.axes[node.id], [sets.axes[key] for key in node.inputs]
    if not operands:
        return
    if node.kind is Kind.RETURN or node.op == "Depend":
        sets.join_tensors(own, operands[0])
    elif node.op == "MakeTuple":
        sets.join_tensors(own, list(itertools.chain(*operands)))
    elif node.op == "Switch":
        for choice in operands[1:]:
            sets.join_tensors(own, choice)
    elif node.op == "TupleGetItem":
        items, index = sets.items.get(node.inputs[0], []), module.item_index(node)
        if index is not None and index < len(items):
            sets.join_tensors(own, items[index])
    elif node.kind is Kind.CALL or node.op == "Partial":
        arguments = operands[1:]
        for function in _functions(module, node.inputs[0]):
            params = [sets.axes[param.id] for param in module.params(function)]
            if node.kind is Kind.CALL:  # a Partial binds the first parameters, and a call the last
                params = params[len(params) - len(arguments) :]
                sets.join_tensors(own, sets.axes[module.output(function).id])
            for param, argument in zip(params, arguments, strict=False):
                sets.join_tensors(param, argument)


def _functions(module: Module, value: int) -> list[int]:
    """The functions that a value may be. One that arrives as an argument is not found."""

    def sources(key: int) -> Sequence[int]:
        node = module[key]
        callee = module.callee(node)
        if callee:
            return [module.output(callee.id).id]
        if node.op in ("Partial", "Depend", "TupleGetItem"):
            return node.inputs[:1]
        if node.op in ("Switch", "switch_layer"):
            return node.inputs[1:]
        return node.inputs if node.op == "MakeTuple" else ()

    return [key for key in reachable([value], sources) if module[key].is_function]


def _tied_axes(rule: TypeRule) -> list[list[Axis]]:
    """The sets of axes, among one op's operands and results, that change size together.

    They are found by trying the op's type rule with some operand axes stretched, so no op needs a rule of its own.
    """
    operands = [tensor.shape for type_ in rule.operands for tensor in tensors_in(type_)]
    results = [tensor.shape for tensor in tensors_in(rule.node.type)]
    if rule.node.op == "Reshape":  # it ties products of sizes, which the solver handles
        return []
    if rule.node.op == "BroadcastTo" or not rule.is_known or not are_static(rule.operands):
        return _aligned(_axes([*operands, *results]), [*operands, *results])

    by_size = defaultdict(list)
    for tensor, axis in _axes(operands):
        by_size[operands[tensor][axis]].append((tensor, axis))
    tied = []
    for size, axes in by_size.items():
        untied = set(axes)
        for subset in _subsets(axes, operands):
            if not untied:
                break
            stretched = _results_if_stretched(rule, subset) if untied.issuperset(subset) else None
            if stretched is not None:
                untied.difference_update(subset)
                followers = [
                    (len(operands) + tensor, axis)
                    for tensor, axis in _axes(results)
                    if results[tensor][axis] == size and stretched[tensor][axis : axis + 1] == (STRETCH * size,)
                ]
                tied.append([*subset, *followers])
    return tied


def _axes(shapes: Sequence[Shape]) -> list[Axis]:
    """All but those of size 1, which broadcast, and so are tied to nothing."""
    return [(tensor, axis) for tensor, shape in enumerate(shapes) for axis, size in enumerate(shape) if size != 1]


def _aligned(axes: Sequence[Axis], shapes: Sequence[Shape]) -> list[list[Axis]]:
    """The axes of equal size that broadcasting would line up."""
    groups = defaultdict(list)
    for tensor, axis in axes:
        groups[axis - len(shapes[tensor]), shapes[tensor][axis]].append((tensor, axis))
    return list(groups.values())


def _subsets(axes: Sequence[Axis], shapes: Sequence[Shape]) -> Iterator[Sequence[Axis]]:
    """The smallest first, so that no axis is tied to more than it must be."""
    if len(axes) > MAX_PROBED_AXES:
        yield from itertools.combinations(axes[:MAX_PROBED_AXES], 1)
        yield from _aligned(axes, shapes)
    else:
        for length in range(1, len(axes) + 1):
            yield from itertools.combinations(axes, length)


def _results_if_stretched(rule: TypeRule, axes: Sequence[Axis]) -> list[Shape] | None:
    """The shapes of the op's results with these operand axes made longer, or None if it refuses that."""
    operands: list[Type] = []
    chosen = set(axes)
    for tensor, type_ in enumerate(rule.operands):
        assert isinstance(type_, TensorType)
        shape = [STRETCH * size if (tensor, axis) in chosen else size for axis, size in enumerate(type_.shape)]
        operands.append(TensorType(shape, type_.dtype))
    try:
        return [result.shape for result in tensors_in(rule(operands, rule.node.attrs))]
    except InputError:
        return None
