"""A user's wish that one of a planner's decisions go the other way."""

from __future__ import annotations

from typing import NamedTuple

from gkviz.ir import Decision, wording
from gkviz.ir.words import listing


@wording
def vetoed(*, outcome: str, ops: tuple[str, ...]) -> str:
    action = {"merged": "merging", "recomputed": "recomputing", "detached": "detaching"}[outcome]
    return f"A veto stopped {action} {listing(ops)}."


class Override(NamedTuple):
    """The outcome and the subjects of a recorded decision. A refusal is forced, and anything else is vetoed."""

    outcome: str
    subjects: tuple[str, ...]

    @property
    def is_forced_merge(self) -> bool:
        return self.outcome == "refused"

    def record_veto(self, planner: str, decisions: list[Decision]) -> None:
        """Add the decision that this veto took effect, unless it is there already."""
        decision = Decision(planner, self.subjects, "vetoed", vetoed(outcome=self.outcome, ops=self.subjects))
        if decision not in decisions:
            decisions.append(decision)
