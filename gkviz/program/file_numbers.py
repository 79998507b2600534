"""The numbers that a graph holds: its constant operands and its numeric settings.

A file does not say where a number came from, so any of them may have been computed from a size.
"""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gkviz.ir import Kind, Module, Node
from gkviz.ops import OPS

Key: TypeAlias = int | str  # the position of a constant operand, or the name of a setting

# Settings whose integers name an axis, an operand or a mode. Every other numeric setting is a quantity.
_NOT_QUANTITIES = frozenset(
    {
        *("axis", "dim", "dim0", "dim1", "start_dim", "end_dim", "split_dim", "batch_dims", "perm"),
        *("begin_norm_axis", "begin_params_axis", "absent", "output_mask"),
        *("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"),
        *("format", "mode", "pad_mode", "reduce", "reduction", "rounding_mode", "approximate"),
        *("dtype", "dst_type", "output_type"),
    }
)


class Number(NamedTuple):
    """A constant operand or a numeric setting of one node. It may be a whole tensor or a tuple."""

    name: str  # `Mul_1` for a node's only number, and else as in `Select_1:2` or `Slice_1:begin`
    node: Node
    key: Key
    value: Any


def numbers_in(module: Module) -> list[Number]:
    """Every number of every function and kernel, in the order in which the nodes were made."""
    return [number for node_id in sorted(module.nodes) for number in numbers_of(module, module[node_id])]


def numbers_of(module: Module, node: Node) -> list[Number]:
    values: dict[Key, Any] = {}
    for position, operand in enumerate(module.operands(node)):
        is_item_index = node.op == "TupleGetItem" and position == 1
        if holds_arrays(operand.value) and not is_item_index:
            values[position] = operand.value
    for setting in numeric_settings(node):
        values[setting] = node.attrs[setting]
    holder = holder_name(module, node)
    return [Number(holder if len(values) == 1 else f"{holder}:{key}", node, key, values[key]) for key in values]


def holder_name(module: Module, node: Node) -> str:
    """An op's name. A return has none of its own, and goes by its function's."""
    return f"@{module[node.graph].name}" if node.kind is Kind.RETURN else node.name


def holds_arrays(value: Any) -> bool:
    if type(value) is tuple:
        return any(holds_arrays(item) for item in value)
    return isinstance(value, np.ndarray | np.generic)


def numeric_settings(node: Node) -> Iterator[str]:
    """The names of an op's settings that hold a quantity, such as an epsilon, a shape or the end of a slice."""
    if node.op not in OPS:
        return
    for name, default in OPS[node.op].settings.items():
        is_quantity = name not in _NOT_QUANTITIES and not isinstance(default, bool)
        if is_quantity and _is_numeric(node.attrs.get(name)) and not _is_masked(node, name):
            yield name


def _is_numeric(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return any(_is_numeric(item) for item in value)
    return isinstance(value, Real | np.ndarray | np.generic)


def _is_masked(node: Node, setting: str) -> bool:
    """Whether the setting is a strided slice's begin or end, and the masks leave all of it unused."""
    masks = [node.attrs.get(name) for name in (f"{setting}_mask", "ellipsis_mask", "new_axis_mask")]
    bounds = node.attrs[setting]
    if not isinstance(bounds, tuple):
        return False
    unused = 0
    for mask in masks:
        if not isinstance(mask, int):
            return False
        unused |= mask
    if setting == "begin" and node.attrs.get("shrink_axis_mask"):  # an integer index is read from `begin`
        return False
    return all(unused >> position & 1 for position in range(len(bounds)))
