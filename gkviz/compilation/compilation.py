"""A program, compiled: its history, its plan, its kernels, and running them."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import astuple, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gkviz.compilation.kernel_info import KernelInfo
from gkviz.frontends.files import read_text
from gkviz.ir import Editor, InputError, Module, PlanError
from gkviz.ir.errors import not_one_of
from gkviz.ir.types import Array
from gkviz.ir.words import count, size
from gkviz.kernels.kernel import kernels_in
from gkviz.passes import Pass, PassRecord, redundant_outputs, run_passes
from gkviz.passes.dumps import DumpSetting, dump_passes
from gkviz.passes.inliner import NAME as INLINER
from gkviz.passes.inliner import Inliner
from gkviz.passes.pipeline import chosen_passes, split_pass, with_each
from gkviz.passes.splitter import Split, Splitter
from gkviz.planning import Area, Plan, Planner
from gkviz.planning.area_graph import Boundary, boundary, running_order
from gkviz.planning.protocol import read_answer
from gkviz.planning.registry import DEFAULT_PLANNER, PlannerLike, make_planner
from gkviz.planning.simple import Given
from gkviz.program import Program
from gkviz.program.arguments import checked_arguments
from gkviz.runtime import timing
from gkviz.runtime.background import Pending, start
from gkviz.runtime.device import Device
from gkviz.runtime.devices import get_device
from gkviz.runtime.executable import Executable
from gkviz.runtime.session import Session
from gkviz.runtime.support import Support, support

if TYPE_CHECKING:
    import pandas as pd

KERNEL_COLUMNS = ["name", "ops", "schedule", "launches", "bytes"]
TIME_COLUMNS = ["time_us", "spread_us", "gb_per_s", "repeats", "device", "cache", "problem"]


def compile(
    program: Program,
    planner: PlannerLike = DEFAULT_PLANNER,
    *,
    passes: Iterable[Pass | Callable[[Editor], Any]] | None = None,
    skip: Collection[str] = (),
    inliner: Inliner | None = None,
    dump: DumpSetting = None,
    verify: bool = False,
    **flags: Any,
) -> Compilation:
    """Run `passes` (by default, `default_passes()`) but for those named in `skip`. `flags` go to the planner.

    `dump` is a folder for the program after each pass. With `verify`, the verifier runs after each too.
    """
    if not isinstance(program, Program):
        raise InputError(f"compile takes a Program, as load, trace and sample give, not a {type(program).__name__}")
    pipeline = with_each(chosen_passes(passes, skip), Splitter(make_planner(planner, **flags)))
    compilation = Compilation(program, with_each(pipeline, inliner) if inliner else pipeline, verify=verify)
    dump_passes(compilation.history, dump)
    return compilation


def frame(rows: Iterable[Any], columns: Sequence[str]) -> pd.DataFrame:
    import pandas as pd  # slow to import

    return pd.DataFrame(list(rows), columns=list(columns))


class Compilation:
    """Immutable: whatever changes the plan returns a new one."""

    def __init__(
        self, program: Program, pipeline: Sequence[Pass], *, verify: bool = False, done: Sequence[PassRecord] = ()
    ) -> None:
        self.program = program
        self.history = run_passes(program.module, pipeline, check=verify, done=done)
        self._verify = verify
        self._executables: dict[Device, Executable] = {}
        # Kernels run only as a splitter leaves them. If other passes came last, one that splits nothing follows.
        changed = [r for r in self.history if r.changed or isinstance(r.result, Split)]
        last = next((r for r in reversed(changed) if r.definition.run is not redundant_outputs.eliminate), None)
        self._ending = () if last and isinstance(last.result, Split) else run_passes(self._last_module, [split_pass()])

    @property
    def _last_module(self) -> Module:
        return self.history[-1].after if self.history else self.program.module

    @property
    def module(self) -> Module:
        """The program that runs."""
        return self._ending[-1].after if self._ending else self._last_module

    @property
    def split(self) -> Split:
        return next(r.result for r in (*self.history[::-1], *self._ending) if isinstance(r.result, Split))

    @property
    def plan(self) -> Plan:
        return self.split.plan

    @property
    def planner(self) -> Planner:
        return self.split.planner

    def with_planner(self, planner: PlannerLike, **flags: Any) -> Compilation:
        """The same program under another planner. Only the splitter and the passes after it run again."""
        pipeline = [record.definition for record in self.history]
        at = max((i for i, one in enumerate(pipeline) if isinstance(one.run, Splitter)), default=len(pipeline))
        pipeline[at:] = with_each(pipeline[at:] or [split_pass()], Splitter(make_planner(planner, **flags)))
        return Compilation(self.program, pipeline, verify=self._verify, done=self.history[:at])

    def with_inlining(self, sites: Mapping[str, bool | None]) -> Compilation:
        """Force (True), forbid (False) or leave to the rules (None) some call sites, and replay all the rest."""
        decided = {d.subjects[0] for record in self.history for d in record.decisions if d.decider == INLINER}
        for unknown in sites.keys() - decided:
            raise not_one_of("call site", unknown, sorted(decided))
        pipeline = []
        for one in (record.definition for record in self.history):
            if isinstance(one.run, Inliner):
                chosen = {site: bool(on) for site, on in {**one.run.overrides, **sites}.items() if on is not None}
                one = replace(one, run=replace(one.run, overrides=chosen))
            elif isinstance(one.run, Splitter) and isinstance(one.run.planner, Given):
                raise PlanError("an edited plan names ops that inlining may change; choose a planner first")
            pipeline.append(one)
        return Compilation(self.program, pipeline, verify=self._verify)

    def plan_from_answer(self, answer: str | os.PathLike[str]) -> Plan:
        """This plan, with the areas of a cost model's saved answer (its text, or a path) in place of their ops'."""
        if not (isinstance(answer, str) and answer.lstrip().startswith("{")):
            answer = read_text(Path(answer))
        try:
            areas = read_answer(answer)
        except PlanError as error:
            raise PlanError(f"this is not a cost model's answer: {error}") from None
        covered = {name for area in areas for name in area.ops}
        rest = (replace(area, ops=tuple(op for op in area.ops if op not in covered)) for area in self.plan.areas)
        plan = Plan((*areas, *(area for area in rest if area.ops)))
        running_order(self.split.graph, plan)
        return plan

    def with_plan(self, plan: Plan) -> Compilation:
        if not isinstance(plan, Plan):
            raise InputError(f"with_plan takes a Plan, not a {type(plan).__name__}")
        return self.with_planner(Given(plan))

    # Tables

    @property
    def passes(self) -> pd.DataFrame:
        """A row for each pass, in order."""
        rows = (
            (
                r.full_name,
                r.definition.stage,
                r.changed,
                r.before.step_count,
                r.after.step_count,
                len(r.decisions),
                r.seconds * 1000,
            )
            for r in self.history
        )
        return frame(rows, ["name", "stage", "changed", "nodes_before", "nodes_after", "decisions", "time_ms"])

    @property
    def decisions(self) -> pd.DataFrame:
        """A row for each decision of each pass, refusals included."""
        rows = (
            (record.full_name, d.decider, d.subjects, d.outcome, d.sentence, d.checks, len(d.changes))
            for record in self.history
            for d in record.decisions
        )
        return frame(rows, ["pass", "decider", "subjects", "outcome", "sentence", "checks", "changes"])

    @property
    def kernels(self) -> pd.DataFrame:
        """A row for each thing that is launched, library calls included."""
        return frame((info.row() for info in self.launched), KERNEL_COLUMNS)

    @property
    def areas(self) -> pd.DataFrame:
        """The area graph: a row for each area of the plan, in running order, indexed by its place in the plan."""
        graph, plan = self.split.graph, self.plan
        order = running_order(graph, plan)
        rows = ((*astuple(plan.areas[i]), *boundary(graph, plan, plan.areas[i])) for i in order)
        return frame(rows, [*(field.name for field in fields(Area)), *Boundary._fields]).set_axis(order)

    @property
    def support(self) -> pd.DataFrame:
        """A row for each node of the program that runs, and each device: what the device can do with it."""
        return frame(support(self.module), Support._fields)

    @cached_property
    def launched(self) -> list[KernelInfo]:
        infos = (KernelInfo(self.module, node, kernel) for node, kernel, _ in kernels_in(self.module))
        return [info for info in infos if info.launches]

    def cuda_source(self, kernel: str) -> str:
        """The CUDA text of a kernel that `kernels` names, a launch after another. A library call has none."""
        infos = {info.name: info for info in self.launched}
        if kernel not in infos:
            raise not_one_of("kernel", kernel, infos)
        if infos[kernel].problem:
            raise InputError(infos[kernel].problem)
        return "\n".join(source.text for source in infos[kernel].cuda.values())

    # Running

    def executable(self, device: Device) -> Executable:
        if device not in self._executables:
            self._executables[device] = Executable(self.module, self.program.written, device)
        return self._executables[device]

    def run(
        self,
        inputs: Mapping[str, Any],
        device: str = "auto",
        threads: int | None = None,
        stream: Any = None,
        allocator: Any = None,
    ) -> tuple[Array, ...]:
        """The program's outputs, as a flat tuple. `Assign` writes into the arrays in `inputs`.

        On `cuda`, the work is queued on the CuPy `stream`, and its memory comes from `allocator`.
        """
        arguments = checked_arguments(self.program, inputs)
        if stream is None and allocator is None:
            return self.executable(get_device(device, threads))(arguments)
        with get_device(device, threads).context(stream, allocator)():
            return self.executable(get_device(device, threads))(arguments)

    def run_async(
        self,
        inputs: Mapping[str, Any],
        device: str = "auto",
        threads: int | None = None,
        stream: Any = None,
        allocator: Any = None,
    ) -> Pending:
        """Start `run` on another thread, and return at once. Leave the arrays alone until it is done."""
        target, given = get_device(device, threads), copy.copy(inputs)
        context = target.context(stream, allocator)

        def work() -> tuple[Array, ...]:
            with context():
                outputs = self.run(given, device, threads)
                target.finish()
            return outputs

        return start(work)

    def session(
        self,
        weights: Any = None,
        device: str = "auto",
        threads: int | None = None,
        stream: Any = None,
        allocator: Any = None,
    ) -> Session:
        """Put `weights` (a dict, or a saved file) on the device once, for many runs."""
        return Session(self.program, self.executable(get_device(device, threads)), weights, stream, allocator)

    def time(
        self,
        device: str = "auto",
        threads: int | None = None,
        cache: str = "cold",
        progress: Callable[[int, int], None] | None = None,
    ) -> pd.DataFrame:
        """A row for each kernel, timed on its own on random data. One that cannot run says why under `problem`."""
        timing.check_cache(cache)
        target = get_device(device, threads)
        rows = []
        for number, info in enumerate(self.launched):
            if progress:
                progress(number, len(self.launched))
            rows.append(info.row() | {"device": target.description, "cache": cache, "problem": info.problem})
            if info.specialised:
                subject = timing.kernel_subject(info.specialised, target, info.random_operands())
                rows[-1] |= timing.measure(target, [subject], cache)[0].columns(info.nbytes)
        return frame(rows, KERNEL_COLUMNS + TIME_COLUMNS)

    def summary(self) -> str:
        launches, moved = (sum(info.launches for info in self.launched), sum(info.nbytes for info in self.launched))
        return f"{count(len(self.split.graph.ops), 'op')} → {count(launches, 'kernel')} · {size(moved)} moved"

    def __repr__(self) -> str:
        return f"<Compilation of {self.program.name} under {self.planner.name}: {self.summary()}>"
