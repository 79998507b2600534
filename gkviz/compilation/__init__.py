"""The Compilation that users hold."""

from gkviz.compilation.compilation import Compilation, compile

__all__ = ["Compilation", "compile"]
