"""What an explorer and its panels have shown, for undo and redo."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

from gkviz.compilation import Compilation
from gkviz.ir.words import count
from gkviz.planning import Planner
from gkviz.planning.protocol import ProtocolPlanner
from gkviz.planning.registry import PLANNERS
from gkviz.planning.simple import Guarded
from gkviz.ui.subject import Subject

MAX_UNDO_STEPS = 100


class History:
    """The present subject, with an undo stack and a redo stack. Each listener is called after every change."""

    def __init__(self, first: Subject) -> None:
        self.past: deque[Subject] = deque(maxlen=MAX_UNDO_STEPS)
        self.future: list[Subject] = []
        self.user_planners: dict[str, Planner] = {}  # which stay in the menu
        self.listeners: list[Callable[[], None]] = []
        self._set_present(first)

    def show(self, subject: Subject) -> None:
        """Make `subject` the present one, as a step that can be undone."""
        edits = self.present.compilation.edits
        notice = ""
        if edits and not subject.compilation.edits and not subject.is_edit_of(self.present):
            notice = f"That set aside {count(len(edits), 'edit')}, which Undo brings back."
        self.past.append(self.present)
        self.future.clear()
        self._set_present(subject, notice)

    def show_compilation(self, compilation: Compilation) -> None:
        """Show `compilation` unless it is shown already. The dump folder stays if the program is the same."""
        if compilation is self.present.compilation:
            return
        if compilation.program is self.present.compilation.program:
            self.show(self.present._replace(compilation=compilation))
        else:
            self.show(Subject(compilation))

    def undo(self) -> None:
        if self.past:
            self.future.append(self.present)
            self._set_present(self.past.pop())

    def redo(self) -> None:
        if self.future:
            self.past.append(self.present)
            self._set_present(self.future.pop())

    def _set_present(self, subject: Subject, notice: str = "") -> None:
        self.present: Subject = subject
        self.notice = notice  # tells the user what the change has discarded
        planner = subject.planner
        if isinstance(planner, Guarded | ProtocolPlanner) and planner.name not in PLANNERS:
            self.user_planners[planner.name] = planner
        for listener in self.listeners:
            listener()
