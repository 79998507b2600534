"""Joining the front end's modules. A widget's code is loaded from a blob, where relative imports fail."""

from __future__ import annotations

import re

from gkviz import resources

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)


def _read(name: str) -> str:
    return (resources.folder("widgets") / name).read_text(encoding="utf-8")


def script(entry: str = "widget.js") -> str:
    """Each module once, after those that it imports. They share one scope, so top-level names must differ."""
    joined: dict[str, str] = {}

    def include(name: str) -> None:
        if name not in joined:
            text = _read(name)
            for imported in _IMPORT.findall(text):
                include(imported)
            joined[name] = re.sub(r"^export (?!default)", "", _IMPORT.sub("", text), flags=re.MULTILINE)

    include(entry)
    return "\n".join(joined.values())


def styles() -> str:
    return _read("graph.css") + _read("explorer.css")
