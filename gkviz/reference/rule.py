"""The rule that calls one result right, wrong or undecided. docs/devices.md states it."""

from __future__ import annotations

import math

import numpy as np

from gkviz.ir import TensorType
from gkviz.ir.types import FLOATS, Array
from gkviz.program.arguments import to_host
from gkviz.reference.evidence import Evidence, Expected, distance, same_bits
from gkviz.reference.lockstep import Progress
from gkviz.reference.outcomes import Outcome, OutputMatch
from gkviz.reference.variations import limits

RIGHT_WITHIN = 4  # yardsticks
WRONG_BEYOND = 10
PLAINLY_WRONG_BEYOND = 1000  # so far that no further runs could explain it
REACH_MARGIN = 1.5  # over the farthest that the extreme runs went
# A result is right only if one scaled by this much would not be.
RESOLUTION = {"float64": 0.004, "float32": 0.004, "float16": 0.035, "bfloat16": 0.25}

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
        zeros_pass = ((expected.own == 0) | (other == 0)).all() and expected.scale > 0
        return (
            (Outcome.UNDECIDED, "rests on near ties, so that zeros would pass") if zeros_pass else (Outcome.RIGHT, "")
        )
    excused = is_open & (distance(actual, expected.own) <= REACH_MARGIN * reach)
    if expected.dtype in FLOATS:  # CUDA may flush a subnormal
        magnitude = expected.magnitude
        is_subnormal = (magnitude > 0) & (magnitude < limits(expected.dtype)[1])
        excused |= is_subnormal & (actual == 0)
    if (wrong := differs & ~excused).any():
        return Outcome.WRONG, _describe(actual, expected.own, wrong)
    return Outcome.UNDECIDED, f"{_describe(actual, expected.own, differs)}, but rounding could explain that"


def _judge_inexact(actual: Array, error: Array, evidence: Evidence, index: int, progress: Progress | None) -> Finding:
    """`error` is each element's distance from the float64 run. What counts is its excess over the own-dtype run's."""
    expected = evidence.expected[index]
    excess, yardstick = error - expected.own_error, expected.first_yardstick
    if not (excess > RIGHT_WITHIN * yardstick).any():
        return _within_tolerance(expected, yardstick)

    def described(where: Array) -> str:
        return _describe(actual, expected.wide, where, expected.own_error + RIGHT_WITHIN * yardstick)

    # Another order of the exact ops is not right, but it can be as good, and so is not wrong.
    own_yardstick = expected.yardstick(expected.own_error)
    plainly_wrong = np.isfinite(excess) & (excess > PLAINLY_WRONG_BEYOND * np.maximum(yardstick, own_yardstick))
    if plainly_wrong.any() and not evidence.chose:
        return Outcome.WRONG, described(plainly_wrong)

    yardstick = evidence.yardsticks(progress)[index]
    beyond = excess > RIGHT_WITHIN * yardstick
    if not beyond.any():
        return _within_tolerance(expected, yardstick)
    wrong = excess > WRONG_BEYOND * np.maximum(yardstick, own_yardstick)
    if wrong.any():
        wrong &= excess > REACH_MARGIN * evidence.extremes(progress)[index].reach
    if wrong.any():
        return Outcome.WRONG, described(wrong)
    return Outcome.UNDECIDED, f"{described(beyond)}, but rounding could explain that"


def _within_tolerance(expected: Expected, yardstick: Array) -> Finding:
    """Passing shows something only if a result that is clearly off would not pass."""
    resolution, magnitude = RESOLUTION[expected.dtype], expected.magnitude
    unseen = 2 * expected.own_error + RIGHT_WITHIN * yardstick  # the largest change to the own-dtype value that passes
    if (unseen < resolution * magnitude).any():
        return Outcome.RIGHT, ""
    if not expected.scale and (yardstick <= limits(expected.dtype)[1]).all():  # zeros in every run
        return Outcome.RIGHT, ""
    passes = f"an error of {resolution:.1%}" if (unseen < magnitude).any() else "zeros"
    return Outcome.UNDECIDED, f"has so much rounding noise that {passes} would pass"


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
