"""The program being traced, and the user's line that is being traced now."""

from __future__ import annotations

import inspect
import linecache
import traceback
from collections.abc import Sequence
from contextvars import ContextVar
from types import FrameType
from typing import Any

from gkviz.ir import UNKNOWN, Editor, InputError, Node, Source, Type
from gkviz.ops import OPS
from gkviz.ops.meaning import specialise

UNNAMED = "?"  # nodes are named when the trace ends, so that discarded ones leave no gaps

_LIBRARIES = ("gkviz.", "numpy.", "scipy.", "pandas.", "contextlib")  # whose frames are not the user's
_MODULES_WITH_OWN_RULES = {
    "numpy.ma.": "a masked array",
    "numpy.matrixlib.": "an np.matrix",
    "pandas.": "a pandas Series or DataFrame",
    "scipy.sparse.": "a sparse array",
}


class Recorder:
    def __init__(self) -> None:
        self.editor = Editor()
        self.graphs: list[int] = []  # the functions being traced, outermost first
        self.functions: dict[Any, Node] = {}  # by fingerprint
        self.last_assign: dict[int, int] = {}  # for an input, the id of the latest write into it
        self.last_conversion: tuple[Source | None, str] | None = None  # where one was refused, and the message

    def op(self, name: str, operands: Sequence[Node], **attrs: Any) -> Node:
        node = self.host(name, operands, UNKNOWN)
        try:
            exact = specialise(
                node._replace(name=name, attrs={**OPS[name].settings, **attrs}), [x.type for x in operands]
            )
        except InputError as error:
            raise refusal(str(error)) from None
        return self.editor.update(node.id, attrs=exact.attrs, type=exact.type)

    def host(self, name: str, operands: Sequence[Node], type_: Type) -> Node:
        return self.editor.apply(self.graphs[-1], name, self._ids(operands), type_, name=UNNAMED, source=user_line())

    def call(self, operands: Sequence[Node], type_: Type) -> Node:
        return self.editor.call(self.graphs[-1], self._ids(operands), type_, name=UNNAMED, source=user_line())

    def _ids(self, operands: Sequence[Node]) -> list[int]:
        if any(operand.graph and operand.graph not in self.graphs for operand in operands):
            raise refusal("this tensor was made inside a function that has ended; return it from that function")
        return [operand.id for operand in operands]


active: ContextVar[Recorder | None] = ContextVar("recorder", default=None)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def user_line() -> Source | None:
    frame = inspect.currentframe()
    while frame and _module(frame).startswith(_LIBRARIES):
        frame = frame.f_back
    if frame is None:
        return None
    file = frame.f_code.co_filename
    return Source(file, frame.f_lineno, linecache.getline(file, frame.f_lineno).strip())


def refusal(cause: str) -> InputError:
    source = user_line()
    return InputError(f"{source.file}, line {source.line}: {cause}\n    {source.text}".rstrip() if source else cause)


def conversion_refusal(cause: str) -> InputError:
    """For a request that a tensor cannot meet, and that may come from a library which would obscure the error.

    Where a masked array or the like made the request, the error names that as the cause.
    """
    frame = inspect.currentframe()
    while frame and _module(frame).startswith(_LIBRARIES):
        for prefix, array in _MODULES_WITH_OWN_RULES.items():
            if _module(frame).startswith(prefix):
                cause = f"{array} has rules that a plain array lacks, and cannot be traced; use plain arrays"
        frame = frame.f_back
    error = refusal(cause)
    if recorder := active.get():
        recorder.last_conversion = (user_line(), str(error))
    return error


def obscured_refusal(recorder: Recorder, error: Exception) -> InputError | None:
    """The refusal that NumPy or Python replaced by `error`, as with "setting an array element with a sequence"."""
    if recorder.last_conversion is None:
        return None
    source, message = recorder.last_conversion
    lines = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not _module(frame).startswith(_LIBRARIES)
    ]
    return InputError(message) if source and lines and lines[-1] == (source.file, source.line) else None
