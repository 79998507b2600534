"""Checking the arrays that a user passes against a program's inputs."""

from __future__ import annotations

import sys
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from gkviz.ir import InputError, TensorType
from gkviz.ir.types import ITEMSIZE, Array, dtype_name
from gkviz.ir.words import listing
from gkviz.program.array_likes import is_plain_data, own_rules_cause
from gkviz.program.program import Program


def is_cupy(array: Array) -> bool:
    return type(array) is not np.ndarray and type(array).__module__.startswith("cupy")


def to_host(array: Array) -> Array:
    return array.get() if is_cupy(array) else array


def checked_arguments(program: Program, inputs: Mapping[str, Any]) -> list[Array]:
    """The arrays in the order of the program's inputs, or an InputError that says what is wrong."""
    # The usual case first: on small tensors this function is much of a run's time.
    try:
        arrays = [inputs[name] for name in program.signature]
        usual = len(inputs) == len(arrays)
        for array, (shape, dtype) in zip(arrays, program.signature.values(), strict=True):
            usual = usual and type(array) is np.ndarray and array.dtype is dtype and array.shape == shape
        # Arrays that each own their memory cannot overlap.
        if usual and (
            not program.written or (len({id(a) for a in arrays if a.base is None and a.flags.writeable}) == len(arrays))
        ):
            return arrays
    except (KeyError, TypeError, IndexError):
        pass
    return _checked_in_full(program, inputs)


def _checked_in_full(program: Program, inputs: Mapping[str, Any]) -> list[Array]:
    types = program.inputs
    if not isinstance(inputs, Mapping):
        raise InputError(
            f"inputs are given as a dict with the keys {', '.join(types)}, not as a {type(inputs).__name__}"
        )
    inputs = {**program.defaults, **inputs}
    if inputs.keys() != types.keys():
        elided = {x.name for x in program.module.params(program.module.entry) if x.attrs.get("elided")}
        notes = dict.fromkeys(elided, ": it is a constant whose elements the dump left out")
        missing = [
            f"{name} ({type_}) is missing{notes.get(name, '')}" for name, type_ in types.items() if name not in inputs
        ]
        extra = [f"{name!r} is not an input" for name in inputs if name not in types]
        wanted = listing((name for name in types if name not in program.defaults), 20)
        raise InputError(f"{'; '.join((missing + extra)[:20])}. The inputs of {program.name} are: {wanted}")
    arrays = {name: checked_array(name, inputs[name], type_) for name, type_ in types.items()}
    for name in program.written:
        _require_writable(name, inputs[name])
    if program.written:
        _require_apart(program.written, arrays)
    return list(arrays.values())


def checked_array(name: str, value: Any, type_: TensorType) -> Array:
    if type_.dtype not in ITEMSIZE:
        raise InputError(f"cannot run a program whose input {name} has the dtype {type_.dtype}")
    if not (is_cupy(value) or is_plain_data(value)):
        raise InputError(own_rules_cause(f"the input {name}", value))
    if not isinstance(value, np.ndarray) and not is_cupy(value):
        # A Python number has no dtype of its own, so it takes the input's, if that holds it.
        fits = type(value) in (bool, int, float) and np.result_type(value, type_.dtype) == type_.dtype
        try:
            value = np.asarray(value, type_.dtype if fits else None)
        except (ValueError, OverflowError) as error:
            raise InputError(f"the input {name} should be a {type_}: {error}") from None
    if not type_.admits(value.shape) or dtype_name(value.dtype) != type_.dtype:
        raise InputError(f"the input {name} should be a {type_}, and is a {TensorType.of(value)}")
    return value if value.dtype.isnative else value.astype(type_.dtype)


def _require_writable(name: str, given: Any) -> None:
    if not (is_cupy(given) or (isinstance(given, np.ndarray) and given.flags.writeable and given.dtype.isnative)):
        raise InputError(f"the program writes into {name}, so it must be a writable array in native byte order")


def _require_apart(written: Collection[str], arrays: Mapping[str, Array]) -> None:
    """No written array may share memory with another. Sorting by address spares a test of every pair."""
    spans = sorted((is_cupy(array), *_byte_bounds(array), name) for name, array in arrays.items())
    for position, (on_gpu, _, end, name) in enumerate(spans):
        for later in range(position + 1, len(spans)):
            other_on_gpu, start, _, other = spans[later]
            if other_on_gpu != on_gpu or start >= end:
                break
            target, neighbour = (name, other) if name in written else (other, name)
            if target in written and np.shares_memory(arrays[name], arrays[other]):
                raise InputError(f"the program writes into {target}, so it must not share memory with {neighbour}")


def _byte_bounds(array: Array) -> tuple[int, int]:
    bounds = sys.modules["cupy"].byte_bounds if is_cupy(array) else np.lib.array_utils.byte_bounds
    start, end = bounds(array)
    return start, end
