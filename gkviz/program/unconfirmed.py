"""The numbers of a resized file that its user has not confirmed.

They are recorded in a flag of the entry function, so they go wherever the graph goes: into a copy, a pickle,
a compilation, a saved file or the dump of a pass.
"""

from __future__ import annotations

import enum
import json
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gkviz.ir import Editor, InputError, Module, TensorType
from gkviz.ir.words import count, listing
from gkviz.program.file_numbers import holder_name, numbers_in

FLAG = "gkviz_unconfirmed"
MAX_LISTED = 8
MAX_VALUE_LENGTH = 40


class Status(enum.StrEnum):
    """Where an unconfirmed number's present value comes from, from the least doubtful to the most."""

    UNCHANGED = "unchanged"  # it is the file's
    INFERRED = "inferred"  # the file's did not fit the new sizes, and the graph shows which does
    PLACEHOLDER = "placeholder"  # it only lets the program be timed, so "keep" does not confirm it


def most_doubtful(*statuses: Status) -> Status:
    return max(statuses, key=list(Status).index, default=Status.UNCHANGED)


class Unconfirmed(NamedTuple):
    """A number that may have been computed from a size that has changed."""

    name: str  # its key in `values`
    op: str  # the name of the op that holds it
    value: Any  # what the program uses now; None if a pass has removed the op
    status: Status

    def __str__(self) -> str:
        if self.value is None:
            return f"{self.name} (removed by a pass)"
        note = "" if self.status is Status.UNCHANGED else f" ({self.status})"
        return f"{self.name} = {_shown(self.value)}{note}"


def unconfirmed_in(module: Module) -> tuple[Unconfirmed, ...]:
    """What `record` noted. If passes have rewritten the graph since, every number in it is unconfirmed."""
    if FLAG not in module[module.entry].attrs:
        return ()
    checksum, statuses = _read_flag(module)
    numbers = numbers_in(module)
    if checksum == _checksum(module):
        numbers = [number for number in numbers if number.name in statuses]
    # A pass may have copied or folded any recorded number into one that has no record.
    inherited = Status.PLACEHOLDER if Status.PLACEHOLDER in statuses.values() else Status.UNCHANGED
    present = [
        Unconfirmed(one.name, holder_name(module, one.node), one.value, statuses.get(one.name, inherited))
        for one in numbers
    ]
    names = {number.name for number in numbers}
    removed = [Unconfirmed(name, "", None, status) for name, status in statuses.items() if name not in names]
    return (*present, *removed)


def record(editor: Editor, statuses: Mapping[str, Status]) -> None:
    """Note that exactly these numbers, by name, are unconfirmed. Call it once the graph has all its ops."""
    flags = {name: value for name, value in editor[editor.entry].attrs.items() if name != FLAG}
    if statuses:
        flags[FLAG] = json.dumps({"ops": _checksum(editor.snapshot()), "numbers": statuses}, separators=(",", ":"))
    editor.update(editor.entry, attrs=flags)


def inherit(editor: Editor, whole: Module) -> None:
    """Record the unconfirmed numbers of a graph whose ops were taken from `whole`."""
    statuses = {one.name: one.status for one in unconfirmed_in(whole)}
    names = (number.name for number in numbers_in(editor.snapshot()))
    record(editor, {name: statuses[name] for name in names if name in statuses})


def refusal(program_name: str, numbers: Sequence[Unconfirmed], advice: str = "") -> InputError:
    """The error for a request for results. It lists the first few numbers, the most doubtful first.

    `advice` says how to answer, for a caller other than the Python API.
    """
    ordered = sorted(numbers, key=lambda number: list(Status).index(number.status), reverse=True)
    listed = "; ".join(str(number) for number in ordered[:MAX_LISTED])
    if len(ordered) > MAX_LISTED:
        listed += f"; and {len(ordered) - MAX_LISTED:,} more, which program.unconfirmed lists"
    advice = advice or (
        f"Give new values, as in program.with_shapes(values={{{ordered[0].name!r}: ...}}), "
        'or confirm these with program.with_shapes(values="keep")'
    )
    message = (
        f"{program_name} was resized, and has {count(len(numbers), 'unconfirmed constant')} that may have come from "
        f"a changed size: {listed}. {advice}"
    )
    placeholders = [number.name for number in ordered if number.status is Status.PLACEHOLDER]
    if placeholders:
        message += f". A placeholder cannot be kept, so give a value for {listing(placeholders)}"
    return InputError(message)


def _checksum(module: Module) -> int:
    """Of the ops' names, which `save` keeps, and which change when a pass copies, expands or folds an op."""
    return zlib.crc32(json.dumps(sorted(module.steps)).encode())


def _read_flag(module: Module) -> tuple[int, dict[str, Status]]:
    try:
        flag = json.loads(module[module.entry].attrs[FLAG])
        return flag["ops"], {name: Status(status) for name, status in flag["numbers"].items()}
    except (TypeError, ValueError, KeyError, AttributeError, RecursionError):
        raise InputError(f"the file's {FLAG} flag is damaged; resize the original file again") from None


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return str(value.reshape(())[()]) if value.size == 1 else f"a {TensorType.of(value)}"
    text = f"({', '.join(map(_shown, value))})" if isinstance(value, tuple) else str(value)
    return text if len(text) <= MAX_VALUE_LENGTH else f"{text[:MAX_VALUE_LENGTH]}..."
