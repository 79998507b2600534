"""What the rule found, for each output and for a whole run."""

from __future__ import annotations

import math
from enum import StrEnum
from typing import NamedTuple


class Outcome(StrEnum):
    """Only `right` is truthy."""

    RIGHT = "right"
    UNDECIDED = "undecided"
    WRONG = "wrong"

    def __bool__(self) -> bool:
        return self is Outcome.RIGHT


class OutputMatch(NamedTuple):
    """The verdict on one output, or on one input that the program writes into. True if it is right."""

    name: str  # "output 0", or "the input w"
    outcome: Outcome
    error: float  # the largest difference from the float64 run, over that run's largest value
    size: int
    finite: int  # how many of the values should be finite
    reason: str = ""  # why it is not right

    def __bool__(self) -> bool:
        return bool(self.outcome)


class Match(NamedTuple):
    """The verdict on a run. True if every output is right."""

    outputs: tuple[OutputMatch, ...]

    @property
    def outcome(self) -> Outcome:
        """That of the worst output."""
        outcomes = {output.outcome for output in self.outputs}
        return next((worst for worst in (Outcome.WRONG, Outcome.UNDECIDED) if worst in outcomes), Outcome.RIGHT)

    @property
    def error(self) -> float:
        """The largest of the outputs' errors. It is NaN if none could be measured."""
        errors = [output.error for output in self.outputs] or [0.0]
        return max((error for error in errors if not math.isnan(error)), default=math.nan)

    @property
    def compared(self) -> float:
        """The share of the values that should be finite, over which the error is measured."""
        size = sum(output.size for output in self.outputs)
        return sum(output.finite for output in self.outputs) / size if size else 1.0

    @property
    def fault(self) -> str:
        """What is wrong with the first wrong output, or ""."""
        return next((output.reason for output in self.outputs if output.outcome is Outcome.WRONG), "")

    def __bool__(self) -> bool:
        return bool(self.outcome)

    def __repr__(self) -> str:
        if self.fault:
            return f"Wrong: {self.fault}."
        if self:
            percent = math.floor(self.compared * 100 + 1e-9)  # never rounded up to all
            over = "" if self.compared == 1 else f", over the {percent}% of the values that are finite"
            return f"Right: the error is {self.error:.1e}{over}."
        undecided = [output for output in self.outputs if not output]
        sentence = f"Undecided: {undecided[0].reason}."
        if len(self.outputs) == 1:
            return sentence
        right = len(self.outputs) - len(undecided)
        return f"{sentence} Of {len(self.outputs)} results, {right} right and none wrong."
