"""A program, compiled: its history, its plan, its kernels, and running them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from gkviz.compilation.kernel_info import KernelInfo
from gkviz.ir import InputError, Module
from gkviz.ir.errors import not_one_of
from gkviz.ir.types import Array
from gkviz.ir.words import count, size
from gkviz.kernels.kernel import kernels_in
from gkviz.passes import Pass, PassRecord, default_pipeline, run_passes
from gkviz.passes.splitter import Split, Splitter
from gkviz.planning import Plan, Planner
from gkviz.planning.registry import DEFAULT_PLANNER, make_planner
from gkviz.planning.simple import Given
from gkviz.program import Program
from gkviz.program.arguments import checked_arguments
from gkviz.runtime import timing
from gkviz.runtime.device import Device
from gkviz.runtime.devices import get_device
from gkviz.runtime.executable import Executable

if TYPE_CHECKING:
    import pandas as pd

KERNEL_COLUMNS = ["name", "ops", "schedule", "launches", "bytes"]
TIME_COLUMNS = ["time_us", "spread_us", "gb_per_s", "repeats", "device", "cache", "problem"]


def compile(
    program: Program, planner: str | Planner = DEFAULT_PLANNER, *, verify: bool = False, **flags: Any
) -> Compilation:
    """Run the passes. `flags` go to the planner. With `verify`, the verifier runs after each pass."""
    if not isinstance(program, Program):
        raise InputError(f"compile takes a Program, as load, trace and sample give, not a {type(program).__name__}")
    return Compilation(program, default_pipeline(make_planner(planner, **flags)), verify=verify)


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
        self._split_at = next(i for i, one in enumerate(pipeline) if isinstance(one.run, Splitter))
        self._executables: dict[Device, Executable] = {}

    @property
    def module(self) -> Module:
        """The program after the last pass."""
        return self.history[-1].after

    @property
    def split(self) -> Split:
        result: Split = self.history[self._split_at].result
        return result

    @property
    def plan(self) -> Plan:
        return self.split.plan

    @property
    def planner(self) -> Planner:
        return self.split.planner

    def with_planner(self, planner: str | Planner, **flags: Any) -> Compilation:
        """The same program under another planner. Only the splitter and the passes after it run again."""
        pipeline = [record.definition for record in self.history]
        old = pipeline[self._split_at]
        pipeline[self._split_at] = Pass(old.stage, old.name, Splitter(make_planner(planner, **flags)))
        return Compilation(self.program, pipeline, verify=self._verify, done=self.history[: self._split_at])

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

    def run(self, inputs: Mapping[str, Any], device: str = "auto", threads: int | None = None) -> tuple[Array, ...]:
        """The program's outputs, as a flat tuple. `Assign` writes into the arrays in `inputs`."""
        arguments = checked_arguments(self.program, inputs)
        return self.executable(get_device(device, threads))(arguments)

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
            if info.schedule:
                subject = timing.kernel_subject(info.schedule.kernel, target, info.random_operands())
                rows[-1] |= timing.measure(target, [subject], cache)[0].columns(info.nbytes)
        return frame(rows, KERNEL_COLUMNS + TIME_COLUMNS)

    def summary(self) -> str:
        launches, moved = (sum(info.launches for info in self.launched), sum(info.nbytes for info in self.launched))
        return f"{count(len(self.split.graph.ops), 'op')} → {count(launches, 'kernel')} · {size(moved)} moved"

    def __repr__(self) -> str:
        return f"<Compilation of {self.program.name} under {self.planner.name}: {self.summary()}>"
