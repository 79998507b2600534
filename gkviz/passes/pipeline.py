"""The default pipeline, and the ways in which users may change it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any

from gkviz.ir import Editor, InputError
from gkviz.ir.errors import not_one_of
from gkviz.passes import redundant_outputs, simplify
from gkviz.passes.cluster import cluster
from gkviz.passes.expand import expand
from gkviz.passes.inliner import Inliner
from gkviz.passes.manager import Pass, full_names
from gkviz.passes.order_effects import order_effects
from gkviz.passes.splitter import Splitter
from gkviz.planning.simple import AsClustered
from gkviz.program.type_flow import infer_types


def split_pass() -> Pass:
    """The splitter. `compile` gives it its planner."""
    return Pass("split", "split", Splitter(AsClustered()), trusted=True)


def default_passes() -> list[Pass]:
    """A new list of the default passes, to change and give to `compile`."""
    before = [
        Pass("inline", "inline", Inliner()),
        Pass("simplify", "order_effects", order_effects),
        Pass("simplify", "infer_types", infer_types),
        Pass("simplify", "fold_constants", simplify.fold_constants),
        Pass("simplify", "cse", simplify.eliminate_common_subexpressions),
        Pass("simplify", "dead_code", simplify.eliminate_dead_code),
        Pass("cluster", "expand", expand),
        Pass("cluster", "cluster", cluster),
        Pass("cluster", "eliminate_redundant_output", redundant_outputs.eliminate),
    ]
    after = Pass("split", "eliminate_redundant_output", redundant_outputs.eliminate)
    return [replace(one, trusted=True) for one in (*before, split_pass(), after)]


def chosen_passes(passes: Iterable[Pass | Callable[[Editor], Any]] | None, skip: Collection[str]) -> list[Pass]:
    """A bare function becomes a pass of the stage before it. `skip` holds names or full names."""
    listed: list[Pass] = []
    for one in default_passes() if passes is None else passes:
        if not isinstance(one, Pass) and not callable(one):
            raise InputError(f"a pass is a gkviz.Pass or a function of an editor, not {one!r:.60}")
        stage, name = listed[-1].stage if listed else "custom", getattr(one, "__name__", type(one).__name__.lower())
        listed.append(one if isinstance(one, Pass) else Pass(stage, name, one))
    names = [{one.name, full} for one, full in zip(listed, full_names(listed), strict=True)]
    skipped = {skip} if isinstance(skip, str) else set(skip)
    for unknown in skipped.difference(*names):
        raise not_one_of("pass", unknown, dict.fromkeys(one.name for one in listed))
    return [one for one, known_as in zip(listed, names, strict=True) if not known_as & skipped]


def with_each(passes: Iterable[Pass], run: Inliner | Splitter) -> list[Pass]:
    """The passes, with `run` in the place of every inliner, or of every splitter."""
    return [replace(one, run=run) if isinstance(one.run, type(run)) else one for one in passes]
