"""What the front end asks an explorer to do."""

from __future__ import annotations

import base64
import tempfile
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from gkviz.frontends import samples
from gkviz.frontends.files import parse_sizes
from gkviz.ir import InputError
from gkviz.planning.plan_files import plan_text, read_plan
from gkviz.planning.registry import with_flags
from gkviz.planning.simple import Guarded
from gkviz.ui.payloads import Json
from gkviz.ui.subject import Look, opened

if TYPE_CHECKING:
    from gkviz.ui.explorer import Explorer

EDITS = ("merge", "move", "cut", "recompute", "set_stitch", "set_mode")


def act(explorer: Explorer, ask: str, arguments: list[Any]) -> Json | None:
    subject, compilation = explorer.subject, explorer.compilation
    request: list[Any] = [ask, *arguments]
    match request:
        case ["edit", name, *operands] if name in EDITS:
            explorer.compilation = getattr(compilation, name)(*operands)
        case ["reverse", step, action]:
            explorer.compilation = compilation.reversing(step - 1, action)
        case ["override", site, choice]:
            explorer.compilation = compilation.with_inlining({site: {"force": True, "forbid": False}.get(choice)})
        case ["undo" | "redo" | "cancel"]:
            getattr(explorer, ask)()
        case ["planner", name]:
            explorer.compilation = compilation.with_planner(explorer.history.planners.get(name, name))
        case ["flag", name, value]:
            explorer.compilation = compilation.with_planner(with_flags(subject.planner, **{name: value}))
        case ["graph", name] if subject.folder and name in subject.folder.names:
            explorer.history.show(subject.at(list(subject.folder.names).index(name)))
        case ["graph", name]:
            explorer.history.show(
                opened(samples.sample(name), subject.planner if isinstance(subject.planner, Guarded) else None)
            )
        case ["open", path, sizes]:
            explorer.history.show(opened(path, sizes=parse_sizes(sizes.split())))
        case ["upload", name, data, sizes]:
            _upload(explorer, PureWindowsPath(name).name, base64.b64decode(data), parse_sizes(sizes.split()))
        case ["load_plan", name, data]:
            text = base64.b64decode(data).decode("utf-8-sig", errors="replace")
            explorer.compilation = compilation.with_plan(read_plan(text, name))
        case ["time", device, cache]:
            explorer.time(device, cache, wait=False)
        case ["save_plan"]:
            return _file(
                f"{compilation.program.name}.plan.json", plan_text(compilation.plan).encode(errors="backslashreplace")
            )
        case ["script", step]:
            kernel = compilation.launched[step]
            return _file(f"{kernel.name}.py", kernel.script().encode())
        case ["export", format, look]:
            view = f"-{explorer.tab}-{explorer.step}" * (format != "html")
            return _file(f"{compilation.program.name}{view}.{format}", explorer.exported(format, Look(**look)))
        case _:
            raise InputError(f"the explorer cannot {ask}")
    return None


def _upload(explorer: Explorer, name: str, data: bytes, sizes: dict[str, int] | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(data)
        try:
            explorer.history.show(opened(path, sizes=sizes))
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None


def _file(name: str, data: bytes) -> Json:
    return {"name": name, "data": base64.b64encode(data).decode()}
