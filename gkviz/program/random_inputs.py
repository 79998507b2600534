"""Random arrays on which a graph's results mean something."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from gkviz.ir import InputError, Kind, Module, Node, TensorType, Type
from gkviz.ir.dag import reachable
from gkviz.ir.types import FLOATS, ITEMSIZE, Array
from gkviz.ops import OPS
from gkviz.program.memory import require_memory

NOMINAL_SIZE = 32  # stands for a dynamic size wherever no array says what it is


def nominal(type_: Type) -> Type:
    if isinstance(type_, TensorType) and not type_.static:
        return TensorType((NOMINAL_SIZE if size < 0 else size for size in type_.shape), type_.dtype, type_.layout)
    return type_


def random_values(module: Module, sources: Sequence[Node], seed: int, ops: Iterable[Node] | None = None) -> list[Array]:
    """A value for each of `sources`, suited to what `ops` (by default, the whole program) do with it."""
    nodes = list(module.nodes.values() if ops is None else ops)
    feeds = _feeds(module, nodes)
    must_be_positive: list[int] = []
    limits: dict[int, int] = {}
    for node in nodes:
        if (op := OPS.get(node.op)) and len(node.inputs) == op.arity:
            must_be_positive += (node.inputs[position] for position in op.positive)
            types = [nominal(operand.type) for operand in module.operands(node)]
            if op.index_limit and len(tensors := [t for t in types if isinstance(t, TensorType)]) == len(types):
                limit = op.index_limit(tensors, node.attrs)
                for source in reachable([node.inputs[1]], feeds.__getitem__):
                    limits[source] = min(limit, limits.get(source, limit))
        elif node.op == "switch_layer":
            limits |= dict.fromkeys(reachable(node.inputs[:1], feeds.__getitem__), 1)
    # An exponential is positive whatever feeds it.
    positive = reachable(must_be_positive, lambda node_id: () if module[node_id].op == "Exp" else feeds[node_id])

    types = [nominal(source.type) for source in sources]
    require_memory(sum(type_.nbytes for type_ in types if isinstance(type_, TensorType)), "the inputs")
    generator = np.random.default_rng(seed)
    pairs = zip(sources, types, strict=True)
    return [
        _draw(generator, source.name, type_, source.id in positive, limits.get(source.id)) for source, type_ in pairs
    ]


def _feeds(module: Module, nodes: Sequence[Node]) -> dict[int, list[int]]:
    """What each value is computed from, through calls too."""
    feeds: dict[int, list[int]] = defaultdict(list)
    for node in nodes:
        feeds[node.id] += node.inputs
        if node.is_function:
            feeds[node.id].append(module.output(node.id).id)
        elif (node.kind is Kind.CALL or node.op == "Partial") and node.inputs and module[node.inputs[0]].is_function:
            for param, argument in zip(module.params(node.inputs[0]), node.inputs[1:], strict=False):
                feeds[param.id].append(argument)
    return feeds


def _draw(generator: np.random.Generator, name: str, type_: Type, positive: bool, limit: int | None) -> Array:
    if not isinstance(type_, TensorType) or type_.dtype not in ITEMSIZE:
        raise InputError(f"cannot make random values for {name}: its type, {type_}, is not supported")
    values: Array
    if type_.dtype == "bool":
        values = generator.integers(0, 2, type_.shape, dtype=bool)
    elif type_.dtype not in FLOATS:
        top = min(10 if limit is None else max(limit, 1), np.iinfo(type_.dtype).max)
        values = generator.integers(int(positive and limit is None), top, type_.shape)
    else:
        precision = np.float64 if type_.dtype == "float64" else np.float32
        values = (
            generator.random(type_.shape, precision) + 0.25
            if positive
            else generator.standard_normal(type_.shape, precision)
        )
    return np.asarray(values).astype(type_.dtype, copy=False)
