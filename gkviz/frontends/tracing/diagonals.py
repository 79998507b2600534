"""Which ops the NumPy functions on a matrix's diagonals are traced to."""

from __future__ import annotations

from typing import Any

import numpy as np

from gkviz.frontends.tracing.numpy_shapes import moveaxis
from gkviz.frontends.tracing.recorder import refusal
from gkviz.frontends.tracing.tensor import Tensor, lift, require_target, traces


@traces(np.diagonal)
def _diagonal(a: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A diagonal of a flattened matrix is a strided slice."""
    x = moveaxis(a, (axis1, axis2), (-2, -1))
    *outer, rows, columns = x.shape
    first_row, first_column = max(-offset, 0), max(offset, 0)
    length = max(min(rows - first_row, columns - first_column), 0)
    start, step = first_row * columns + first_column, columns + 1
    return x.reshape(*outer, rows * columns)[..., start : start + length * step : step]


@traces(np.trace)
def _trace(a: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return _diagonal(a, offset, axis1, axis2).sum(-1, dtype)


@traces(np.diag)
def _diag(v: Tensor, k: int = 0) -> Tensor:
    if v.ndim not in (1, 2):
        raise refusal(f"np.diag takes a vector or a matrix, not a {v.kind}")
    return _diagonal(v, k) if v.ndim == 2 else _diagflat(v, k)


@traces(np.diagflat)
def _diagflat(v: Tensor, k: int = 0) -> Tensor:
    """Each row is the vector, moved to the columns that the diagonal crosses. The two triangles are then zeroed."""
    row: Any = v.reshape(-1)
    if k:
        row = np.pad(row, (max(k, 0), max(-k, 0)))
    return lift(row).stretched((row.size, row.size)).then("Tril", diagonal=k).then("Triu", diagonal=k)


@traces(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any) -> None:
    require_target(a, a.dtype)
    if a.ndim != 2:
        raise refusal(f"np.fill_diagonal can be traced on a matrix, not on a {a.kind}")
    places, values = np.arange(min(a.shape)), lift(val, a.dtype).snapshot().reshape(-1)
    a[places, places] = values[places % values.size]  # as in NumPy, too few values repeat


traces(np.linalg.diagonal)(lambda x, *, offset=0: _diagonal(x, offset, -2, -1))
traces(np.linalg.trace)(lambda x, *, offset=0, dtype=None: _trace(x, offset, -2, -1, dtype))
