"""What each operator means. Importing a module of definitions enters them in the table."""

from gkviz.ops import (  # noqa: F401
    activations,
    arithmetic,
    einsum,
    elementwise,
    fills,
    indexing,
    layers,
    layout,
    library,
    losses,
    norms,
    optimisers,
    ordering,
    padding,
    reductions,
    selection,
    views,
    window_gradients,
    windows,
)
from gkviz.ops.table import OPS, Op, Unsupported, lookup

__all__ = ["OPS", "Op", "Unsupported", "lookup"]
