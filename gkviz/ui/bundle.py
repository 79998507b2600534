"""The front end's code and styles. `make bundle` builds the script from the modules in widgets/."""

from __future__ import annotations

from gkviz import resources

STYLE_SHEETS = ("graph.css", "explorer.css")


def script() -> str:
    """Return the code of the widget and of an exported page, as one module with no imports."""
    return (resources.folder("widgets") / "bundles" / "widget.js").read_text(encoding="utf-8")


def styles() -> str:
    folder = resources.folder("widgets")
    return "".join((folder / name).read_text(encoding="utf-8") for name in STYLE_SHEETS)
