"""A bias, then the tanh form of GELU."""

import math

import numpy as np

import gkviz


def gelu(x, bias):
    x = x + bias
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


program = gkviz.trace(gelu, gkviz.TensorType((4096, 1024)), gkviz.TensorType((1024,)))
