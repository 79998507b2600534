"""One step of Adam, which updates the weight and both moments in place."""

import numpy as np

import gkviz


def adam(w, m, v, grad):
    new_m = 0.9 * m + 0.1 * grad
    new_v = 0.999 * v + 0.001 * grad * grad
    w -= 0.001 * new_m / (np.sqrt(new_v) + 1e-8)
    m[...] = new_m
    v[...] = new_v


program = gkviz.trace(adam, *[gkviz.TensorType((2048, 1024))] * 4)
