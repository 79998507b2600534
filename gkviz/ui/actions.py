"""The front end's requests that change what is shown. Each is a step in the history."""

from __future__ import annotations

import base64
import tempfile
from pathlib import Path, PureWindowsPath
from typing import Any

from gkviz.frontends import samples
from gkviz.frontends.files import parse_sizes
from gkviz.ir import InputError
from gkviz.planning.plan_files import read_plan
from gkviz.planning.registry import with_flags
from gkviz.planning.simple import Guarded
from gkviz.ui.history import History
from gkviz.ui.subject import Subject, open_subject

EDITS = ("merge", "move", "cut", "recompute", "set_stitch", "set_mode")  # methods of Compilation
INLINING_CHOICES = {"by the rules": None, "force": True, "forbid": False}


def act(history: History, action: str, arguments: list[Any]) -> None:
    """Carry out an action. If it is refused, a gkviz.Error says why, and the history is unchanged."""
    subject = history.present
    compilation = subject.compilation
    request: list[Any] = [action, *arguments]
    match request:
        case ["undo"]:
            history.undo()
        case ["redo"]:
            history.redo()
        case ["edit", name, *operands] if name in EDITS:
            edit = getattr(compilation, name)
            history.show_compilation(edit(*operands))
        case ["reverse", step, veto_or_force]:
            decision_index = step - 1  # step 0 is the start
            history.show_compilation(compilation.reversing(decision_index, veto_or_force))
        case ["override", site, choice]:
            history.show_compilation(compilation.with_inlining({site: INLINING_CHOICES[choice]}))
        case ["planner", name]:
            history.show_compilation(compilation.with_planner(history.user_planners.get(name, name)))
        case ["flag", name, value]:
            history.show_compilation(compilation.with_planner(with_flags(subject.planner, **{name: value})))
        case ["load_plan", file_name, data]:
            text = base64.b64decode(data).decode("utf-8-sig", errors="replace")
            history.show_compilation(compilation.with_plan(read_plan(text, file_name)))
        case ["graph", name]:
            history.show(_open_from_menu(subject, name))
        case ["open", path, sizes]:
            history.show(open_subject(path, sizes=parse_sizes(sizes.split())))
        case ["upload", file_name, data, sizes]:
            history.show(_open_upload(file_name, base64.b64decode(data), parse_sizes(sizes.split())))
        case _:
            raise InputError(f"the explorer cannot {action}")


def _open_from_menu(present: Subject, name: str) -> Subject:
    """Open a file of the present folder, or else a sample. A planner of the user's own goes along."""
    if present.folder and name in present.folder.names:
        return present.at(list(present.folder.names).index(name))
    user_planner = present.planner if isinstance(present.planner, Guarded) else None
    return open_subject(samples.sample(name), user_planner)


def _open_upload(file_name: str, data: bytes, sizes: dict[str, int] | None) -> Subject:
    name = PureWindowsPath(file_name).name  # which drops folders written with either kind of slash
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(data)
        try:
            return open_subject(path, sizes=sizes)
        except InputError as error:
            # The temporary folder means nothing to the user.
            raise InputError(str(error).replace(str(path), name)) from None
