"""Tracing plain NumPy functions into programs."""

from gkviz.frontends.tracing import (  # noqa: F401  (they fill a table)
    diagonals,
    elementwise,
    numpy_shapes,
    operators,
    ordering,
    products,
    reductions,
    statistics,
    subscripts,
    ufunc_methods,
)
from gkviz.frontends.tracing.control_flow import cond, switch, while_loop
from gkviz.frontends.tracing.functions import function, trace

__all__ = ["cond", "function", "switch", "trace", "while_loop"]
