"""gkviz: see what inlining and kernel fusion do to a graph, and measure what they gain."""

from typing import TYPE_CHECKING, Any

from gkviz.analysis import check, compare, sweep, tune
from gkviz.compilation import Compilation, compile, split_with_json
from gkviz.frontends.files import load, save
from gkviz.frontends.folders import load_folder
from gkviz.frontends.samples import sample, samples
from gkviz.frontends.tracing import cond, function, switch, trace, while_loop
from gkviz.ir import Error, InputError, PlanError, PlannerWarning, TensorType
from gkviz.passes import Pass, default_passes
from gkviz.passes.inliner import Inliner
from gkviz.planning import Area, Plan, Planner
from gkviz.planning.plan_files import load_plan
from gkviz.program import Program
from gkviz.reference import evaluate, match

if TYPE_CHECKING:
    from gkviz.draw.plots import plot_roofline, plot_sweep, plot_times
    from gkviz.ui import Explorer

__all__ = [
    "Area",
    "Compilation",
    "Error",
    "Inliner",
    "InputError",
    "Pass",
    "Plan",
    "PlanError",
    "Planner",
    "PlannerWarning",
    "Program",
    "TensorType",
    "check",
    "compare",
    "compile",
    "cond",
    "default_passes",
    "evaluate",
    "explore",
    "function",
    "load",
    "load_folder",
    "load_plan",
    "match",
    "plot_roofline",
    "plot_sweep",
    "plot_times",
    "sample",
    "samples",
    "save",
    "split_with_json",
    "sweep",
    "switch",
    "trace",
    "tune",
    "while_loop",
]


def explore(source: Any = None, **options: Any) -> "Explorer":
    """Open a Program, a Compilation, a file or a folder in the explorer; with no argument, a sample."""
    from gkviz.ui import Explorer  # the widget libraries are slow to import

    return Explorer(source, **options)


def __getattr__(name: str) -> Any:
    if name in __all__ and name.startswith("plot_"):
        from gkviz.draw import plots  # Matplotlib is slow to import

        return getattr(plots, name)
    raise AttributeError(f"module 'gkviz' has no attribute {name!r}")
