"""Python's operators on tensors, where they are more than a call of a ufunc.

Between Python's own numbers, such as a loop's counter, they follow Python. An int is held in 64 bits, so each result
that may not fit is checked when the program runs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gkviz.frontends.tracing.powers import power_operator
from gkviz.frontends.tracing.recorder import Recorder, refusal
from gkviz.frontends.tracing.tensor import Tensor, lift, written
from gkviz.ir import Node

COMPARISONS = ("lt", "le", "eq", "ne", "gt", "ge")
UNARY = ("neg", "pos", "abs", "invert")
BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor")

# The operators that can overflow or raise on ints, as ScalarCheck names them.
_CHECKED = {
    "neg": "-({})",
    "abs": "abs({})",
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": "{} * {}",
    "truediv": "{} / {}",
    "floordiv": "{} // {}",
    "mod": "{} % {}",
    "pow": "({}) ** {}",
    "lshift": "{} << {}",
    "rshift": "{} >> {}",
}
_SAFE_BY_A_POSITIVE_CONSTANT = ("truediv", "floordiv", "mod", "rshift")

# A counter within these limits needs 2**46 turns to overflow, which would take years.
_MAX_COUNTER_START = 2**62
_MAX_COUNTER_STEP = 2**16


def _on_arrays(name: str, operands: Sequence[Any]) -> Any:
    """What NumPy's operator gives, on operands of which at least one is a tensor."""
    if name == "pow":
        return power_operator(*operands)
    if isinstance(operands[0], Tensor):
        return getattr(np.lib.mixins.NDArrayOperatorsMixin, f"__{name}__")(*operands)
    return getattr(np.lib.mixins.NDArrayOperatorsMixin, f"__r{name}__")(*reversed(operands))


def _apply(name: str, operands: Sequence[Any]) -> Any:
    if all(map(_is_python, operands)):
        return _on_python_numbers(name, [_plain(x) for x in operands]).mark_python()
    if name == "mul" and any(map(_is_python, operands)) and any(isinstance(x, list | tuple) for x in operands):
        raise refusal("a list cannot be repeated a traced number of times; make it an array to multiply its items")
    result = _on_arrays(name, operands)
    if all(map(_may_be_python, operands)):  # it promotes as a NumPy scalar, but may not wrap around as one
        return _checked(name, result, operands).mark_python(surely=False)
    return result


def _is_python(x: Any) -> bool:
    return x.is_python if isinstance(x, Tensor) else isinstance(x, int | float) and not isinstance(x, np.generic)


def _may_be_python(x: Any) -> bool:
    return x.may_be_python if isinstance(x, Tensor) else _is_python(x)


def _plain(number: Any) -> Any:
    """NumPy takes a subclass of int, such as an IntEnum, for an int64."""
    if isinstance(number, Tensor | bool):
        return number
    return int(number) if isinstance(number, int) else float(number)


def _on_python_numbers(name: str, operands: Sequence[Any]) -> Tensor:
    """To `isinstance`, a traced Python number is a bool, an int or a float too."""
    if not (name in ("and", "or", "xor") and all(isinstance(x, bool) for x in operands)):
        operands = [_as_int(x) if isinstance(x, bool) else x for x in operands]
    if name == "pow" and all(isinstance(x, int) for x in operands):
        base, exponent = operands
        if isinstance(exponent, Tensor):
            raise refusal(
                "a power of Python ints is an int or a float, by the exponent's sign; write 2.0**i, or 1 << i"
            )
        operands = [base, float(exponent) if exponent < 0 else exponent]
    return _checked(name, _on_arrays(name, operands), operands)


def _as_int(truth: Any) -> Any:
    return truth.astype("int64").mark_python() if isinstance(truth, Tensor) else int(truth)


def _checked(name: str, result: Tensor, operands: Sequence[Any]) -> Tensor:
    last = operands[-1]
    is_safe = name in _SAFE_BY_A_POSITIVE_CONSTANT and not isinstance(last, Tensor) and last > 0
    if name not in _CHECKED or is_safe or result.dtype == bool:
        return result
    tensors = [lift(x) for x in operands]
    return result if any(x.dtype.kind == "f" for x in tensors) else result.checked_as(_CHECKED[name], *tensors)


def drop_counter_check(recorder: Recorder, start: Tensor, before: Tensor, after: Tensor) -> None:
    """Leave a loop's `i + 1` unchecked, given the variable at the start, before a turn and after it."""
    editor, check = recorder.editor, after.node
    if check.op != "ScalarCheck" or not _is_within(start.node, _MAX_COUNTER_START):
        return
    result, expression, _, *operands = editor.operands(check)
    if expression.value == _CHECKED["add"] and operands[1].id == before.node.id:
        operands.reverse()
    is_step = expression.value in (_CHECKED["add"], _CHECKED["sub"]) and operands[0].id == before.node.id
    if is_step and _is_within(operands[1], _MAX_COUNTER_STEP):
        editor.replace({check.id: result.id})


def _is_within(node: Node, limit: int) -> bool:
    return isinstance(node.value, np.ndarray) and abs(node.value.item()) <= limit


def _forward(name: str) -> Callable[..., Any]:
    def method(self: Tensor, *others: Any) -> Any:
        if len(others) > 1:
            raise refusal("pow with a modulus cannot be traced; use ** and %")
        return _apply(name, [self, *others])

    return method


def _reflected(name: str) -> Callable[..., Any]:
    return lambda self, other: _apply(name, [other, self])


def _in_place(name: str) -> Callable[..., Any]:
    def method(self: Tensor, other: Any) -> Any:
        return written(_apply(name, [self, other]), self)

    return method


for _name in (*COMPARISONS, *UNARY, *BINARY):
    setattr(Tensor, f"__{_name}__", _forward(_name))
for _name in BINARY:
    setattr(Tensor, f"__r{_name}__", _reflected(_name))
    setattr(Tensor, f"__i{_name}__", _in_place(_name))
