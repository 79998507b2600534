"""Functions that the tracer of commit 09ed8bd gave other ops. That commit saved their plans, in stored/plans-1."""

import numpy as np

import gkviz


def masked(x, i):
    y = x.copy()
    y[x < 0] = 0
    return np.exp(y * 2)


def masked_columns(x, i):
    x[:, x[0] < 0] = 0
    return x * 2


def counter(x, i):
    return gkviz.while_loop(lambda s: s[0] < 5, lambda s: (s[0] + 1, np.tanh(s[1]) * 2 + s[0]), (0, x))[1]


def checked_counter(x, i):
    return gkviz.while_loop(lambda s: s[0] < 5, lambda s: (s[0] + 1, (s[1] + s[0]) * 3 - i), (0, i))[1]


def root(x, i):
    return np.power(abs(x), 0.5) + x**3 + np.sqrt(abs(x))


def traced_exponent(x, i):
    return (abs(x) ** x.max() + 1) / 2


def odds_and_ends(x, i):
    return np.dot(2.0, x) + 1, (x > 0) ** 2, np.pad(i, (6, 0), "symmetric")


FUNCTIONS = [masked, masked_columns, counter, checked_counter, root, traced_exponent, odds_and_ends]


def traced(function, rows=4):
    return gkviz.trace(function, gkviz.TensorType((rows, 6)), gkviz.TensorType((6,), "int32"))
