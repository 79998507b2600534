"""A function for each criterion, a closure, and one function that meets only `not recursive`."""

import numpy as np

import gkviz


@gkviz.function
def trivial(x):
    return -x


@gkviz.function(core=True)
def core(x):
    return np.tanh(x) + x


@gkviz.function(force_inline=True)
def forced(x):
    return np.abs(x) + 1


@gkviz.function
def plain(x):
    return x * x + 1


@gkviz.function(inline_inside=True, defer_inline=True)
def host(x):
    @gkviz.function
    def closure(y):
        return y * x - x

    return closure(x + 1)


def inline_criteria(x):
    return host(plain(forced(core(trivial(x)))))


program = gkviz.trace(inline_criteria, gkviz.TensorType((512, 512)))
