"""What each operator means. Importing a module of definitions enters them in the table."""

from gkviz.ops import elementwise, expanded, indexing, library, placing, reductions, views, windows  # noqa: F401
from gkviz.ops.table import OPS, Op, Unsupported, lookup

__all__ = ["OPS", "Op", "Unsupported", "lookup"]
