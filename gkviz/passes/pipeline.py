"""The default pipeline, and the ways in which users may change it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from gkviz.ir import Editor, InputError
from gkviz.ir.errors import not_one_of
from gkviz.passes import redundant_outputs, simplify
from gkviz.passes.cluster import cluster
from gkviz.passes.expand import expand
from gkviz.passes.inliner import Inliner
from gkviz.passes.manager import Pass, PassRecord, full_names
from gkviz.passes.order_effects import order_effects
from gkviz.passes.splitter import Split, Splitter
from gkviz.planning.simple import AsClustered
from gkviz.program.type_flow import infer_types


def split_pass() -> Pass:
    """The splitter. `compile` gives it its planner."""
    return Pass("split", "split", Splitter(AsClustered()), trusted=True)


def default_passes() -> list[Pass]:
    """A new list of the default passes, to change and give to `compile`."""
    passes = [
        Pass("inline", "inline", Inliner()),
        Pass("simplify", "order_effects", order_effects),
        Pass("simplify", "infer_types", infer_types),
        Pass("simplify", "fold_constants", simplify.fold_constants),
        Pass("simplify", "cse", simplify.eliminate_common_subexpressions),
        Pass("simplify", "dead_code", simplify.eliminate_dead_code),
        Pass("cluster", "expand", expand),
        Pass("cluster", "cluster", cluster),
        Pass("cluster", "eliminate_redundant_output", redundant_outputs.eliminate),
        split_pass(),
        Pass("split", "eliminate_redundant_output", redundant_outputs.eliminate),
    ]
    return [replace(one, trusted=True) for one in passes]


def chosen_passes(passes: Iterable[Pass | Callable[[Editor], Any]] | None, skip: Collection[str]) -> list[Pass]:
    """`passes`, or the default ones, but for those that `skip` has by name or by full name."""
    listed = default_passes() if passes is None else _as_passes(passes)
    named = list(zip(listed, full_names(listed), strict=True))
    skipped = [skip] if isinstance(skip, str) else list(skip)
    for name in skipped:
        if not any(name in (one.name, full_name) for one, full_name in named):
            raise not_one_of("pass", name, dict.fromkeys(one.name for one in listed))
    return [one for one, full_name in named if one.name not in skipped and full_name not in skipped]


def _as_passes(given: Iterable[Pass | Callable[[Editor], Any]]) -> list[Pass]:
    """A bare function becomes a pass of the stage before it."""
    passes: list[Pass] = []
    for one in given:
        if isinstance(one, Pass):
            passes.append(one)
        elif callable(one):
            stage = passes[-1].stage if passes else "custom"
            name = getattr(one, "__name__", type(one).__name__.lower())
            passes.append(Pass(stage, name, one))
        else:
            raise InputError(f"a pass is a gkviz.Pass or a function of an editor, not {one!r:.60}")
    return passes


def with_each(passes: Iterable[Pass], run: Inliner | Splitter) -> list[Pass]:
    """The passes, with `run` in the place of every inliner, or of every splitter."""
    return [replace(one, run=run) if isinstance(one.run, type(run)) else one for one in passes]


def with_last_splitter(passes: Sequence[Pass], splitter: Splitter) -> tuple[list[Pass], int]:
    """The passes with `splitter` in the place of their last, or at the end if they have none; and its position."""
    changed = list(passes)
    positions = [index for index, one in enumerate(passes) if isinstance(one.run, Splitter)]
    if positions:
        position = positions[-1]
    else:
        position = len(changed)
        changed.append(split_pass())
    changed[position] = replace(changed[position], run=splitter)
    return changed, position


def ends_split(history: Sequence[PassRecord]) -> bool:
    """Whether the program is as a splitter left it, but for its redundant outputs."""
    for record in reversed(history):
        if isinstance(record.result, Split):
            return True
        if record.changed and record.definition.run is not redundant_outputs.eliminate:
            return False
    return False
