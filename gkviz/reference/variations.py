"""Running an op as some other device or plan might: summed in another order, or rounded another way."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gkviz.ir import Attrs, TensorType
from gkviz.ir.types import FLOATS, HALVES, INTEGERS, Array, dtype_name, widened
from gkviz.ops.reductions import Reduce
from gkviz.ops.table import Backend, Op

PERIOD = 16381  # of the random signs; a prime, so that no two rows of a tensor get the same ones
EXTREME_ULPS = 10  # how far an extreme run moves each inexact result
EXTREME_HALF_ULPS = 3  # or one in a half type, which is computed in float32
EXTREME_TERM_ULPS = 16  # and each term of a sum


class Call(NamedTuple):
    """An op with its settings and its result type."""

    op: Op
    attrs: Attrs
    result: TensorType

    def compute(self, operands: Sequence[Array], sums_in_float64: bool = False) -> Array:
        """The result, which may share memory with an operand."""
        value = self.op.compute(Backend(np, sums_in_float64), operands, self.attrs, self.result)
        return np.asarray(value).astype(self.result.dtype, copy=False).reshape(self.result.shape)

    @property
    def is_exact(self) -> bool:
        return self.op.is_exact or self.result.dtype not in FLOATS


class Variation(NamedTuple):
    """One perturbed run of a program, in its own dtypes.

    An ordinary run moves each term of a sum, and each inexact result, by about one ulp. An extreme run moves them
    further than any device does, and takes the other side of whatever a device may choose.
    """

    seed: int
    direction: int = 1  # or -1, for the mirror image of the same run
    ulps: int = 1  # how far an ordinary run moves each inexact result
    extreme: bool = False
    biased: bool = False  # every result moves the same way, as under a function that always rounds up
    atomic: bool = False  # a float32 reduction takes one term at a time, as atomic adds do

    def compute(self, call: Call, operands: Sequence[Array], step: int) -> Array:
        """`step` counts the ops that have run, so that each gets other signs."""
        if call.is_exact:
            return _open_choice(call, operands, self.direction) if self.extreme else call.compute(operands)
        if call.op.sums:
            operands = [self._moved_terms(x, (step, position)) for position, x in enumerate(operands)]
        if self.atomic and isinstance(call.op, Reduce) and call.result.dtype == "float32" and operands[0].size:
            result = _reduced_in_turn(call.op, operands[0], call.attrs["axis"]).reshape(call.result.shape)
        else:  # a partial sum that overflows in float32 need not in another order
            result = call.compute(operands, sums_in_float64=self.extreme and self.direction < 0)
        extreme_ulps = EXTREME_HALF_ULPS if call.result.dtype in HALVES else EXTREME_ULPS
        ulps = self.direction * (extreme_ulps if self.extreme else self.ulps)
        # Three quarters of the spacing at 1 rounds to just one ulp of any number, if a wider dtype holds the factor.
        spacing = spacings(call.result.dtype).at_one * (1 if call.result.dtype == "float64" else 0.75)
        factors = _factors(ulps * spacing, "float64", biased=self.biased, uneven=self.extreme)
        return _scaled(result, factors, hash((self.seed, step)))

    def _moved_terms(self, x: Array, key: tuple[int, int]) -> Array:
        """Summing in another order is as if each term were a little off, in the dtype that accumulates."""
        if (dtype := widened(dtype_name(x.dtype))) not in FLOATS:
            return x
        ulps = self.direction * (EXTREME_TERM_ULPS if self.extreme else 1)
        factors = _factors(ulps * spacings(dtype).at_one, dtype, biased=False, uneven=self.extreme)
        return _scaled(x.astype(dtype, copy=False), factors, hash((self.seed, *key)))


class Spacings(NamedTuple):
    at_one: float
    tiny: float  # what may be lost near zero, where CUDA flushes subnormals


@functools.cache
def spacings(dtype: str) -> Spacings:
    if dtype == "bfloat16":  # float32 with 16 bits fewer
        return Spacings(2.0**-7, 2.0**-126)
    info = np.finfo(np.dtype(dtype))
    return Spacings(float(info.eps), float(info.smallest_subnormal if dtype == "float16" else info.tiny))


@functools.cache
def _factors(amount: float, dtype: str, *, biased: bool, uneven: bool) -> Array:
    """Two periods of `1 ± amount`. If `uneven`, some are down to half as far from 1, so that any tied value can win."""
    generator = np.random.default_rng(0)
    moves = generator.choice([-1.0, 1.0], PERIOD) * (generator.uniform(0.5, 1, PERIOD) if uneven else 1)
    return np.tile(1 + amount * (np.ones(PERIOD) if biased else moves), 2).astype(dtype)


def _scaled(x: Array, factors: Array, offset: int) -> Array:
    """`x` times the factors from `offset` on, rounded to its own dtype."""
    factors = factors[offset % PERIOD :][:PERIOD]
    flat, scaled = x.reshape(-1), np.empty(x.size, x.dtype)
    whole = x.size - x.size % PERIOD
    if whole:
        np.multiply(flat[:whole].reshape(-1, PERIOD), factors, scaled[:whole].reshape(-1, PERIOD), casting="unsafe")
    np.multiply(flat[whole:], factors[: x.size - whole], scaled[whole:], casting="unsafe")
    return scaled.reshape(x.shape)


def _reduced_in_turn(op: Reduce, x: Array, axes: Sequence[int]) -> Array:
    terms = np.moveaxis(x, axes, range(len(axes))).reshape(math.prod(x.shape[axis] for axis in axes), -1)
    return op.numpy.accumulate(terms, 0, "float32")[-1]


def is_open(call: Call, operands: Sequence[Array]) -> bool:
    """Whether devices may differ on an exact op, even on the same operands."""
    return (call.op.extreme and call.result.dtype in FLOATS) or truncates(call, operands)


def truncates(call: Call, operands: Sequence[Array]) -> bool:
    """Whether it casts floats to integers."""
    return call.attrs.get("dst_type") in INTEGERS and dtype_name(operands[0].dtype) in FLOATS


def _open_choice(call: Call, operands: Sequence[Array], direction: int) -> Array:
    """The sign of max(0, -0), and a cast to an integer out of its range, each taken to one end by `direction`."""
    result = call.compute(operands)
    if truncates(call, operands):
        whole, bounds = np.trunc(operands[0].astype("float64")).reshape(result.shape), np.iinfo(result.dtype)
        fits = (whole >= bounds.min) & (whole < bounds.max + 1)
        return np.where(fits, result, result.dtype.type(bounds.max if direction > 0 else bounds.min))
    if is_open(call, operands) and (result == 0).any():
        # With each zero made a small number of its sign, or of the other, the op shows which sign can win.
        small = direction * spacings(call.result.dtype).tiny
        wide = (x.astype("float64") for x in operands)
        winner = call.compute([np.where(x == 0, np.copysign(1, x) * small, x) for x in wide]).astype("float64")
        return np.where(result == 0, np.copysign(0, winner * direction).astype(result.dtype), result)
    return result
