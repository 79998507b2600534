"""Looking for a faster plan by measuring those next to the best one so far."""

from __future__ import annotations

import contextlib
import functools
import itertools
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from gkviz.analysis.checking import with_checker
from gkviz.analysis.comparing import subject
from gkviz.compilation import Compilation
from gkviz.compilation.tables import frame
from gkviz.ir import InputError, PlanError
from gkviz.kernels.kernel import BLOCKS, UNROLLS
from gkviz.ops import OPS
from gkviz.planning import Area, Plan
from gkviz.reference import Match, Outcome
from gkviz.runtime import timing
from gkviz.runtime.devices import get_device

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ["change", "launches", "bytes", "predicted_us", "time_us", "spread_us", "speedup", "verdict", "kept"]
AREAS_AT_A_TIME = 4


class Tuned(NamedTuple):
    best: Compilation
    trials: pd.DataFrame  # each timed in turn with the best before it, which `speedup` is over

    @property
    def plan(self) -> Plan:
        return self.best.plan


def tune(
    compilation: Compilation,
    budget: float = 10,
    inputs: Mapping[str, Any] | None = None,
    device: str = "auto",
    threads: int | None = None,
    cache: str = "cold",
    progress: Callable[[str], None] | None = None,
) -> Tuned:
    """No trial starts after `budget` seconds.

    One is kept if it is faster beyond noise, twice, is not wrong, and is right wherever the first plan is.
    """
    if not isinstance(compilation, Compilation) or not isinstance(budget, int | float) or not budget > 0:
        raise InputError("tune takes a Compilation, and a budget in seconds above 0")
    timing.check_cache(cache)
    deadline, target = time.monotonic() + budget, get_device(device, threads)
    compilation.executable(target)
    with compilation.program.blaming_unconfirmed():
        given, checker = with_checker(compilation.program, inputs)
    rows: list[dict[str, Any]] = []

    def note(change: str, trial: Compilation, measured: timing.Timing, **more: Any) -> None:
        cost = trial.cost
        facts = {"change": change, "launches": cost.launches, "bytes": cost.nbytes, "predicted_us": cost.seconds * 1e6}
        rows.append(facts | measured.columns(cost.nbytes) | more | {"device": target.description, "cache": cache})

    @functools.cache
    def baseline() -> Match:
        return checker.whole(compilation, given, target).match

    best, tried = compilation, {frozenset(compilation.plan.areas)}
    with compilation.program.blaming_unconfirmed():
        (start,) = timing.measure(target, [subject(best, given, target)], cache)
    note(f"the {best.planner.name} plan", best, start, speedup=1.0, verdict="baseline", kept=True)
    candidates = _neighbours(best, target.name)
    while time.monotonic() < deadline and (candidate := next(candidates, None)):
        change, trial = candidate
        if (areas := frozenset(trial.plan.areas)) in tried or time.monotonic() >= deadline:
            continue
        tried.add(areas)
        if progress:
            progress(change)
        pair = [subject(one, given, target) for one in (best, trial)]
        old, new = timing.measure(target, pair, cache)
        if new.against(old) == "faster":  # among many trials, some would win once by luck
            old, new = timing.measure(target, pair, cache)
        outcome = new.against(old)
        if outcome == "faster":
            found = checker.verdict(trial, given, target).match
            if found.outcome is Outcome.WRONG or (not found and _is_less_decided(found, baseline())):
                outcome = found.outcome.value
        note(change, trial, new, speedup=old.median / new.median, verdict=outcome, kept=outcome == "faster")
        if outcome == "faster":
            best, candidates = trial, _neighbours(trial, target.name)
    return Tuned(best, frame(rows, [*COLUMNS, "method", "device", "cache"]))


def _is_less_decided(trial: Match, baseline: Match) -> bool:
    return any(before and not now for now, before in zip(trial.outputs, baseline.outputs, strict=True))


def _neighbours(c: Compilation, device: str) -> Iterator[tuple[str, Compilation]]:
    """The other planners' plans, and then the changes to the slowest areas, the best by prediction first."""
    for planner in ("traffic", "mindspore"):
        yield f"the {planner} plan", c.with_planner(planner)
    areas = sorted(c.plan.areas, key=lambda area: -c.pricer.area(c.plan, area).seconds)
    for first in range(0, len(areas), AREAS_AT_A_TIME):
        trials = []
        for edit, *arguments in itertools.chain(*(_edits(c, area, device) for area in areas[first:][:AREAS_AT_A_TIME])):
            with contextlib.suppress(PlanError):
                trials.append(edit(*arguments))
        for trial in sorted(trials, key=lambda trial: trial.cost.seconds):
            yield str(trial.edits[-1].fields["description"]), trial


def _edits(c: Compilation, area: Area, device: str) -> Iterator[tuple[Any, ...]]:
    graph = c.split.graph

    def is_fusible(name: str) -> bool:
        return name in graph.ops and graph.ops[name].op in OPS and OPS[graph.ops[name].op].fusible

    ops = list(filter(is_fusible, area.ops))
    for op in ops:
        for operand in graph.module.operands(graph.ops[op]):
            if is_fusible(operand.name) and operand.id == graph.ops[operand.name].id and operand.name not in area.ops:
                yield from ((c.merge, operand.name, op), (c.recompute, operand.name, op))
        if OPS[graph.ops[op].op].pattern == "reduce" or len(graph.module.readers[graph.ops[op].id]) > 1:
            yield c.cut, op
    if ops and area.mode == "composite":
        yield from ((c.set_launch, ops[0], area.block, unroll) for unroll in UNROLLS)
        yield from ((c.set_launch, ops[0], block, area.unroll) for block in BLOCKS if device == "cuda")
