"""A compiled program, as users hold it."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gkviz.compilation import tables, what_if
from gkviz.compilation.kernel_info import KernelInfo
from gkviz.frontends.files import read_text
from gkviz.ir import Decision, Editor, InputError, Module, PlanError
from gkviz.ir.errors import not_one_of
from gkviz.ir.types import Array
from gkviz.ir.words import count, size
from gkviz.kernels.kernel import kernels_in
from gkviz.passes import Pass, PassRecord, run_passes
from gkviz.passes.dumps import DumpSetting, dump_passes
from gkviz.passes.inliner import Inliner
from gkviz.passes.pipeline import chosen_passes, ends_split, split_pass, with_each, with_last_splitter
from gkviz.passes.splitter import Split, Splitter
from gkviz.planning import Plan, Planner, Proposal, edits
from gkviz.planning.area_graph import running_order
from gkviz.planning.carry_over import carried_over
from gkviz.planning.costs import Cost, Pricer
from gkviz.planning.edits import Edited
from gkviz.planning.protocol import plan_with_answer
from gkviz.planning.registry import DEFAULT_PLANNER, PlannerLike, make_planner
from gkviz.planning.simple import Given
from gkviz.planning.why_not import WhyNot, why_not
from gkviz.program import Program
from gkviz.program.arguments import checked_arguments
from gkviz.program.extract import extract
from gkviz.runtime import nvrtc
from gkviz.runtime.background import Pending, start
from gkviz.runtime.device import Device
from gkviz.runtime.devices import get_device
from gkviz.runtime.executable import Executable
from gkviz.runtime.session import Session
from gkviz.runtime.support import Support, support

if TYPE_CHECKING:
    import pandas as pd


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
    if inliner:
        pipeline = with_each(pipeline, inliner)
    compilation = Compilation(program, pipeline, verify=verify)
    dump_passes(compilation.history, dump)
    return compilation


class Compilation:
    """A program after a pipeline of passes. It is immutable: whatever changes the plan returns a new one.

    It holds the results, and is the user's way to them. The work is done by the passes, the planners and the runtime.
    """

    def __init__(
        self,
        program: Program,
        pipeline: Sequence[Pass],
        *,
        verify: bool = False,
        done: Sequence[PassRecord] = (),
        known: tuple[Split, Pricer] | None = None,
    ) -> None:
        """The passes after those `done` run at once; but if the split is `known`, only when they are first needed."""
        self.program = program
        self.pipeline = pipeline
        self._verify = verify
        self._done = done
        self._executables: dict[Device, Executable] = {}
        if known is None:
            split = self._last_split()
            known = split, Pricer(split.graph)
        self.split, self.pricer = known

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_executables": {}}  # machine code and device memory belong to one process

    def _last_split(self) -> Split:
        """That of the pipeline's last splitter, or if it has none, that of the ending."""
        records = (*reversed(self.history), *self._ending)
        return next(record.result for record in records if isinstance(record.result, Split))

    @cached_property
    def history(self) -> tuple[PassRecord, ...]:
        return run_passes(self.program.module, self.pipeline, check=self._verify, done=self._done)

    @cached_property
    def _ending(self) -> tuple[PassRecord, ...]:
        """Kernels run only as a splitter leaves them. If other passes came last, one that splits nothing follows."""
        if ends_split(self.history):
            return ()
        module = self.history[-1].after if self.history else self.program.module
        return run_passes(module, [split_pass()])

    @property
    def module(self) -> Module:
        """The program that runs."""
        return (self._ending or self.history)[-1].after

    @property
    def plan(self) -> Plan:
        return self.split.plan

    @property
    def planner(self) -> Planner:
        return self.split.planner

    @property
    def label(self) -> str:
        """Whose plan it is. After a veto or a forced merge, it is no longer the planner's own."""
        name = self.planner.name
        return f"overruled {name}" if what_if.is_overruled(self.planner) else name

    @cached_property
    def cost(self) -> Cost:
        """The launches, the bytes and the work of the whole plan, and its predicted `seconds`."""
        return self.pricer.plan(self.plan)

    # Other plans

    def with_planner(self, planner: PlannerLike, **flags: Any) -> Compilation:
        """The same program under another planner. Only the splitter and the passes after it run again."""
        return self._with(make_planner(planner, **flags))

    def with_plan(self, plan: Plan) -> Compilation:
        if not isinstance(plan, Plan):
            raise InputError(f"with_plan takes a Plan, not a {type(plan).__name__}")
        plan = carried_over(plan, self.split.graph)
        plan.require_made_for(self.split.graph.summaries)
        running_order(self.split.graph, plan)
        planner = Given(plan)
        return self._with(planner, planner.propose(self.split.graph))

    def _with(self, planner: Planner, proposal: Proposal | None = None) -> Compilation:
        """Under another planner. If its `proposal` is known, no pass runs until one is needed."""
        pipeline, position = with_last_splitter(self.pipeline, Splitter(planner, proposal))
        # `_done` spares this compilation's own passes, which may not have run yet.
        done = self._done if len(self._done) == position else self.history[:position]
        known = None
        if proposal is not None:
            graph = self.split.graph
            split = Split(planner, graph, Plan(proposal.plan.areas, graph.summaries), proposal.decisions)
            known = split, self.pricer
        return Compilation(self.program, pipeline, verify=self._verify, done=done, known=known)

    def with_inlining(self, sites: Mapping[str, bool | None]) -> Compilation:
        """Force (True), forbid (False) or leave to the rules (None) some call sites, and replay all the rest."""
        pipeline = what_if.with_call_sites(self.pipeline, self.history, sites)
        return Compilation(self.program, pipeline, verify=self._verify)

    def plan_from_answer(self, answer: str | os.PathLike[str]) -> Plan:
        """This plan, with the areas of a cost model's saved answer (its text, or a path) in place of their ops'."""
        is_json = isinstance(answer, str) and answer.lstrip().startswith("{")
        text = str(answer) if is_json else read_text(Path(answer))
        return plan_with_answer(self.split.graph, self.plan, text)

    # Edits. Each names ops, and so their areas.

    def merge(self, *ops: str) -> Compilation:
        """Make one area of theirs. If that makes a cycle, the PlanError has `cycle`, and `larger` to merge instead."""
        if len(ops) < 2:
            raise InputError("merge takes two or more ops")
        return self._edit(edits.merge, ops)

    def move(self, op: str, to: str | None = None) -> Compilation:
        """Put `op` in the area of the op `to`, or in one of its own."""
        return self._edit(edits.move, (op,) if to is None else (op, to))

    def cut(self, op: str) -> Compilation:
        """Make two areas of one: `op` with all that it needs, and the rest. An area's last op is cut off alone."""
        return self._edit(edits.cut, (op,))

    def recompute(self, op: str, consumer: str) -> Compilation:
        """Give the area of `consumer` a private copy of `op`."""
        return self._edit(edits.recompute, (op, consumer))

    def set_stitch(self, op: str, kind: str | None = "common") -> Compilation:
        """Mark a reduction as "common" or "atomic", or with None, take its mark off."""
        return self._edit(edits.set_stitch, (op,), kind)

    def set_mode(self, op: str, mode: str) -> Compilation:
        """Make the area of `op` one kernel ("composite"), or run its ops one by one ("basic")."""
        return self._edit(edits.set_mode, (op,), mode)

    def set_launch(self, op: str, block: int = 0, unroll: int = 0) -> Compilation:
        """Set the threads of a block, and the unrolling, for the area of `op`. 0 is the default."""
        return self._edit(edits.set_launch, (op,), block, unroll)

    def _edit(self, action: Callable[..., Any], ops: tuple[str, ...], *settings: Any) -> Compilation:
        edit = edits.Edit(action, ops, settings)
        proposal = edits.edited(self.pricer, self._proposal, edit)
        if isinstance(self.planner, Edited):
            planner = replace(self.planner, edits=(*self.planner.edits, edit))
        else:
            planner = Edited(self.planner, (edit,), self._proposal)
        return self._with(planner, proposal)

    @property
    def _proposal(self) -> Proposal:
        return Proposal(self.plan, self.split.decisions)

    @property
    def edits(self) -> list[Decision]:
        """What each edit did, and what it is predicted to save."""
        return [decision for decision in self.split.decisions if decision.decider == edits.NAME]

    @property
    def failures(self) -> list[Decision]:
        """Where a planner of the user's raised an error or gave no valid plan, so that a cluster stayed whole."""
        return [decision for decision in self.split.decisions if decision.is_failure]

    # Questions

    def why_not(self, a: str, b: str) -> WhyNot:
        """Why two ops are not in one area, whether they could be, and what that would save."""
        return why_not(self.pricer, self.planner, self._proposal, a, b)

    def veto(self, decision: int) -> Compilation:
        """Plan again, without the merge, the copy or the edit in this row of `decisions`."""
        return self.reversing(what_if.position_in_split(self.history, self.split, decision), "veto")

    def force(self, decision: int) -> Compilation:
        """Plan again, and make the merge that was refused in this row of `decisions`."""
        return self.reversing(what_if.position_in_split(self.history, self.split, decision), "force")

    def reversing(self, position: int, action: str) -> Compilation:
        """`veto` or `force`, by a position in `split.decisions`."""
        result = self._with(what_if.reversed_planner(self.split, position, action))
        decision = self.split.decisions[position]
        if decision.decider != edits.NAME and decision in result.split.decisions:
            raise PlanError(f"the planner had no choice here, but the plan can be edited: {decision.sentence}")
        return result

    def extract(self, ops: str | Iterable[str]) -> Program:
        """A kernel that `kernels` names, or some ops, as a program of its own."""
        graph = self.split.graph
        if isinstance(ops, str) and ops not in graph.ops:
            return extract(self.module, self.kernel(ops).ops, ops)
        names = list(ops) if isinstance(ops, Iterable) and not isinstance(ops, str) else [ops]
        self.plan.require_ops(names)
        return extract(graph.module, [graph.ops[name] for name in graph.in_order(set(names))], "selection")

    # Tables

    @property
    def passes(self) -> pd.DataFrame:
        """A row for each pass, in order."""
        return tables.passes(self.history)

    @property
    def decisions(self) -> pd.DataFrame:
        """A row for each decision of each pass, refusals included."""
        return tables.decisions(self.history)

    @property
    def areas(self) -> pd.DataFrame:
        """The area graph: a row for each area of the plan, in running order, indexed by its place in the plan."""
        return tables.areas(self.split)

    # Kernels

    @property
    def kernels(self) -> pd.DataFrame:
        """A row for each thing that is launched, library calls included."""
        return tables.frame((info.row() for info in self.launched), tables.KERNEL_COLUMNS)

    @property
    def support(self) -> pd.DataFrame:
        """A row for each node of the program that runs, and each device: what the device can do with it."""
        return tables.frame(support(self.module), Support._fields)

    @cached_property
    def launched(self) -> list[KernelInfo]:
        """The kernels and library calls, without those that need no launch, such as reshapes."""
        infos = (KernelInfo(self.module, node, kernel) for node, kernel, _ in kernels_in(self.module))
        return [info for info in infos if info.launches]

    def kernel(self, name: str) -> KernelInfo:
        infos = {info.name: info for info in self.launched}
        if not isinstance(name, str) or name not in infos:
            raise not_one_of("kernel", name, infos)
        return infos[name]

    def cuda_source(self, kernel: str) -> str:
        """The CUDA text of a kernel that `kernels` names, a launch after another. A library call has none."""
        info = self.kernel(kernel)
        if info.problem:
            raise InputError(info.problem)
        return "\n".join(source.text for source in info.cuda.values())

    def cupy_script(self, kernel: str) -> str:
        """The text of a script that runs and times a kernel with CuPy alone."""
        return self.kernel(kernel).script()

    def resources(self, architecture: str = nvrtc.ARCHITECTURE) -> pd.DataFrame:
        """A row for each generated launch: its grid, and its registers and shared memory as NVRTC reports them."""
        return tables.resources(self.launched, architecture)

    # Running

    def executable(self, device: Device) -> Executable:
        """The program, ready to run on a device. It is made on first use, and kept."""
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
        self.program.require_confirmed()
        arguments = checked_arguments(self.program, inputs)
        target = get_device(device, threads)
        if stream is None and allocator is None:
            return self.executable(target)(arguments)
        with target.context(stream, allocator)():
            return self.executable(target)(arguments)

    def run_async(
        self,
        inputs: Mapping[str, Any],
        device: str = "auto",
        threads: int | None = None,
        stream: Any = None,
        allocator: Any = None,
    ) -> Pending:
        """Start `run` on another thread, and return at once. Leave the arrays alone until it is done."""
        self.program.require_confirmed()
        target = get_device(device, threads)
        given = copy.copy(inputs)  # the caller may reuse the dict
        context = target.context(stream, allocator)()

        def work() -> tuple[Array, ...]:
            with context:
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
        self.program.require_confirmed()
        return Session(self.program, self.executable(get_device(device, threads)), weights, stream, allocator)

    def time(
        self,
        device: str = "auto",
        threads: int | None = None,
        cache: str = "cold",
        grouped: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> pd.DataFrame:
        """A row for each kernel, timed on its own on random data. One that cannot run says why under `problem`.

        With `grouped`, identical kernels share a row, and those with the most time in all come first.
        """
        table = tables.times(self.launched, get_device(device, threads), cache, progress)
        return tables.grouped(table) if grouped else table

    # Display

    def summary(self) -> str:
        return f"{count(len(self.split.graph.ops), 'op')} → {self.cost_summary()}"

    def cost_summary(self) -> str:
        """Return a line such as "4 kernels · 118 MB moved"."""
        cost = self.cost
        if self.pricer.run_counts.of_op is None:
            launches = count(cost.launches, "kernel")
        else:  # a kernel may be launched many times
            launches = count(cost.launches, "launch", "launches")
        per_turn = " per turn" if cost.per_turn else ""
        return f"{launches} · {size(cost.nbytes)} moved{per_turn}"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        from gkviz.draw import draw

        return {"image/svg+xml": draw(self.module).svg(caption=self._caption())}

    def __repr__(self) -> str:
        return f"<{self._caption()}>"

    def _caption(self) -> str:
        """The summary, and then the first failure and the last edit, if there are any."""
        caption = f"Compilation of {self.program.name} under {self.label}: {self.summary()}"
        notes = [decision.sentence for decision in (*self.failures[:1], *self.edits[-1:])]
        return f"{caption}. {' '.join(notes)}" if notes else caption
