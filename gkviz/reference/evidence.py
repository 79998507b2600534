"""What the reference runs show about each result. The runs beyond the first pass are made only when asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from gkviz.ir.types import FLOATS, Array, dtype_name
from gkviz.ops.host import muted
from gkviz.reference.lockstep import Lockstep, Progress, Value
from gkviz.reference.variations import Variation
from gkviz.reference.yardstick import yardstick

Computation: TypeAlias = Callable[[Lockstep], Sequence[Value]]

FIRST_RUNS = [Variation(seed=0), Variation(seed=1)]
MORE_RUNS = [Variation(seed=2, biased=True), *(Variation(seed) for seed in range(3, 10))]
# A later rounding can absorb a move of one ulp, and not one of four. These count by a quarter of what they show.
MORE_RUNS += [Variation(seed, way, ulps=4) for seed in (10, 11) for way in (1, -1)]
# In mirrored pairs, so that one of each pair moves towards any tie.
EXTREME_RUNS = [Variation(seed, way, extreme=True, biased=seed == 0) for seed in range(16) for way in (1, -1)]
RUNS_WITHOUT_TIES = 8  # of those; it takes the rest to make sure that two nearly equal values are moved apart
RUNS_PER_PASS = 4  # more would save little time, and each holds its own live values


class Expected:
    """One result of the first pass."""

    def __init__(self, value: Value) -> None:
        self.own = np.array(value.own, order="C")  # a copy, since it could be a view of something much larger
        self.wide = self.own if value.wide is None else value.wide
        self.dtype = dtype_name(value.dtype)
        self.is_exact = not value.varied or not value.size
        self.is_finite = np.isfinite(self.own)
        # The largest value, in either run: the true values may cancel to nothing.
        self.scale = max(float(_magnitude(x, self.is_finite).max(initial=0)) for x in (self.own, self.wide))
        self.first_yardstick: Array = None if self.is_exact else self.yardstick(_noise(value))

    @property
    def magnitude(self) -> Array:
        return _magnitude(self.own, self.is_finite)

    @cached_property
    def typical(self) -> float:
        """The median magnitude of the values that are not zero."""
        magnitude = self.magnitude
        return float(np.median(magnitude[magnitude > 0], overwrite_input=True)) if magnitude.any() else 0.0

    @cached_property
    def own_error(self) -> Array:
        """Of the own-dtype run against the float64 one."""
        return distance(self.own, self.wide)

    def yardstick(self, noise: Array) -> Array:
        return yardstick(noise, _magnitude(self.wide, self.is_finite), self.dtype)


class Extremes(NamedTuple):
    """Where the extreme runs took one result."""

    reach: Array  # for each element, the farthest that any went from the own-dtype value
    other: Array  # a value that one gave in place of the own-dtype value, or else that value


class Evidence:
    """`computation` gives the results of the runs in a Lockstep. With `atomic`, sums have the noise of atomic adds."""

    def __init__(self, computation: Computation, progress: Progress | None, atomic: bool = False) -> None:
        self._computation = computation
        self._atomic = atomic
        with muted(), np.errstate(all="ignore"), self._lockstep(FIRST_RUNS, progress, with_float64=True) as lockstep:
            self.expected = list(map(Expected, computation(lockstep)))
        self.chose = lockstep.chose
        self.branch_in_doubt = False  # known once `extremes` has been called
        self._yardsticks: list[Array] | None = None
        self._extremes: list[Extremes] | None = None

    def yardsticks(self, progress: Progress | None) -> list[Array]:
        """For each inexact result, its yardstick from many runs."""
        if self._yardsticks is None:
            noises = [np.zeros(expected.own.shape) for expected in self.expected]
            for _, values in self._passes(MORE_RUNS, progress):
                noises = list(map(np.maximum, noises, map(_noise, values)))
            self._yardsticks = [
                None if expected.is_exact else np.maximum(expected.first_yardstick, expected.yardstick(noise))
                for expected, noise in zip(self.expected, noises, strict=True)
            ]
        return self._yardsticks

    def extremes(self, progress: Progress | None) -> list[Extremes]:
        if self._extremes is None:
            found = [Extremes(np.zeros(expected.own.shape), expected.own) for expected in self.expected]
            runs = EXTREME_RUNS if self.chose else EXTREME_RUNS[:RUNS_WITHOUT_TIES]
            for lockstep, values in self._passes(runs, progress):
                self.branch_in_doubt |= lockstep.branch_in_doubt
                found = list(map(_extended, found, values, self.expected))
            self._extremes = found
        return self._extremes

    def _lockstep(self, runs: Sequence[Variation], progress: Progress | None, with_float64: bool = False) -> Lockstep:
        return Lockstep([run._replace(atomic=self._atomic) for run in runs], progress, with_float64)

    def _passes(
        self, runs: Sequence[Variation], progress: Progress | None
    ) -> Iterator[tuple[Lockstep, Sequence[Value]]]:
        for start in range(0, len(runs), RUNS_PER_PASS):
            with muted(), self._lockstep(runs[start : start + RUNS_PER_PASS], progress) as lockstep:
                values = self._computation(lockstep)
            yield lockstep, values


def distance(a: Array, b: Array) -> Array:
    """|a - b| in float64. Two NaNs or equal infinities are 0 apart, and either is infinitely far from all else."""
    apart = np.asarray(np.abs(np.subtract(a, b, dtype="float64")))
    if np.isnan(apart).any():
        is_same = (a == b) | (np.isnan(a) & np.isnan(b))
        return np.where(np.isnan(apart), np.where(is_same, 0, np.inf), apart)
    return apart


def same_bits(a: Array, b: Array) -> Array:
    """Element by element, for arrays of one dtype. 0 and -0 differ, and all NaNs are the same."""
    if dtype_name(a.dtype) not in FLOATS:
        return a == b
    bits = f"uint{8 * a.itemsize}"
    same = a.view(bits) == b.view(bits)
    return same if same.all() else same | (np.isnan(a) & np.isnan(b))


def _magnitude(x: Array, is_finite: Array) -> Array:
    """In float64, with 0 for a NaN or an infinity."""
    magnitude = np.abs(x, dtype="float64")
    return magnitude if is_finite.all() else np.where(is_finite, magnitude, 0)


def _noise(value: Value) -> Array:
    """How far the perturbed runs are from the own-dtype run for each ulp that they move, where both are finite."""
    # Nearby floats subtract exactly, so this needs no wider dtype, which would double the traffic.
    dtype = "float64" if value.dtype == "float64" else "float32"
    noise, apart = np.zeros(value.shape, dtype), np.empty(value.shape, dtype)
    for varied, variation in zip(value.varied, value.lockstep.variations, strict=False):
        np.subtract(varied, value.own, out=apart, dtype=dtype)
        np.abs(apart, out=apart)
        apart /= variation.ulps
        if not np.isfinite(apart.max(initial=0)):
            apart[~np.isfinite(apart)] = 0
        np.maximum(noise, apart, out=noise)
    return noise.astype("float64", copy=False)


def _extended(found: Extremes, value: Value, expected: Expected) -> Extremes:
    reach, other = found
    for varied in value.varied:
        reach = np.maximum(reach, distance(varied, value.own))
        if expected.is_exact:
            other = np.where(same_bits(varied, value.own), other, varied)
    return Extremes(reach, other)
