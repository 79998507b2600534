"""Sequences of tensors, as PyTorch exports `split` and `unbind`. Their lengths are known, so they are tuples."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gkviz.frontends.onnx.operators.shapes import parts
from gkviz.frontends.onnx.operators.terms import constant, joined, sliced, stacked
from gkviz.frontends.onnx.refusals import Refused
from gkviz.frontends.onnx.site import Site, term_of
from gkviz.ir import Node, TupleType
from gkviz.ir.calls import getitem, make_tuple
from gkviz.ir.errors import MAX_NODES
from gkviz.ops.table import axis_of, integers, require


def _items(site: Site) -> list[Node]:
    sequence = site.operands[0]
    if sequence is None or not isinstance(sequence.type, TupleType):
        raise Refused(f"the length of its input {site.proto.input[0]} is not known before the model runs")
    if sequence.op == "MakeTuple":
        return site.editor.operands(sequence)
    return [getitem(site.editor, sequence, index) for index in range(len(sequence.type.items))]


def _sequence(site: Site, items: Sequence[Node | None]) -> list[Node]:
    return [make_tuple(site.editor, site.reader.graph, list(filter(None, items)))]


def _position(site: Site, operand: int, default: int, length: int) -> int:
    (position,) = integers(site.known(operand)) or (default,)
    require(-length <= position <= default, f"the position {position} is out of range for {length} items")
    return position + length if position < 0 else position


def _at(site: Site) -> list[Node]:
    items = _items(site)
    return [items[_position(site, 1, len(items) - 1, len(items))]]


def _erase(site: Site) -> list[Node]:
    items = _items(site)
    del items[_position(site, 1, len(items) - 1, len(items))]
    return _sequence(site, items)


def _insert(site: Site) -> list[Node]:
    items = _items(site)
    position = _position(site, 2, len(items), len(items))
    return _sequence(site, [*items[:position], site.operands[1], *items[position:]])


def _split(site: Site) -> list[Node]:
    x, split = site.term(0), site.known(1)
    assert x
    axis = axis_of(site.attributes.get("axis", 0), x.rank)
    size = x.shape[axis]
    if split is not None and split.ndim:
        return _sequence(site, site.emit(parts(x, integers(split), axis)))
    step = 1 if split is None else int(split)
    require(step > 0 and size // step <= MAX_NODES, f"it cannot split {size:,} elements into parts of {step}")
    keeps = split is not None or site.attributes.get("keepdims", 1)
    return _sequence(
        site, site.emit([sliced(x, {axis: slice(i, i + step) if keeps else i}) for i in range(0, size, step)])
    )


def _concat(site: Site) -> list[Node]:
    terms, axis = list(map(term_of, _items(site))), site.attributes["axis"]
    require(bool(terms), "its sequence is empty")
    return site.emit([(stacked if site.attributes.get("new_axis") else joined)(terms, axis)])


READERS: dict[str, Callable[[Site], list[Node]]] = {
    "ConcatFromSequence": _concat,
    "Identity": lambda site: list(filter(None, site.operands)),  # of a tensor, a sequence or anything else
    "SequenceAt": _at,
    "SequenceConstruct": lambda site: _sequence(site, site.operands),
    "SequenceEmpty": lambda site: _sequence(site, []),
    "SequenceErase": _erase,
    "SequenceInsert": _insert,
    "SequenceLength": lambda site: site.emit([constant(len(_items(site)), "int64")]),
    "SplitToSequence": _split,
}
