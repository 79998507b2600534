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
    stages = enumerate(itertools.groupby(passes, key=lambda one: one.stage))
    return [f"stage{number}_{stage}_{i}_{one.name}" for number, (stage, group) in stages for i, one in enumerate(group)]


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
    for one, name in list(zip(passes, full_names(passes), strict=True))[len(done) :]:
        before, start = editor.snapshot(), time.perf_counter()
        editor.decisions = []
        result = one.run(editor)
        if editor.has_changes:
            editor.record(one.name, (), "changed", f"{one.name} changed the graph.")
        seconds = time.perf_counter() - start
        records.append(PassRecord(one, name, before, editor.snapshot(), tuple(editor.decisions), seconds, result))
        try:
            if check or not one.trusted:
                verify(editor.snapshot())
        except VerifyError as error:
            raise VerifyError(f"after {name}, {error}") from None
    return tuple(records)
