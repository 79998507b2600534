"""Values inside tuples, lists and dicts, which a trace takes apart and puts together again. None holds no value."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Iterator
from typing import Any


def branches(tree: Any) -> list[tuple[Any, Any]] | None:
    """Each item with its key, or None for a leaf."""
    if tree is None or isinstance(tree, tuple | list):
        return list(zip(getattr(tree, "_fields", range(len(tree or ()))), tree or (), strict=True))
    return list(tree.items()) if isinstance(tree, dict) else None


def rebuilt(tree: Any, items: list[Any]) -> Any:
    """A container like `tree`, with other items."""
    if isinstance(tree, dict):
        new = copy.copy(tree)
        new.update(zip(tree, items, strict=True))
        return new
    if isinstance(tree, tuple) and all(map(operator.is_, tree, items)):
        return tree  # which may be of a class with a constructor of its own
    return None if tree is None else getattr(tree, "_make", type(tree))(items)


def mapped(function: Callable[[str, Any], Any], tree: Any, name: str = "") -> Any:
    """`function` gets each leaf, and its name: `name`, and then the keys that lead to it."""
    if (items := branches(tree)) is None:
        return function(name, tree)
    return rebuilt(tree, [mapped(function, item, f"{name}_{key}") for key, item in items])


def leaves(tree: Any) -> Iterator[Any]:
    if (items := branches(tree)) is None:
        yield tree
    for _, item in items or ():
        yield from leaves(item)


def outline(tree: Any, describe: Callable[[Any], str]) -> str:
    """The same text for any two trees that can stand for each other."""
    if (items := branches(tree)) is None:
        return describe(tree)
    if isinstance(tree, dict):
        parts = [f"{key}: {outline(item, describe)}" for key, item in items]
    else:
        parts = [outline(item, describe) for _, item in items]
    return "None" if tree is None else f"({', '.join(parts)})"
