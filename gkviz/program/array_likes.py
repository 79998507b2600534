"""Telling plain arrays from those whose arithmetic differs from NumPy's, such as masked arrays and pandas Series."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

# What a subclass of ndarray may override without changing any result.
_HARMLESS_OVERRIDES = {
    *("__new__", "__array_finalize__", "__array_priority__", "__doc__"),
    *("__repr__", "__str__", "__reduce__", "__reduce_ex__", "__setstate__", "__copy__", "__deepcopy__"),
}


def has_own_rules(value: Any) -> bool:
    """Whether `value` is an array that computes otherwise than `np.asarray(value)` would."""
    cls: type = type(value)
    return _class_has_own_rules(cls)


def is_plain_data(value: Any) -> bool:
    """Whether `value` can be a program's input. CuPy's, PyTorch's and JAX's arrays hold nothing but their elements."""
    if isinstance(value, list | tuple):
        return all(is_plain_data(item) for item in value if type(item) not in (bool, int, float))
    return not has_own_rules(value) or (hasattr(type(value), "__dlpack__") and not isinstance(value, np.ndarray))


def own_rules_cause(subject: str, value: Any) -> str:
    """The message that refuses such an array, which it calls `subject`."""
    name = type(value).__name__
    what = f"a {name} of arrays" if isinstance(value, list | tuple) else f"a {name}, an array"
    convert = ".filled(value) or np.asarray" if isinstance(value, np.ma.MaskedArray) else "np.asarray"
    return (
        f"{subject} is {what} with rules that a plain array lacks; if those are not needed, convert it with {convert}"
    )


@functools.lru_cache(maxsize=256)
def _class_has_own_rules(cls: type) -> bool:
    if issubclass(cls, np.ndarray):
        subclasses = (base for base in cls.__mro__ if base not in np.memmap.__mro__)
        overridden = {name for base in subclasses for name in vars(base) if name in vars(np.ndarray)}
        return bool(overridden - _HARMLESS_OVERRIDES)
    if issubclass(cls, np.generic):
        return False
    takes_over_numpy = hasattr(cls, "__array_ufunc__") or hasattr(cls, "__array_function__")
    is_array = hasattr(cls, "__array__") or hasattr(cls, "shape")
    return takes_over_numpy or (is_array and hasattr(cls, "__add__"))
