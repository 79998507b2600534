"""The rule that calls one result right, wrong or undecided. docs/devices.md states it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gkviz.ir import TensorType
from gkviz.ir.types import FLOATS, Array
from gkviz.program.arguments import to_host
from gkviz.reference.evidence import Evidence, Expected, distance, same_bits
from gkviz.reference.lockstep import Progress
from gkviz.reference.outcomes import Outcome, OutputMatch
from gkviz.reference.variations import spacings


class Limits(NamedTuple):
    right_within: float  # yardsticks
    wrong_beyond: float
    resolution: float  # a result is right only if one scaled by this much more would not be


# A yardstick is the effect of one ulp. A device may be four off, but in a half type, which is computed in float32, one.
LIMITS = {
    "float64": Limits(4, 10, 0.004),
    "float32": Limits(4, 10, 0.004),
    "float16": Limits(2, 5, 0.035),
    "bfloat16": Limits(2, 5, 0.25),
}
PLAINLY_WRONG_BEYOND = 1000  # yardsticks; so far that no further runs could explain it
REACH_MARGIN = 1.5  # over the farthest that the extreme runs went
JUMP = 100  # yardsticks; an extreme run goes further only by making another discrete choice
CLOSE_SHARE = 1 / 16  # of the resolution

Finding = tuple[Outcome, str]  # with the reason, which follows the result's name


@np.errstate(all="ignore")
def judge(name: str, actual: Array, evidence: Evidence, index: int, progress: Progress | None) -> OutputMatch:
    """The verdict on `actual`, which should be the result at `index` of the evidence."""
    if progress:
        progress()
    expected = evidence.expected[index]
    size, finite = expected.own.size, int(np.count_nonzero(expected.is_finite))
    if (found := TensorType.of(actual)) != (wanted := TensorType.of(expected.own)):
        return OutputMatch(name, Outcome.WRONG, math.nan, size, 0, f"{name} is a {found}, and should be a {wanted}")
    if not size:
        return OutputMatch(name, Outcome.RIGHT, 0.0, 0, 0)

    actual = np.asarray(to_host(actual), expected.own.dtype)  # in native byte order
    from_wide = distance(actual, expected.wide)
    if same_bits(actual, expected.own).all():
        outcome, reason = Outcome.RIGHT, ""
    elif expected.is_exact:
        outcome, reason = _judge_exact(actual, evidence, index, progress)
    else:
        outcome, reason = _judge_inexact(actual, from_wide, evidence, index, progress)
    if outcome is Outcome.WRONG and evidence.branch_in_doubt:
        outcome, reason = Outcome.UNDECIDED, f"{reason}, but rounding could send a branch or a loop the other way"
    if outcome is Outcome.RIGHT and finite < size and (not finite or finite < np.isnan(expected.own).sum()):
        outcome, reason = Outcome.UNDECIDED, f"has {finite:,} finite values among {size:,}, too few to compare"

    error = float(from_wide.max(where=expected.is_finite, initial=0)) / (expected.scale or 1) if finite else math.nan
    return OutputMatch(name, outcome, error, size, finite, f"{name} {reason}" if reason else "")


def _judge_exact(actual: Array, evidence: Evidence, index: int, progress: Progress | None) -> Finding:
    """Only a near tie, or a choice that is left to the device, excuses a difference."""
    expected = evidence.expected[index]
    reach, other = evidence.extremes(progress)[index]
    differs = ~same_bits(actual, expected.own) & ~same_bits(actual, other)
    is_open = ~same_bits(other, expected.own)
    if not differs.any():
        if expected.scale and ((expected.own == 0) | (other == 0)).all():
            return Outcome.UNDECIDED, "rests on near ties, so that zeros would pass"
        return Outcome.RIGHT, ""
    excused = is_open & (distance(actual, expected.own) <= _allowance(reach, is_open))
    if expected.dtype in FLOATS:  # CUDA may flush a subnormal
        magnitude = expected.magnitude
        is_subnormal = (magnitude > 0) & (magnitude < spacings(expected.dtype).tiny)
        excused |= is_subnormal & (actual == 0)
    if (wrong := differs & ~excused).any():
        return Outcome.WRONG, _describe(actual, expected.own, wrong)
    return Outcome.UNDECIDED, f"{_describe(actual, expected.own, differs)}, but rounding could explain that"


def _judge_inexact(actual: Array, error: Array, evidence: Evidence, index: int, progress: Progress | None) -> Finding:
    """`error` is each element's distance from the float64 run. What counts is its excess over the own-dtype run's."""
    expected = evidence.expected[index]
    right_within, wrong_beyond, resolution = LIMITS[expected.dtype]
    excess, yardstick = error - expected.own_error, expected.first_yardstick

    def described(where: Array) -> str:
        return _describe(actual, expected.wide, where, expected.own_error + right_within * yardstick)

    def unexplained(where: Array) -> Array:
        """Those of the elements that no extreme run moves about as far."""
        if not where.any():
            return where
        reach = evidence.extremes(progress)[index].reach
        return where & (excess > _allowance(reach, jumped=(reach > JUMP * yardstick) & evidence.chose))

    if (excess > right_within * yardstick).any():
        # Another rounding of the exact ops is not right, but it can be as good, and so is not wrong.
        own_yardstick = expected.yardstick(expected.own_error)
        plainly_wrong = np.isfinite(excess) & (excess > PLAINLY_WRONG_BEYOND * np.maximum(yardstick, own_yardstick))
        # Where rounding absorbed the first runs' moves, they show no noise at all, and prove nothing.
        shows_noise = yardstick > expected.yardstick(np.zeros(yardstick.shape))
        plainly_wrong &= shows_noise & (excess > resolution * expected.scale)
        if plainly_wrong.any() and not evidence.chose:
            return Outcome.WRONG, described(plainly_wrong)
        yardstick = evidence.yardsticks(progress)[index]
        wrong = unexplained(excess > wrong_beyond * np.maximum(yardstick, own_yardstick))
        if wrong.any():
            return Outcome.WRONG, described(wrong)
        # A rounding to a half type flips so seldom that the yardstick can miss it. The own-dtype run's error shows it.
        beyond = excess > right_within * yardstick
        beyond = (beyond & (excess > own_yardstick)) | unexplained(beyond & (excess <= own_yardstick))
        if beyond.any():
            return Outcome.UNDECIDED, f"{described(beyond)}, but rounding could explain that"

    finding = _within_tolerance(actual, expected, yardstick)
    # The tolerance is wide beside an ill-conditioned element, and where the own-dtype run is far from float64.
    # So an element that is far from both runs is right only if it fell the other way at a near tie.
    if finding[0] is Outcome.RIGHT and (error > resolution * expected.typical).any():
        from_own = distance(actual, expected.own)
        limit = resolution * np.maximum(expected.magnitude, expected.typical)
        doubtful = np.minimum(error, from_own) > limit
        if doubtful.any():
            reach = evidence.extremes(progress)[index].reach
            jumped = (reach > JUMP * yardstick) & evidence.chose
            chose_otherwise = jumped & (from_own <= _allowance(reach, jumped))
            rounded_otherwise = np.abs(from_own - reach) <= CLOSE_SHARE * limit
            doubtful &= ~chose_otherwise & ~rounded_otherwise
        if doubtful.any():
            return Outcome.UNDECIDED, f"{described(doubtful)}, with so much rounding noise that this shows little"
    return finding


def _allowance(reach: Array, jumped: Array) -> Array:
    """Among many tied values, the runs may miss the one that wins. So an element that jumped may jump as far as any."""
    farthest = reach.max(where=np.isfinite(reach), initial=0)
    return REACH_MARGIN * np.where(jumped, np.maximum(reach, farthest), reach)


def _within_tolerance(actual: Array, expected: Expected, yardstick: Array) -> Finding:
    """Passing shows something only if a result that is clearly off would not pass."""
    right_within, _, resolution = LIMITS[expected.dtype]
    magnitude = expected.magnitude
    unseen = 2 * expected.own_error + right_within * yardstick  # the largest change to the own-dtype value that passes
    if (unseen < resolution * magnitude).any():
        return Outcome.RIGHT, ""
    if not expected.scale and (yardstick <= spacings(expected.dtype).tiny).all():  # zeros in every run
        return Outcome.RIGHT, ""
    if not (unseen < magnitude).any():
        return Outcome.UNDECIDED, "has so much rounding noise that zeros would pass"
    # Half types on the way make the tolerance wide, but seldom round differently, so most values still agree closely.
    close = distance(actual, expected.own) < CLOSE_SHARE * resolution * magnitude
    if np.count_nonzero(close) > np.count_nonzero(magnitude) / 2:
        return Outcome.RIGHT, ""
    return Outcome.UNDECIDED, f"has so much rounding noise that an error of {resolution:.1%} would pass"


def _describe(actual: Array, wanted: Array, where: Array, tolerance: Array | None = None) -> str:
    """The first element at which `where` holds, and how many there are."""
    at = np.unravel_index(np.argmax(where), actual.shape)
    text = f"is {_number(actual[at])} at {[int(i) for i in at]}, and should be {_number(wanted[at])}"
    text += " exactly" if tolerance is None else f" ± {tolerance[at]:.2g}"
    count = np.count_nonzero(where)
    return text if count == 1 else f"{text}; {count:,} of its {actual.size:,} values are off"


def _number(value: Array) -> str:
    if value.dtype.name not in FLOATS:
        return str(value)
    return repr(float(value)) if value.dtype.name == "float64" else f"{float(value):.9g}"
