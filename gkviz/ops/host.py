"""Primitives that the host runs: tuples, function values, monads, checks and printing. No kernel holds them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from gkviz.ops.table import Unsupported, require


class Closure(NamedTuple):
    """A function at run time: its graph, the values that it captured, and the arguments bound so far."""

    graph: int
    captured: Mapping[int, Any]
    bound: tuple[Any, ...] = ()


_MUTED = ContextVar("muted", default=False)


@contextmanager
def muted() -> Iterator[None]:
    """For the runs that gkviz makes of its own accord, to check and to time. Other threads print on."""
    token = _MUTED.set(True)
    try:
        yield
    finally:
        _MUTED.reset(token)


def _item(values: tuple[Any, ...], index: Any) -> Any:
    require(type(values) is tuple, "its first operand is not a tuple")
    position = _scalar(index)
    require(
        position in range(-len(values), len(values)), f"the index {position} is out of range for {len(values)} items"
    )
    return values[position]


def _scalar(value: Any) -> Any:
    require(getattr(value, "size", 0) == 1, "its condition or index is not a single number")
    return value.item()


def _partial(function: Closure, *arguments: Any) -> Closure:
    require(isinstance(function, Closure), "its first operand is not a function")
    return function._replace(bound=function.bound + arguments)


_INT_BITS = 64


def _bounded_shift(value: int, count: int) -> int:
    """A longer shift overflows all the same, and Python would spend its memory on it."""
    return value << min(count, _INT_BITS)


def _bounded_power(base: int, exponent: int) -> Any:
    """Likewise. The exponent keeps its parity, for a base of -1."""
    return base ** min(exponent, _INT_BITS + exponent % 2)


# What ScalarCheck can check, by how Python writes it.
_PYTHON_EXPRESSIONS: dict[str, Callable[..., Any]] = {
    "{}": lambda value: value,
    "-({})": operator.neg,
    "abs({})": operator.abs,
    "{} + {}": operator.add,
    "{} - {}": operator.sub,
    "{} * {}": operator.mul,
    "{} / {}": operator.truediv,
    "{} // {}": operator.floordiv,
    "{} % {}": operator.mod,
    "({}) ** {}": _bounded_power,
    "{} << {}": _bounded_shift,
    "{} >> {}": operator.rshift,
}


def _scalar_check(result: Any, expression: str, where: str, *operands: Any) -> Any:
    """`result`, which ops computed from `operands`, if it is what `expression` gives on Python's unbounded ints."""
    require(expression in _PYTHON_EXPRESSIONS, f"it cannot check {expression}")
    numbers = [_scalar(operand) for operand in operands]
    try:
        exact = _PYTHON_EXPRESSIONS[expression](*numbers)
    except (ArithmeticError, ValueError) as error:
        raise Unsupported(f"{where}: Python refuses {expression.format(*numbers)}: {error}") from None
    if isinstance(exact, int) and exact != _scalar(result):
        raise Unsupported(
            f"{where}: the Python int {expression.format(*numbers)} does not fit in {result.dtype};"
            " compute with floats, or with NumPy's integers if it should wrap around"
        )
    return result


HOST: dict[str, Callable[..., Any]] = {
    "MakeTuple": lambda *items: items,
    "TupleGetItem": _item,
    "Switch": lambda condition, yes, no: yes if _scalar(condition) else no,
    "switch_layer": lambda index, functions: _item(functions, index),
    "Partial": _partial,
    "Depend": lambda value: value,  # what it waits for is held as ordering edges
    "UpdateState": lambda: None,
    "ScalarCheck": _scalar_check,
    "Print": lambda *values: None if _MUTED.get() else print(*values, sep="\n"),
}

ALIASES = {
    "make_tuple": "MakeTuple",
    "RealMakeTuple": "MakeTuple",
    "make_list": "MakeTuple",
    "MakeList": "MakeTuple",
    "tuple_getitem": "TupleGetItem",
    "RealTupleGetItem": "TupleGetItem",
    "list_getitem": "TupleGetItem",
    "ListGetItem": "TupleGetItem",
    "switch": "Switch",
    "partial": "Partial",
    "depend": "Depend",
    **dict.fromkeys(["identity", "ListToTuple", "TupleToList"], "Depend"),  # with nothing to wait for
}
