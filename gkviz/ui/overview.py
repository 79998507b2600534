"""What the top bar shows, and what every tab needs of the plan."""

from __future__ import annotations

from gkviz.frontends import samples
from gkviz.planning.planner import failure_report
from gkviz.planning.recorded import holds_split
from gkviz.planning.registry import PLANNERS
from gkviz.runtime import cuda
from gkviz.ui import split_tab
from gkviz.ui.history import History
from gkviz.ui.payloads import Json

PLANNER_FLAGS = ("stitch", "recompute")


def overview(history: History) -> Json:
    subject = history.present
    compilation = subject.compilation
    planner = subject.planner
    file_names = list(subject.folder.names) if subject.folder else []
    planners = list(PLANNERS)
    if not holds_split(compilation.program):
        planners.remove("recorded")
    return {
        "live": True,
        "name": file_names[subject.stage] if file_names else compilation.program.name,
        "graphs": [*file_names, *samples.index()],
        "planner": planner.name,
        "planners": planners,
        "own_planners": list(history.user_planners),
        "flags": {flag: getattr(planner, flag) for flag in PLANNER_FLAGS if hasattr(planner, flag)},
        "summary": split_tab.summary(compilation, with_floor=True),
        "failure": failure_report(compilation.split.decisions),
        "plan": split_tab.plan_json(subject),
        "can_undo": bool(history.past),
        "can_redo": bool(history.future),
        "notice": history.notice,
        "devices": ["cpu"] if cuda.missing() else ["cuda", "cpu"],
    }
