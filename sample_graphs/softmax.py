"""Softmax over rows."""

import numpy as np

import gkviz


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


program = gkviz.trace(softmax, gkviz.TensorType((4096, 1024)))
