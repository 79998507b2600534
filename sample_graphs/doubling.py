"""Each function calls the one below it twice, so every level doubles what inlining would make."""

import numpy as np

import gkviz


def level(depth):
    def twice(x):
        return inner(inner(x)) if depth else np.tanh(x) * 2

    inner = level(depth - 1) if depth else None
    twice.__name__ = f"level{depth}"
    return gkviz.function(twice)


program = gkviz.trace(level(5), gkviz.TensorType((256, 256)))
