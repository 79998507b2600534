"""Why something was decided, as data that can be rendered in words."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ParamSpec

Fields = ParamSpec("Fields")


@dataclass(frozen=True, slots=True)
class Explanation:
    """A kind of statement, and the values that fill it in. `str` renders it. A field may be an Explanation itself."""

    template: Callable[..., Explanation]  # the function that `wording` made
    fields: Mapping[str, Any]

    @property
    def kind(self) -> str:
        return self.template.__name__

    def __str__(self) -> str:
        text: str = inspect.unwrap(self.template)(**self.fields)
        return text

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self.fields.items())
        return f"{self.kind}({fields})"

    def __hash__(self) -> int:
        return hash((self.template, *self.fields.values()))


def wording(render: Callable[Fields, str]) -> Callable[Fields, Explanation]:
    """Declare a kind of explanation: the function's name is the kind, and its keyword-only parameters are the fields.

        @wording
        def undone(*, op: str) -> str:
            return f"{op} undoes its operand."

    `undone(op="Neg_2")` is then an Explanation, and the body runs only when that is rendered.
    """

    @functools.wraps(render)
    def template(*_: Fields.args, **fields: Fields.kwargs) -> Explanation:
        return Explanation(template, fields)

    return template


@wording
def free_text(*, text: str) -> str:
    """For words that come with no fields, such as those of a user's own pass or planner."""
    return text
