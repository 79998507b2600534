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


def overview(history: History) -> Json:
    compilation, folder, stage = subject = history.present
    planner, is_recorded = subject.planner, holds_split(compilation.program)
    return {
        "live": True,
        "name": folder.names[stage] if folder else compilation.program.name,
        "graphs": [*(folder.names if folder else ()), *samples.index()],
        "planner": planner.name,
        "planners": [name for name in PLANNERS if name != "recorded" or is_recorded],
        "own_planners": list(history.planners),
        "flags": {flag: getattr(planner, flag) for flag in ("stitch", "recompute") if hasattr(planner, flag)},
        "summary": split_tab.summary(compilation, with_floor=True),
        "failure": failure_report(compilation.split.decisions),
        "plan": split_tab.plan_json(subject),
        "history": [bool(history.past), bool(history.future)],
        "notice": history.notice,
        "devices": ["cpu"] if cuda.missing() else ["cuda", "cpu"],
    }
