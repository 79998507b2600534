"""Primitives that the host runs: tuples, function values, monads and printing. No kernel holds them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from gkviz.ops.table import require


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


HOST: dict[str, Callable[..., Any]] = {
    "MakeTuple": lambda *items: items,
    "TupleGetItem": _item,
    "Switch": lambda condition, yes, no: yes if _scalar(condition) else no,
    "switch_layer": lambda index, functions: _item(functions, index),
    "Partial": _partial,
    "Depend": lambda value: value,  # what it waits for is held as ordering edges
    "UpdateState": lambda: None,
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
