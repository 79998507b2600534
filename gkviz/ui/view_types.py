"""How a tab's view is asked for, and the pictures that it is made of."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from gkviz.draw import Picture
from gkviz.ir import Module


class ViewOptions(NamedTuple):
    mode: str = ""  # "text" for passes, "calls" for inlining, "areas" for the split, "graph" for timing
    against: int | None = None  # the step to compare with, in place of the one before; -1 is the source program
    around: str = ""  # the node that a partial picture is centred on
    toggled: Sequence[str] = ()  # kernels and functions, collapsed or expanded by hand
    beside: str = ""  # for an export of the split: the other plan


class ShownPicture(NamedTuple):
    picture: Picture
    module: Module | None = None  # which has the picture's nodes, unless they stand for areas or functions
    focus: Collection[str] = ()
    title: str = ""
