"""The ONNX operators that gkviz runs, as formulas over its own ops. Importing a module enters them in the table."""

from gkviz.frontends.onnx.operators import (  # noqa: F401
    elementwise,
    indexing,
    norms,
    products,
    quantised,
    recurrent,
    reductions,
    resize,
    shapes,
    windows,
)
from gkviz.frontends.onnx.operators.table import LOWERINGS

# These are read as the functions that their own schemas define them to be.
FROM_SCHEMA = (
    "Attention",
    "BlackmanWindow",
    "CenterCropPad",
    "DynamicQuantizeLinear",
    "GeGLU",
    "HammingWindow",
    "HannWindow",
    "NegativeLogLikelihoodLoss",
    "RotaryEmbedding",
    "SoftmaxCrossEntropyLoss",
    "SwiGLU",
)

__all__ = ["FROM_SCHEMA", "LOWERINGS"]
