"""Running passes in order, and keeping what each one did."""

from __future__ import annotations

import gc
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from gkviz.ir import Decision, Editor, Module, VerifyError
from gkviz.ir.history import replay
from gkviz.passes import sentences
from gkviz.program import verify


@dataclass(frozen=True)
class Pass:
    """`run` takes a valid program to a valid program, through the editor. What it returns is kept."""

    stage: str
    name: str
    run: Callable[[Editor], Any]
    trusted: bool = False  # the verifier always runs after a pass that is not


@dataclass(frozen=True)
class PassRecord:
    """What one run of a pass did. `result` is what it returned."""

    definition: Pass
    full_name: str
    before: Module
    after: Module
    decisions: tuple[Decision, ...]
    seconds: float
    result: Any

    @property
    def changed(self) -> bool:
        return any(decision.changes for decision in self.decisions) and self.after is not self.before

    def state(self, step: int) -> Module:
        """The program after the pass's first `step` decisions."""
        return replay(self.before, self.decisions[:step])


def full_names(passes: Sequence[Pass]) -> list[str]:
    """Names as MindSpore builds them: `stage3_split_0_split`."""
    names = []
    stages = itertools.groupby(passes, key=lambda one: one.stage)
    for stage_number, (stage, members) in enumerate(stages):
        for position, one in enumerate(members):
            names.append(f"stage{stage_number}_{stage}_{position}_{one.name}")
    return names


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Passes make millions of records that stay. Python would walk them all again and again, and double the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def run_passes(
    module: Module, passes: Sequence[Pass], *, check: bool = False, done: Sequence[PassRecord] = ()
) -> tuple[PassRecord, ...]:
    """Run the passes that follow those already `done`. With `check`, the verifier runs after every one."""
    records = list(done)
    editor = Editor(done[-1].after if done else module)
    remaining = zip(passes[len(done) :], full_names(passes)[len(done) :], strict=True)
    for one, full_name in remaining:
        record = _run_pass(editor, one, full_name)
        records.append(record)
        if check or not one.trusted:
            try:
                verify(record.after)
            except VerifyError as error:
                raise VerifyError(f"after {full_name}, {error}") from None
    return tuple(records)


def _run_pass(editor: Editor, one: Pass, full_name: str) -> PassRecord:
    before = editor.snapshot()
    editor.decisions = []
    start = time.perf_counter()
    result = one.run(editor)
    if editor.has_changes:
        editor.record(one.name, (), "changed", sentences.unrecorded_change(pass_name=one.name))
    seconds = time.perf_counter() - start
    return PassRecord(one, full_name, before, editor.snapshot(), tuple(editor.decisions), seconds, result)
