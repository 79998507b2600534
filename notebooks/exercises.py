"""How the lessons' exercises check themselves."""

from collections.abc import Callable
from typing import Any


def check(answer: Any, is_right: Callable[[Any], object], hint: str) -> None:
    """Say whether an answer is right. It never raises, so that Run All reaches the end of a lesson."""
    if answer is ...:
        print(f"Not answered yet. Hint: {hint}")
        return
    try:
        print("✓ Right." if is_right(answer) else f"✗ Not yet. Hint: {hint}")
    except Exception as error:  # the answer may be anything
        print(f"✗ Not yet: that answer gave {type(error).__name__}: {error}. Hint: {hint}")
