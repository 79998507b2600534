"""The explorer: a widget, and the data that each of its tabs shows."""

from gkviz.ui.explorer import Explorer

__all__ = ["Explorer"]
