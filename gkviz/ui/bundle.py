"""The front end's code and styles. `make bundle` builds the scripts from the modules in widgets/."""

from __future__ import annotations

from typing import Literal

from gkviz import resources

STYLE_SHEETS = ("graph.css", "explorer.css")


def script(entry_point: Literal["widget.js", "page.js"]) -> str:
    """Return the widget's or an exported page's code, as one module with no imports."""
    return (resources.folder("widgets") / "bundles" / entry_point).read_text(encoding="utf-8")


def styles() -> str:
    folder = resources.folder("widgets")
    return "".join((folder / name).read_text(encoding="utf-8") for name in STYLE_SHEETS)
