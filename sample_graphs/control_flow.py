"""Halve a matrix until it is small, then choose an activation by the sign of its sum."""

import numpy as np

import gkviz


def control_flow(x):
    x = gkviz.while_loop(lambda x: np.abs(x).max() > 1, lambda x: 0.5 * x + 0.1 * np.tanh(x), x)
    return gkviz.cond(x.sum() > 0, lambda: np.maximum(x, 0) * 2, lambda: np.exp(x) - 1)


program = gkviz.trace(control_flow, gkviz.TensorType((1024, 1024)))
