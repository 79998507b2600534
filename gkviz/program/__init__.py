"""The Program that users hold, what it means, and the checks on it."""

from gkviz.program.program import Program
from gkviz.program.typecheck import verify

__all__ = ["Program", "verify"]
