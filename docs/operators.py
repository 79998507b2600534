"""Writes operators.md from the op table. Run as `python docs/operators.py`."""

import textwrap
from pathlib import Path

from gkviz.ops import OPS
from gkviz.ops.host import HOST

PAGE = Path(__file__).with_suffix(".md")

INTRODUCTION = """\
# Operators

The op table has {count} operators. `python docs/operators.py` writes this page from it. An operator's settings follow
it in brackets, and its other spellings after a slash; a dump may also put `PrimFunc_` before any name.
[ONNX operators](onnx.md) are read as these. An operator that is not here is drawn and planned around, and only running
it is an error."""

PATTERNS = {
    "elementwise": ("Elementwise", "Fusible. Each element comes from the same element of the broadcast operands."),
    "reduce": ("Reductions", "Fusible."),
    "view": ("Views", "Fusible. Inside a kernel they are index arithmetic."),
    "join": ("Joins", "Fusible. They lay their operands out in a larger tensor."),
    "gather": ("Gathers", "Fusible. They take elements at the places that an operand gives."),
    "count": ("Counts", "Fusible. Each element is made from its own position."),
    "expanded": ("Expanded", "The expand pass replaces each by other operators, which are then planned as usual."),
    "library": ("Library calls", "Run by NumPy or CuPy, and never fused."),
}


def entry(op):
    settings = f"({', '.join(op.settings)})" if op.settings else ""
    return "/".join([f"`{op.name}{settings}`", *(f"`{alias}`" for alias in op.aliases)])


def section(title, meaning, entries):
    listed = textwrap.fill(", ".join(entries), 120, break_long_words=False)
    return f"## {title} ({len(entries)})\n\n{meaning}\n\n{listed}"


def page():
    entries = {pattern: [] for pattern in PATTERNS}
    for name in sorted(OPS, key=str.lower):
        entries[OPS[name].pattern].append(entry(OPS[name]))
    sections = [section(*PATTERNS[pattern], listed) for pattern, listed in entries.items()]
    host = section("Host primitives", "Outside the table: no kernel holds them.", [f"`{name}`" for name in HOST])
    return "\n\n".join([INTRODUCTION.format(count=len(OPS)), *sections, host]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
