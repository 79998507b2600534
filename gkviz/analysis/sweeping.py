"""Planners across shapes, as one tidy table."""

from __future__ import annotations

import os
import platform
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor, Future, as_completed
from typing import TYPE_CHECKING, Any, TypeAlias

from gkviz.analysis.comparing import COLUMNS as COMPARED
from gkviz.analysis.comparing import compare
from gkviz.compilation import Compilation
from gkviz.compilation.tables import frame
from gkviz.ir import Error, InputError
from gkviz.ir.errors import not_one_of
from gkviz.passes import Pass, default_passes
from gkviz.passes.pipeline import with_each
from gkviz.passes.splitter import Splitter
from gkviz.planning import Plan, Planner
from gkviz.planning.edits import Edited
from gkviz.planning.registry import PlannerLike, make_planner
from gkviz.planning.simple import Given
from gkviz.program import Program
from gkviz.runtime.devices import DEVICES
from gkviz.runtime.timing import check_cache

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ["point", "shape", "elements", "planner", "best", *COMPARED[1:], "worker"]

_ONE_AT_A_TIME = threading.Lock()  # two timings in one process would disturb each other

Contender: TypeAlias = PlannerLike | Compilation
Rows = list[dict[str, Any]]


def sweep(
    program: Program | Callable[[Any], Program],
    shapes: Iterable[Any],
    planners: Sequence[Contender] | Mapping[str, Contender] = ("unfused", "mindspore", "traffic"),
    device: str = "auto",
    threads: int | None = None,
    cache: str = "cold",
    check: bool = True,
    executor: Executor | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """A row for each of `shapes` and each planner. A point that fails has its error under `problem`.

    Each of `shapes` goes to `program.with_shapes`, or to `program` itself if that is a function that makes a Program.
    """
    from tqdm.auto import tqdm

    if not isinstance(program, Program) and not callable(program):
        raise InputError(f"sweep takes a Program, or a function that makes one, not a {type(program).__name__}")
    if device not in DEVICES:
        raise not_one_of("device", device, DEVICES)
    check_cache(cache)
    if not isinstance(shapes, Iterable):
        raise InputError(f"sweep takes a list of shapes, not a {type(shapes).__name__}")
    named = _pipelines(planners)
    settings = {"device": device, "threads": threads, "cache": cache, "check": check}
    make = program.with_shapes if isinstance(program, Program) else program
    points, found = list(shapes), dict[int, Rows]()
    waiting: dict[Future[Rows], int] = {}
    sizes: dict[int, int] = {}

    with tqdm(total=len(points), unit="shape", disable=not progress, leave=False) as bar:

        def finish(number: int, work: Callable[[], Rows]) -> None:
            try:
                found[number] = work()
            except Exception as error:  # the function is the user's, and a worker may die
                found[number] = [{"planner": name, "problem": _told(error)} for name in named]
            bar.update()

        def start(number: int) -> Rows:
            sized = make(points[number])
            sizes[number] = max((t.size for name, t in sized.inputs.items() if name not in sized.defaults), default=0)
            if executor is None:
                return measure_point(sized, named, settings)
            without_source = Program(sized.module, sized.name, sized.defaults)  # which a worker has no use for
            waiting[executor.submit(measure_point, without_source, named, settings)] = number
            bar.update(-1)
            return []

        try:
            for number in range(len(points)):
                finish(number, lambda number=number: start(number))  # type: ignore[misc]
            for future in as_completed(waiting):
                finish(waiting[future], future.result)
        except KeyboardInterrupt:  # what has been measured is kept
            for future in waiting:
                future.cancel()
    unfinished = [{"planner": name, "problem": "the sweep was interrupted"} for name in named]
    rows = (
        {"point": number, "shape": point, "elements": sizes.get(number), "best": False} | row
        for number, point in enumerate(points)
        for row in found.get(number) or unfinished
    )
    return frame(rows, COLUMNS)


def _pipelines(contenders: Any) -> dict[str, list[Pass]]:
    if not isinstance(contenders, Mapping):
        listed = (
            list(contenders) if isinstance(contenders, Iterable) and not isinstance(contenders, str) else [contenders]
        )
        names = [_planner(one).name for one in listed]
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"two of the planners are named {name}; give them as a dict, with a name for each")
        contenders = dict(zip(names, listed, strict=True))
    return {
        name: with_each(one.pipeline if isinstance(one, Compilation) else default_passes(), Splitter(_planner(one)))
        for name, one in contenders.items()
    }


def _planner(contender: Contender) -> Planner:
    """A compilation stands for its planner with its flags or, if its plan was made by hand, for its areas."""
    if isinstance(contender, Compilation) and isinstance(contender.planner, Edited | Given):
        return Given(Plan(contender.plan.areas), contender.planner.name)
    if isinstance(contender, Plan):
        return Given(Plan(contender.areas))
    return contender.planner if isinstance(contender, Compilation) else make_planner(contender)


def measure_point(program: Program, pipelines: Mapping[str, list[Pass]], settings: Mapping[str, Any]) -> Rows:
    """The planners of one shape are timed together, on one worker, so that they can be compared."""
    compiled, rows = {}, dict[str, dict[str, Any]]()
    with _ONE_AT_A_TIME:
        for name, pipeline in pipelines.items():
            try:
                compiled[name] = Compilation(program, pipeline)
            except Error as error:  # such as a plan whose ops this shape lacks
                rows[name] = {"problem": str(error)}
        if compiled:
            table = compare(compiled, **settings)
            times = table["time_us"].where(table["outcome"].ne("wrong"))
            rows.update(zip(compiled, table.assign(best=times == times.min()).to_dict("records"), strict=True))  # type: ignore[arg-type]
    return [rows[name] | {"planner": name, "worker": f"{platform.node()}:{os.getpid()}"} for name in pipelines]


def _told(error: Exception) -> str:
    return str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
