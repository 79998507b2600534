"""A residual connection and layer normalisation, as after a transformer's attention."""

import numpy as np

import gkviz


@gkviz.function
def mean(x):
    return x.sum(axis=-1, keepdims=True) * (1 / x.shape[-1])


@gkviz.function
def normalise(x):
    centred = x - mean(x)
    return centred / np.sqrt(mean(centred * centred) + 1e-5)


def layernorm(x, residual, gamma, beta):
    return normalise(x + residual) * gamma + beta


rows, features = gkviz.TensorType((4096, 1024)), gkviz.TensorType((1024,))
program = gkviz.trace(layernorm, rows, rows, features, features)
