"""What an explorer and its panels have shown, for undo and redo."""

from __future__ import annotations

from collections.abc import Callable

from gkviz.ir.words import count
from gkviz.planning import Planner
from gkviz.planning.protocol import ProtocolPlanner
from gkviz.planning.registry import PLANNERS
from gkviz.planning.simple import Guarded
from gkviz.ui.subject import Subject

MAX_UNDONE = 100


class History:
    def __init__(self, first: Subject) -> None:
        self.past: list[Subject] = []
        self.future: list[Subject] = []
        self.planners: dict[str, Planner] = {}  # the user's own, which stay in the menu
        self.listeners: list[Callable[[], None]] = []
        self._become(first)

    def show(self, subject: Subject) -> None:
        lost = len(self.present.compilation.edits) * (subject.planned.plan is not self.present.planned.plan)
        lost *= not subject.compilation.edits
        self.past, self.future = [*self.past[1 - MAX_UNDONE :], self.present], []
        self._become(subject, f"That set aside {count(lost, 'edit')}, which Undo brings back." * bool(lost))

    def undo(self) -> None:
        if self.past:
            self.future.append(self.present)
            self._become(self.past.pop())

    def redo(self) -> None:
        if self.future:
            self.past.append(self.present)
            self._become(self.future.pop())

    def _become(self, subject: Subject, notice: str = "") -> None:
        """`notice` is about what the change cost the user."""
        self.present: Subject = subject
        self.notice = notice
        if isinstance(planner := subject.planner, Guarded | ProtocolPlanner) and planner.name not in PLANNERS:
            self.planners[planner.name] = planner
        for listener in self.listeners:
            listener()
