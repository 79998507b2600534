"""Tracing plain NumPy functions into programs."""

from gkviz.frontends.tracing import numpy_api  # noqa: F401  (registers NumPy's functions)
from gkviz.frontends.tracing.functions import cond, function, switch, trace, while_loop

__all__ = ["cond", "function", "switch", "trace", "while_loop"]
