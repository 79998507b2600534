"""Binding the symbolic dimensions of a model's inputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from onnx import TypeProto

from gkviz.frontends.onnx.model import Model
from gkviz.frontends.onnx.types import read_type, size_name
from gkviz.ir import InputError, TensorType
from gkviz.ir.words import listing

MAX_SIZE = 2**63 - 1  # ONNX keeps sizes as int64


class _Dimension(NamedTuple):
    """A symbolic dimension where it occurs. Several inputs may have one of the same name."""

    name: str
    input: str
    axis: int


def checked_sizes(inputs: Mapping[str, TypeProto], sizes: Mapping[str, int]) -> dict[str, int]:
    """The user's `sizes`, once it is sure that they give a whole number to each symbolic dimension and to no other."""
    names = list(dict.fromkeys(dimension.name for dimension in _symbolic_dimensions(inputs)))
    if not isinstance(sizes, Mapping):
        raise InputError(f"sizes is a dict from the name of a dimension to its size, not a {type(sizes).__name__}")
    for name, size in sizes.items():
        if name not in names:
            raise InputError(f"there is no symbolic dimension {name!r}; the model has {', '.join(names) or 'none'}")
        is_integer = isinstance(size, int | np.integer) and not isinstance(size, bool)
        if not (is_integer and 0 <= size <= MAX_SIZE):
            raise InputError(f"the size of {name} is a whole number from 0 up, not {size!r}")
    bound = {name: int(size) for name, size in sizes.items()}
    missing = [name for name in names if name not in bound]
    if missing:
        example = dict.fromkeys(names, 1) | bound
        raise InputError(f"give a size for {listing(missing, len(missing))}, as in gkviz.load(path, sizes={example})")
    return bound


def sizes_of(model: Model, types: Mapping[str, TensorType]) -> dict[str, int]:
    """The sizes at which the model's inputs and weights have these types.

    It raises an InputError if they change a size that the model fixes, since its constants may depend on that.
    """
    dimensions = list(_symbolic_dimensions(model.inputs))
    sizes: dict[str, int] = {}
    for name, owner, axis in dimensions:
        shape = types[owner].shape
        if axis >= len(shape):
            continue  # the wrong rank is reported below
        if sizes.setdefault(name, shape[axis]) != shape[axis]:
            sharing = dict.fromkeys(other.input for other in dimensions if other.name == name)
            raise InputError(f"{name} cannot be both {sizes[name]} and {shape[axis]}; {listing(sharing)} share it")
    for name, given in types.items():
        weight = model.weights.get(name)
        declared = read_type(name, model.inputs[name], sizes) if weight is None else TensorType.of(weight)
        if isinstance(declared, TensorType) and declared != given:
            raise InputError(f"the model fixes {name} as a {declared}, so it cannot be a {given}")
    return checked_sizes(model.inputs, sizes)


def _symbolic_dimensions(inputs: Mapping[str, TypeProto]) -> Iterator[_Dimension]:
    for owner, type_ in inputs.items():
        for axis, dim in enumerate(type_.tensor_type.shape.dim):
            name = size_name(owner, axis, dim)
            if name is not None:
                yield _Dimension(name, owner, axis)
