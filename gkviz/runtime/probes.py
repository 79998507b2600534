"""The small kernels with which a device measures itself, and checks indices."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from gkviz.ir import Kind, Node, TensorType
from gkviz.kernels.kernel import Kernel, Tuning
from gkviz.kernels.lower import lower
from gkviz.kernels.schedule import schedule
from gkviz.runtime.device import Device

FLUSH_ROWS = 2048


def one_op(op: str, given: TensorType, result: TensorType, **attrs: object) -> Kernel:
    x, made = Node(1, Kind.PARAMETER, "x", given), Node(2, Kind.APPLY, op, result, op=op, inputs=(1,), attrs=attrs)
    return Kernel(op, (made,), (x,), made.id, {1: x, 2: made})


def extremes(table: TensorType) -> Kernel:
    """Gives the least and the greatest value in each column of a matrix."""
    indices = Node(1, Kind.PARAMETER, "indices", table)
    row, attrs = TensorType(table.shape[1:], table.dtype), {"axis": (0,), "keep_dims": False}
    least = Node(2, Kind.APPLY, "least", row, op="ReduceMin", inputs=(1,), attrs=attrs)
    greatest = Node(3, Kind.APPLY, "greatest", row, op="ReduceMax", inputs=(1,), attrs=attrs)
    return Kernel("check_indices", (least, greatest), (indices,), (2, 3), {1: indices, 2: least, 3: greatest})


def arithmetic(type_: TensorType, steps: int = 128) -> Kernel:
    """Multiplies and adds in turn, each on the one before and the input."""
    x = Node(1, Kind.PARAMETER, "x", type_)
    names = ("Mul", "Add") * (steps // 2)
    ops = tuple(Node(key, Kind.APPLY, op, type_, op=op, inputs=(key - 1, 1)) for key, op in enumerate(names, 2))
    return Kernel("peak", ops, (x,), ops[-1].id, {node.id: node for node in (x, *ops)}, tuning=Tuning(unroll=8))


def cache_flush(device: Device, nbytes: int) -> Callable[[], None]:
    """A function that fills the caches with other data. It only reads, so it leaves no lines to be written back."""
    matrix, maxima = TensorType((FLUSH_ROWS, nbytes // FLUSH_ROWS), "int8"), TensorType((FLUSH_ROWS,), "int8")
    (routine,) = lower(schedule(one_op("ReduceMax", matrix, maxima, axis=(1,), keep_dims=False))).values()
    launch = device.build(routine)
    # Ones, because the pages of zeros that were never written are all the same page.
    arrays = [device.put_constant(np.ones(type_.shape, type_.dtype)) for type_ in (matrix, maxima)]
    return lambda: launch([device.address(array) for array in arrays])
