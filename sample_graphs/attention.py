"""Masked attention with eight heads."""

import numpy as np

import gkviz


@gkviz.function
def heads(x):
    return x.reshape(*x.shape[:2], 8, -1).transpose(0, 2, 1, 3)


@gkviz.function
def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def attention(q, k, v, mask):
    weights = softmax(heads(q) @ heads(k).mT * (q.shape[-1] / 8) ** -0.5 + mask)
    return (weights @ heads(v)).transpose(0, 2, 1, 3).reshape(q.shape)


tokens = gkviz.TensorType((8, 256, 512))
program = gkviz.trace(attention, tokens, tokens, tokens, gkviz.TensorType((256, 256)))
