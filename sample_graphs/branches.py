"""Two calls of a function with a branch, whose arms both end in the same after-block."""

import numpy as np

import gkviz


@gkviz.function(after_block=True)
def after(x, unused):
    return np.tanh(x) * 2


@gkviz.function
def choose(x):
    return gkviz.cond(x.sum() > 0, lambda: after(x + 1, x), lambda: after(x - 1, x))


def branches(x):
    return choose(choose(x))


program = gkviz.trace(branches, gkviz.TensorType((512, 512)))
