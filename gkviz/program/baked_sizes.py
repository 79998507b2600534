"""Settings and constants that fit an op at new sizes, where those of the file no longer do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gkviz.ir import Attrs, Editor, Kind, Module, Node, TensorType, Type
from gkviz.ir.dag import reachable
from gkviz.ir.types import Array, Shape, tensors_in
from gkviz.ops import OPS
from gkviz.program.file_numbers import numeric_settings
from gkviz.program.memory import require_memory
from gkviz.program.unconfirmed import Status

_RESULT_SHAPE_SETTINGS = ("shape", "shapex", "orig_input_shape")
_INDEXED_BY_COORDINATES = ("GatherNd", "TensorScatterAdd", "TensorScatterUpdate")
_INDEX_ARITHMETIC = ("Add", "Sub", "Cast", "Reshape", "BroadcastTo", "ScalarCheck")
_BOUND_POSITIONS = {"Less": 1, "LessEqual": 1, "Greater": 0, "GreaterEqual": 0}  # which operand is the upper bound


def sets_its_shape(node: Node) -> bool:
    """Whether the op's settings give the shape of its result."""
    return node.op == "Tile" or any(name in node.attrs for name in _RESULT_SHAPE_SETTINGS)


def candidate_settings(node: Node, old: Sequence[Type], new: Sequence[Type]) -> Iterator[tuple[Attrs, Status]]:
    """Changes to try on an op's settings, the most certain first.

    `old` and `new` are the types of its operands and then of its result, in the file and at the new sizes.
    """
    before, after = ([tensor.shape for type_ in types for tensor in tensors_in(type_)] for types in (old, new))
    if str(node.attrs.get("pad_mode")).lower() in ("same", "1") and before[0][1:] != after[0][1:]:
        yield {"pad_list": None}, Status.INFERRED  # the op works its padding out again
    yield {}, Status.UNCHANGED
    shape_settings = _shape_settings(node, after)
    if shape_settings:
        yield shape_settings, Status.INFERRED

    pairs = (pair for shapes in zip(before, after, strict=True) for pair in zip(*shapes, strict=False))
    changes = [(size, now) for size, now in dict.fromkeys(pairs) if size != now]
    integers = {name: node.attrs[name] for name in numeric_settings(node) if name not in shape_settings}
    integers = {name: value for name, value in integers.items() if np.asarray(value).dtype.kind == "i"}
    # An entry that equals a changed size follows it: first one entry alone, and then all of them.
    for name, position, entry in _entries(integers):
        for size, now in changes:
            if entry == size:
                yield {**shape_settings, name: _with_entry(integers[name], position, now)}, Status.INFERRED
    followed = dict(integers)
    for name, position, entry in _entries(integers):
        followed[name] = _with_entry(followed[name], position, dict(changes).get(entry, entry))
    yield {**shape_settings, **followed}, Status.INFERRED
    # Failing that, any entry moves by as much as a size did, or in proportion to it.
    for name, position, entry in _entries(integers):
        for size, now in changes:
            for moved in (entry + now - size, entry * now // max(size, 1)):
                if (moved < 0) == (entry < 0):  # a negative index would mean something else
                    yield {**shape_settings, name: _with_entry(integers[name], position, moved)}, Status.PLACEHOLDER


def _shape_settings(node: Node, after: Sequence[Shape]) -> dict[str, Any]:
    """The settings that give the op's result the last shape in `after`."""
    if not sets_its_shape(node) or not isinstance(node.type, TensorType):
        return {}
    target = after[-1]
    if node.op in ("Tile", "BroadcastTo"):
        operand = ((1,) * len(target) + after[0])[len(after[0]) :]
        if node.op == "Tile":
            return {"multiples": tuple(size // max(part, 1) for size, part in zip(target, operand, strict=True))}
        target = tuple(part if size == 1 else size for size, part in zip(target, operand, strict=True))
    return {name: target for name in _RESULT_SHAPE_SETTINGS if name in node.attrs}


def _entries(settings: Attrs) -> Iterator[tuple[str, int, int]]:
    """Each integer in the settings, with its setting's name and its position there. Ends come before begins."""
    for name in sorted(settings, key=lambda name: name not in ("end", "size", "length", "limit")):
        for position, entry in enumerate(np.ravel(settings[name]).tolist()):
            yield name, position, entry


def _with_entry(setting: Any, position: int, entry: int) -> Any:
    entries = np.ravel(setting).tolist()
    entries[position] = entry
    return tuple(entries) if np.ndim(setting) else entry


def fitted_constant(value: Array, shape: Shape) -> tuple[Array, Status]:
    """A constant at a new shape. It is cut short or repeated, which is a placeholder unless its slices are equal."""
    status = Status.UNCHANGED
    require_memory(TensorType(shape, value.dtype).nbytes, "the elements of a constant")
    for axis, (size, now) in enumerate(zip(value.shape, shape, strict=True)):
        if size == now:
            continue
        if size == 0:
            return np.zeros(shape, value.dtype), Status.PLACEHOLDER
        if status is not Status.PLACEHOLDER:
            is_uniform = np.all(value == value.take([0], axis))
            status = Status.INFERRED if is_uniform else Status.PLACEHOLDER
        value = value.take(np.arange(now) % size, axis)
    return value, status


def loop_bounds_out_of_range(old: Module, editor: Editor, node: Node) -> Iterator[tuple[Node, Array]]:
    """Each bound that may let a loop's counter index past an axis that has shrunk, and a bound that does not.

    `node` is the op that indexes, and `old` the graph at its old sizes.
    A bound keeps its distance from the end, as `len(x) - 1` would.
    """
    op = OPS[node.op]
    if op.index_limit is None:
        return
    old_size = op.index_limit([operand.tensor for operand in old.operands(old[node.id])], old[node.id].attrs)
    size = op.index_limit([operand.tensor for operand in editor.operands(node)], node.attrs)
    if size >= old_size:
        return

    def sources(key: int) -> tuple[int, ...]:
        return editor[key].inputs if editor[key].op in _INDEX_ARITHMETIC else ()

    counters = {
        key
        for key in reachable([node.inputs[op.index_operand]], sources)
        if editor[key].kind is Kind.PARAMETER and "is_while_header" in editor[editor[key].graph].attrs
    }
    for test in (one for one in old.nodes.values() if one.op in _BOUND_POSITIONS):
        position = _BOUND_POSITIONS[test.op]
        bound, counter = old[test.inputs[position]], test.inputs[1 - position]
        is_integer = isinstance(bound.value, np.ndarray) and bound.value.size == 1 and bound.value.dtype.kind in "iu"
        if not is_integer or not counters & reachable([counter], sources):
            continue
        greatest = bound.value.item() - (test.op in ("Less", "Greater"))  # that the counter can be
        if size - 1 <= greatest < old_size:  # the index may be one more than the counter
            yield bound, np.full_like(bound.value, max(bound.value.item() - (old_size - size), 0))


def indices_out_of_range(editor: Editor, node: Node) -> Iterator[tuple[Node, Array]]:
    """Each constant that gives a well-typed op an index out of range, and that constant wrapped into range."""
    op = OPS[node.op]
    if op.index_limit is None:
        return
    types = [operand.tensor for operand in editor.operands(node)]
    if node.op in _INDEXED_BY_COORDINATES:
        limits = types[0].shape[: types[op.index_operand].shape[-1]]
    else:
        limits = (op.index_limit(types, node.attrs),)
    pending = [(editor[node.inputs[op.index_operand]], limits)]
    seen = set()
    while pending:
        source, limits = pending.pop()
        if source.id in seen or not all(limits):
            continue
        seen.add(source.id)
        if isinstance(source.value, np.ndarray) and source.value.dtype.kind in "iu":
            bound = np.array(limits if len(limits) > 1 else limits[0])
            is_outside = (source.value >= bound) | (source.value < -bound)
            if is_outside.any():
                yield source, np.where(is_outside, source.value % bound, source.value).astype(source.value.dtype)
        elif source.op == "Concat" and len(source.inputs) == len(limits) > 1:  # an operand for each coordinate
            pending += [(part, (limit,)) for part, limit in zip(editor.operands(source), limits, strict=True)]
        elif len(limits) == 1 and source.op in ("Reshape", "BroadcastTo", "Cast", "Concat"):
            pending += [(operand, limits) for operand in editor.operands(source)]
