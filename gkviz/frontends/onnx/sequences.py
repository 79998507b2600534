"""Sequences of tensors, as PyTorch exports `split` and `unbind`. Their lengths are known, so they are tuples."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gkviz.frontends.onnx.operators.shapes import parts
from gkviz.frontends.onnx.operators.terms import concatenated, constant, sliced, stacked
from gkviz.frontends.onnx.refusals import Refused
from gkviz.frontends.onnx.site import Site, term_of
from gkviz.ir import Node, TupleType
from gkviz.ir.calls import getitem, make_tuple
from gkviz.ir.errors import MAX_NODES
from gkviz.ops.table import axis_of, integers, require


def _items(site: Site) -> list[Node]:
    """The tensors of the sequence that is the node's first input."""
    sequence = site.operands[0]
    if sequence is None or not isinstance(sequence.type, TupleType):
        raise Refused(f"the length of its input {site.proto.input[0]} is not known before the model runs")
    if sequence.op == "MakeTuple":
        return site.editor.operands(sequence)
    return [getitem(site.editor, sequence, index) for index in range(len(sequence.type.items))]


def _sequence(site: Site, items: Sequence[Node | None]) -> list[Node]:
    given = [item for item in items if item is not None]
    return [make_tuple(site.editor, site.reader.graph, given)]


def _position(site: Site, *, operand: int, length: int, last: int) -> int:
    """The index that the input `operand` gives into `length` items, from 0 to `last`. Left out, it is `last`."""
    (position,) = integers(site.known(operand)) or (last,)
    require(-length <= position <= last, f"the position {position} is out of range for {length} items")
    return position + length if position < 0 else position


def _at(site: Site) -> list[Node]:
    items = _items(site)
    return [items[_position(site, operand=1, length=len(items), last=len(items) - 1)]]


def _erase(site: Site) -> list[Node]:
    items = _items(site)
    del items[_position(site, operand=1, length=len(items), last=len(items) - 1)]
    return _sequence(site, items)


def _insert(site: Site) -> list[Node]:
    items = _items(site)
    position = _position(site, operand=2, length=len(items), last=len(items))
    return _sequence(site, [*items[:position], site.operands[1], *items[position:]])


def _split(site: Site) -> list[Node]:
    """The input `split` is the length of each part, or one length for all of them. Left out, that is 1."""
    x, split = site.term(0), site.known(1)
    assert x
    axis = axis_of(site.attributes.get("axis", 0), x.rank)
    if split is not None and split.ndim > 0:
        return _sequence(site, site.emit(parts(x, integers(split), axis)))

    size = x.shape[axis]
    step = 1 if split is None else int(split)
    require(step > 0 and size // step <= MAX_NODES, f"it cannot split {size:,} elements into parts of {step}")
    keeps_axis = split is not None or site.attributes.get("keepdims", 1)
    if keeps_axis:
        pieces = [sliced(x, {axis: slice(start, start + step)}) for start in range(0, size, step)]
    else:
        pieces = [sliced(x, {axis: index}) for index in range(size)]
    return _sequence(site, site.emit(pieces))


def _concat(site: Site) -> list[Node]:
    terms = [term_of(item) for item in _items(site)]
    require(bool(terms), "its sequence is empty")
    combine = stacked if site.attributes.get("new_axis") else concatenated
    return site.emit([combine(terms, site.attributes["axis"])])


READERS: dict[str, Callable[[Site], list[Node]]] = {
    "ConcatFromSequence": _concat,
    "Identity": lambda site: site.given_operands,  # of a tensor, a sequence or anything else
    "SequenceAt": _at,
    "SequenceConstruct": lambda site: _sequence(site, site.operands),
    "SequenceEmpty": lambda site: _sequence(site, []),
    "SequenceErase": _erase,
    "SequenceInsert": _insert,
    "SequenceLength": lambda site: site.emit([constant(len(_items(site)), "int64")]),
    "SplitToSequence": _split,
}
