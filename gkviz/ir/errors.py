"""The errors that gkviz raises, and the limits past which it refuses input."""

from collections.abc import Iterable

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


class LineError(Exception):
    """A fault in a text being read. `load` adds the file's name and raises it as an InputError."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


def not_one_of(what: str, given: object, choices: Iterable[str]) -> InputError:
    return InputError(f"there is no {what} {given!r}; choose from {', '.join(choices)}")
