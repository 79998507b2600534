"""A program, compiled: its history, its plan, and the ways to another plan."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gkviz.compilation import tables
from gkviz.compilation.runnable import Runnable
from gkviz.compilation.what_if import reversed_planner
from gkviz.frontends.files import read_text
from gkviz.ir import Decision, Editor, InputError, Module, PlanError
from gkviz.ir.errors import not_one_of
from gkviz.ir.words import count, size
from gkviz.passes import Pass, PassRecord, redundant_outputs, run_passes
from gkviz.passes.dumps import DumpSetting, dump_passes
from gkviz.passes.inliner import NAME as INLINER
from gkviz.passes.inliner import Inliner
from gkviz.passes.pipeline import chosen_passes, split_pass, with_each
from gkviz.passes.splitter import Split, Splitter
from gkviz.planning import Plan, Planner, Proposal, edits
from gkviz.planning.area_graph import running_order
from gkviz.planning.costs import Cost, Pricer
from gkviz.planning.edits import Edited
from gkviz.planning.protocol import read_answer
from gkviz.planning.registry import DEFAULT_PLANNER, PlannerLike, make_planner
from gkviz.planning.simple import Given
from gkviz.planning.why_not import WhyNot, why_not
from gkviz.program import Program
from gkviz.program.extract import extract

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
    compilation = Compilation(program, with_each(pipeline, inliner) if inliner else pipeline, verify=verify)
    dump_passes(compilation.history, dump)
    return compilation


class Compilation(Runnable):
    """Immutable: whatever changes the plan returns a new one."""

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
        super().__init__(program)
        self.pipeline, self._verify, self._done = pipeline, verify, done
        if known is None:
            split = next(r.result for r in (*self.history[::-1], *self._ending) if isinstance(r.result, Split))
            known = split, Pricer(split.graph)
        self.split, self.pricer = known

    @cached_property
    def history(self) -> tuple[PassRecord, ...]:
        return run_passes(self.program.module, self.pipeline, check=self._verify, done=self._done)

    @cached_property
    def _ending(self) -> tuple[PassRecord, ...]:
        """Kernels run only as a splitter leaves them. If other passes came last, one that splits nothing follows."""
        changed = [r for r in self.history if r.changed or isinstance(r.result, Split)]
        last = next((r for r in reversed(changed) if r.definition.run is not redundant_outputs.eliminate), None)
        module = self.history[-1].after if self.history else self.program.module
        return () if last and isinstance(last.result, Split) else run_passes(module, [split_pass()])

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
        return "overruled " * bool(getattr(self.planner, "overrides", None)) + self.planner.name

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
        plan.require_made_for(self.split.graph.summaries)
        running_order(self.split.graph, plan)
        return self._with(Given(plan), Given(plan).propose(self.split.graph))

    def _with(self, planner: Planner, proposal: Proposal | None = None) -> Compilation:
        pipeline, graph = list(self.pipeline), self.split.graph
        at = max((i for i, one in enumerate(pipeline) if isinstance(one.run, Splitter)), default=len(pipeline))
        pipeline[at:] = with_each(pipeline[at:] or [split_pass()], Splitter(planner, proposal))
        done = self._done if len(self._done) == at else self.history[:at]
        split = proposal and Split(planner, graph, Plan(proposal.plan.areas, graph.summaries), proposal.decisions)
        known = (split, self.pricer) if split else None
        return Compilation(self.program, pipeline, verify=self._verify, done=done, known=known)

    def with_inlining(self, sites: Mapping[str, bool | None]) -> Compilation:
        """Force (True), forbid (False) or leave to the rules (None) some call sites, and replay all the rest."""
        decided = {d.subjects[0] for record in self.history for d in record.decisions if d.decider == INLINER}
        for unknown in sites.keys() - decided:
            raise not_one_of("call site", unknown, sorted(decided))
        pipeline = []
        for one in self.pipeline:
            if isinstance(one.run, Inliner):
                chosen = {site: bool(on) for site, on in {**one.run.overrides, **sites}.items() if on is not None}
                one = replace(one, run=replace(one.run, overrides=chosen))
            elif isinstance(one.run, Splitter) and isinstance(one.run.planner, Given | Edited):
                raise PlanError("an edited plan names ops that inlining may change; choose a planner first")
            elif isinstance(one.run, Splitter) and getattr(one.run.planner, "overrides", None):
                raise PlanError("a veto or a forced merge names ops that inlining may change; choose a planner first")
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
        return self._edit(edits.set_stitch, (op,), kind)

    def set_mode(self, op: str, mode: str) -> Compilation:
        return self._edit(edits.set_mode, (op,), mode)

    def set_launch(self, op: str, block: int = 0, unroll: int = 0) -> Compilation:
        return self._edit(edits.set_launch, (op,), block, unroll)

    def _edit(self, action: Callable[..., Any], ops: tuple[str, ...], *settings: Any) -> Compilation:
        edit, planner = edits.Edit(action, ops, settings), self.planner
        before = planner if isinstance(planner, Edited) else Edited(planner, (), self._proposal)
        return self._with(replace(before, edits=(*before.edits, edit)), edits.edited(self.pricer, self._proposal, edit))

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
        return self.reversing(self._among_planners(decision), "veto")

    def force(self, decision: int) -> Compilation:
        """Plan again, and make the merge that was refused in this row of `decisions`."""
        return self.reversing(self._among_planners(decision), "force")

    def reversing(self, position: int, action: str) -> Compilation:
        """`veto` or `force`, by a position in `split.decisions`."""
        result = self._with(reversed_planner(self.split, position, action))
        if (decision := self.split.decisions[position]).decider != edits.NAME and decision in result.split.decisions:
            raise PlanError(
                f"this decision is no choice of the planner's, but the plan can be edited: {decision.sentence}"
            )
        return result

    def _among_planners(self, row: int) -> int:
        every = [decision for record in self.history for decision in record.decisions]
        if not isinstance(row, Integral) or not 0 <= row < len(every):
            raise InputError(f"a decision is a row number of `decisions`, from 0 to {len(every) - 1}, not {row!r:.40}")
        if every[row] not in self.split.decisions:
            hint = "`with_inlining` changes those" if every[row].decider == INLINER else "`skip` leaves a pass out"
            raise PlanError(f"decision {row} is the {every[row].decider}'s, and not the planner's; {hint}")
        return self.split.decisions.index(every[row])

    def extract(self, ops: str | Iterable[str]) -> Program:
        """A kernel that `kernels` names, or some ops, as a program of its own."""
        graph, names = self.split.graph, list(ops) if isinstance(ops, Iterable) and not isinstance(ops, str) else [ops]
        if isinstance(ops, str) and ops not in graph.ops:
            return extract(self.module, self.kernel(ops).ops, ops)
        for name in names:
            self.plan.area_of(name)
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

        return {"image/svg+xml": draw(self.module).svg(caption=repr(self).strip("<>"))}

    def __repr__(self) -> str:
        notes = [decision.sentence for decision in (*self.failures[:1], *self.edits[-1:])]
        last = f". {' '.join(notes)}" if notes else ""
        return f"<Compilation of {self.program.name} under {self.label}: {self.summary()}{last}>"
