"""The Compilation that users hold."""

from gkviz.compilation.compilation import Compilation, compile
from gkviz.compilation.split_json import split_with_json

__all__ = ["Compilation", "compile", "split_with_json"]
