"""Four calls, each stopped by another of the inliner's gates."""

import numpy as np

import gkviz


@gkviz.function(defer_inline=True)
def deferred(x):
    return np.tanh(x)


@gkviz.function(stub=True)
def stub(x):
    return x * 2


@gkviz.function(stage=1)
def second_stage(x):
    return x + 1


@gkviz.function(output_no_recompute=True)
def kept_output(x):
    return np.exp(x)


def inline_gates(x):
    return kept_output(second_stage(stub(deferred(x))))


program = gkviz.trace(inline_gates, gkviz.TensorType((512, 512)))
