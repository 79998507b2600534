"""The program being traced, and the user's line that is being traced now."""

from __future__ import annotations

import inspect
import linecache
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from gkviz.ir import UNKNOWN, Editor, InputError, Node, Source, Type
from gkviz.ops import OPS
from gkviz.ops.meaning import specialise

UNNAMED = "?"  # nodes are named when the trace ends, so that discarded ones leave no gaps


class Recorder:
    def __init__(self) -> None:
        self.editor = Editor()
        self.graphs: list[int] = []  # the functions being traced, outermost first
        self.functions: dict[Any, Node] = {}  # by fingerprint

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


def user_line() -> Source | None:
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("gkviz.", "numpy.", "scipy.", "contextlib")):
        frame = frame.f_back
    if frame is None:
        return None
    file = frame.f_code.co_filename
    return Source(file, frame.f_lineno, linecache.getline(file, frame.f_lineno).strip())


def refusal(cause: str) -> InputError:
    source = user_line()
    return InputError(f"{source.file}, line {source.line}: {cause}\n    {source.text}".rstrip() if source else cause)
