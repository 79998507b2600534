"""Random arrays on which a graph's results mean something."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from gkviz.ir import InputError, Kind, Module, Node, TensorType, TupleType, Type
from gkviz.ir.dag import reachable
from gkviz.ir.types import INTEGERS, ITEMSIZE, Array
from gkviz.ops import OPS
from gkviz.ops.host import HOST
from gkviz.ops.meaning import specialise
from gkviz.program.memory import require_memory

NOMINAL_SIZE = 32  # stands for a dynamic size wherever no array says what it is


def nominal(type_: Type) -> Type:
    if isinstance(type_, TensorType) and not type_.static:
        return TensorType((NOMINAL_SIZE if size < 0 else size for size in type_.shape), type_.dtype, type_.layout)
    return type_


def random_values(module: Module, sources: Sequence[Node], seed: int, ops: Iterable[Node] | None = None) -> list[Array]:
    """A value for each of `sources`, suited to what `ops` (by default, the whole program) do with it."""
    types, ranges = [nominal(source.type) for source in sources], suitable_ranges(module, ops)
    require_memory(sum(type_.nbytes for type_ in types if isinstance(type_, TensorType)), "the inputs")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"a seed is a whole number from 0 up, not {seed!r}")
    generator = np.random.default_rng(seed)
    return [_draw(generator, x.name, type_, ranges.get(x.id)) for x, type_ in zip(sources, types, strict=True)]


def suitable_ranges(module: Module, ops: Iterable[Node] | None = None) -> dict[int, tuple[float, float]]:
    """Where the values of each node should lie, for those that cannot be just anything."""
    nodes = list(module.nodes.values() if ops is None else ops)
    feeds = _feeds(module, nodes)
    must_be_positive: list[int] = []
    ranges: dict[int, tuple[float, float]] = {}
    for node in nodes:
        if (op := OPS.get(node.op)) and op.arity and op.arity - op.optional <= len(node.inputs) <= op.arity:
            must_be_positive += (node.inputs[position] for position in op.positive)
            if op.domain:
                ranges |= dict.fromkeys(reachable(node.inputs, feeds.__getitem__), op.domain)
        if limit := _index_limit(module, node):
            sources_of_index = reachable([node.inputs[op.index_operand if op else 0]], feeds.__getitem__)
            # Arithmetic on an index is taken to need some room.
            computed = any(module[one].op in ("Add", "Mul") for one in sources_of_index)
            for source in sources_of_index:
                ranges[source] = (0, min(max(limit // 2, 1) if computed else limit, ranges.get(source, (0, limit))[1]))
    for node in nodes:  # an integer that scales a huge number is a mask
        factors = (x.value for x in module.operands(node) if node.op == "Mul" and isinstance(x.value, np.ndarray))
        if any(factor.size == 1 and abs(factor.item()) >= 1e4 for factor in factors):
            for source in reachable(node.inputs, feeds.__getitem__):
                if getattr(module[source].type, "dtype", "") in INTEGERS:
                    ranges.setdefault(source, (0, 2))
    # An exponential is positive whatever feeds it.
    for source in reachable(must_be_positive, lambda node_id: () if module[node_id].op == "Exp" else feeds[node_id]):
        ranges.setdefault(source, (1, 10) if getattr(module[source].type, "dtype", "") in INTEGERS else (0.25, 1.25))
    return ranges


def _index_limit(module: Module, node: Node) -> int | None:
    types = [nominal(operand.type) for operand in module.operands(node)]
    if node.op == "switch_layer" and len(types) == 2 and isinstance(types[1], TupleType):
        return len(types[1].items)
    if (op := OPS.get(node.op)) and op.index_limit:
        with contextlib.suppress(InputError):  # reported if the op is ever run
            return op.index_limit([t for t in types if isinstance(t, TensorType)], specialise(node, types).attrs)
    return None


def _feeds(module: Module, nodes: Sequence[Node]) -> dict[int, list[int]]:
    """What each value is computed from, through calls too."""
    feeds: dict[int, list[int]] = defaultdict(list)
    for node in nodes:
        feeds[node.id] += node.inputs
        if node.is_function:
            feeds[node.id].append(module.output(node.id).id)
        elif (node.kind is Kind.CALL or node.op == "Partial") and node.inputs:
            # The callee may come out of a switch. A Partial binds the first parameters, and a call the last.
            values = reachable(node.inputs[:1], lambda key: module[key].inputs if module[key].op in HOST else ())
            for params in (module[key].value.params for key in values if module[key].is_function):
                way = -1 if node.kind is Kind.CALL else 1
                for param, argument in zip(params[::way], node.inputs[1:][::way], strict=False):
                    feeds[param].append(argument)
    return feeds


def _draw(generator: np.random.Generator, name: str, type_: Type, within: tuple[float, float] | None) -> Array:
    if not isinstance(type_, TensorType) or type_.dtype not in ITEMSIZE:
        raise InputError(f"cannot make random values for {name}: its type, {type_}, is not supported")
    values: Array
    precision = np.float64 if type_.dtype == "float64" else np.float32
    if type_.dtype == "bool":
        values = generator.integers(0, 2, type_.shape, dtype=bool)
    elif type_.dtype in INTEGERS:
        low, high = map(int, within or (0, 10))
        values = generator.integers(low, min(max(high, low + 1), np.iinfo(type_.dtype).max), type_.shape)
    elif within:
        values = generator.random(type_.shape, precision) * (within[1] - within[0]) + within[0]
    else:
        values = generator.standard_normal(type_.shape, precision)
    return np.asarray(values).astype(type_.dtype, copy=False)
