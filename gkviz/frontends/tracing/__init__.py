"""Tracing plain NumPy functions into programs."""

from gkviz.frontends.tracing import numpy_api, numpy_shapes, subscripts, ufuncs  # noqa: F401  (they fill a table)
from gkviz.frontends.tracing.control_flow import cond, switch, while_loop
from gkviz.frontends.tracing.functions import function, trace

__all__ = ["cond", "function", "switch", "trace", "while_loop"]
