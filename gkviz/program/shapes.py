"""The types that a program's inputs take when some of them are given new shapes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from numbers import Integral
from typing import Any

from gkviz.ir import InputError, TensorType
from gkviz.ir.errors import not_one_of


def given_types(old: Mapping[str, TensorType], shapes: Mapping[str, Any]) -> dict[str, TensorType]:
    return {name: _type(name, shape, old) for name, shape in shapes.items()}


def following(old: Mapping[str, TensorType], given: Mapping[str, TensorType]) -> dict[str, TensorType]:
    """The other inputs, with each size changed as it was in those given."""
    became: dict[int, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
    for name in given.keys() & old.keys():  # axes are counted from the end, as broadcasting aligns them
        for axis, (size, now) in enumerate(zip(old[name].shape[::-1], given[name].shape[::-1], strict=True)):
            became[size][axis].add(now)

    def new_size(name: str, axis: int, size: int) -> int:
        choices = became[size].get(axis) or (set().union(*became[size].values()) if size != 1 else None) or {size}
        if len(choices) > 1:
            raise InputError(f"the size {size} of {name} could become any of {sorted(choices)}; give its shape too")
        return next(iter(choices))

    return {
        name: TensorType([new_size(name, *pair) for pair in enumerate(t.shape[::-1])][::-1], t.dtype, t.layout)
        for name, t in old.items()
        if name not in given
    }


def twins(old: Mapping[str, TensorType], given: Mapping[str, TensorType]) -> dict[str, TensorType]:
    """The inputs that had the shape of one which shrinks to a size of 1, and would broadcast it if they stayed."""
    shrunk = {old[name].shape: new.shape for name, new in given.items() if name in old and 1 in new.shape}
    return {name: TensorType(shrunk[t.shape], t.dtype, t.layout) for name, t in old.items() if t.shape in shrunk}


def _type(name: str, shape: Any, old: Mapping[str, TensorType]) -> TensorType:
    if name not in old:
        raise not_one_of("input", name, old)
    sizes: Any = shape.shape if isinstance(shape, TensorType) else [shape] if isinstance(shape, Integral) else shape
    new = TensorType(sizes, old[name].dtype, old[name].layout)
    if isinstance(shape, TensorType) and shape.dtype != new.dtype:
        raise InputError(f"with_shapes changes sizes only, and {name} is a {old[name]}, not a {shape}")
    if not new.static or len(new.shape) != len(old[name].shape):
        raise InputError(
            f"the input {name} is a {old[name]}, so it needs {len(old[name].shape)} sizes from 0 up, not {shape}"
        )
    return new
