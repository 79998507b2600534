"""The errors that gkviz raises, and the limits past which it refuses input."""

import inspect
import traceback
import warnings
from collections.abc import Iterable
from pathlib import Path

MAX_TEXT_BYTES = 512 * 2**20
MAX_NODES = 500_000
MAX_NESTING = 200


class Error(Exception):
    """The base of every error that gkviz raises on purpose."""


class InputError(Error):
    """A bad file, argument or array."""


class PlanError(Error):
    """A plan that cannot be applied to its program."""


class VerifyError(Error):
    """A graph that breaks a rule of the IR."""

    def __init__(self, message: str, node: int = 0) -> None:
        super().__init__(message)
        self.node = node


class PlannerWarning(UserWarning):
    """A planner of the user's failed, so some clusters were left whole."""


class LineError(Exception):
    """A fault in a text being read. `load` adds the file's name and raises it as an InputError."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


def described(error: Exception) -> str:
    """An error from the user's own code: its type, its message, and the last of the user's lines that led to it."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_gkviz(frame.filename)]
    place = ""
    if frames:
        place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
    return f"{type(error).__name__}: {error}{place}"


def warn_caller(warning: Warning) -> None:
    """Issue a warning from the user's line that called into gkviz."""
    callers = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(inspect.currentframe())]
    outermost = max(level for level, filename in enumerate(callers, 1) if _is_gkviz(filename))
    warnings.warn(warning, stacklevel=outermost + 1)


def _is_gkviz(filename: str) -> bool:
    return Path(filename).is_relative_to(Path(__file__).parents[1])


def not_one_of(what: str, given: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among the choices: "there is no planner 'x'; choose from ..."."""
    return InputError(f"there is no {what} {given!r}; choose from {', '.join(choices)}")
