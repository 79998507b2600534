"""The dtypes that a ufunc computes in."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gkviz.frontends.tracing.recorder import refusal
from gkviz.frontends.tracing.tensor import Tensor, lift

_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)


def resolved(ufunc: np.ufunc, inputs: Sequence[Any], result: Any = None) -> list[Tensor]:
    """The operands in the dtypes that NumPy itself would compute in. Python's numbers adapt to the rest."""
    operands = [x if type(x) in (int, float) else lift(x) for x in inputs]
    given = tuple(x.promotes_as if isinstance(x, Tensor) else type(x) for x in operands)
    if all(isinstance(kind, type) for kind in given):
        given = tuple(map(np.dtype, given))
    try:
        signature: Any = (None,) * ufunc.nin + (None if result is None else np.dtype(result),) * ufunc.nout
        dtypes = ufunc.resolve_dtypes(given + (None,) * ufunc.nout, signature=signature)[: ufunc.nin]
    except TypeError as error:
        raise refusal(str(error)) from None
    if ufunc in _COMPARISONS and dtypes[0].kind in "iu":  # NumPy compares integers by value, whatever their dtypes
        limits = np.iinfo(dtypes[0])
        if any(
            kind is int and not (type(x) is int and limits.min <= x <= limits.max)
            for x, kind in zip(operands, given, strict=True)
        ):
            dtypes = tuple(np.dtype("uint64" if kind == np.dtype("uint64") else "int64") for kind in given)
        if dtypes[0] != dtypes[1]:
            raise refusal("uint64 cannot be compared with a signed integer here; convert one of them with astype")
    return [lift(x, dtype) for x, dtype in zip(operands, dtypes, strict=True)]
