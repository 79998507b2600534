"""The evaluator, reference runs, and the rule that calls a result right, wrong or undecided."""

from gkviz.reference.evaluator import evaluate
from gkviz.reference.lockstep import Progress
from gkviz.reference.matching import Reference, match
from gkviz.reference.outcomes import Match, Outcome, OutputMatch

__all__ = ["Match", "Outcome", "OutputMatch", "Progress", "Reference", "evaluate", "match"]
