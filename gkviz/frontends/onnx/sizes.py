"""Binding the symbolic dimensions of a model's inputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
from onnx import TypeProto

from gkviz.frontends.onnx.model import Model
from gkviz.frontends.onnx.types import read_type, size_name
from gkviz.ir import InputError, TensorType
from gkviz.ir.words import listing


def checked_sizes(inputs: Mapping[str, TypeProto], sizes: Mapping[str, int]) -> dict[str, int]:
    names = list(dict.fromkeys(name for name, _, _ in _symbolic(inputs)))
    if not isinstance(sizes, Mapping):
        raise InputError(f"sizes is a dict from the name of a dimension to its size, not a {type(sizes).__name__}")
    for name, size in sizes.items():
        if name not in names:
            raise InputError(f"there is no symbolic dimension {name!r}; the model has {', '.join(names) or 'none'}")
        if isinstance(size, bool) or not isinstance(size, int | np.integer) or not 0 <= size < 2**63:
            raise InputError(f"the size of {name} is a whole number from 0 up, not {size!r}")
    bound = {name: int(size) for name, size in sizes.items()}
    if missing := [name for name in names if name not in bound]:
        example = dict.fromkeys(names, 1) | bound
        raise InputError(f"give a size for {listing(missing, len(missing))}, as in gkviz.load(path, sizes={example})")
    return bound


def sizes_of(model: Model, types: Mapping[str, TensorType]) -> dict[str, int]:
    """The sizes at which the model's inputs have these types. What the model fixes, its constants may depend on."""
    sizes: dict[str, int] = {}
    for name, owner, axis in _symbolic(model.inputs):
        for size in types[owner].shape[axis : axis + 1]:
            if sizes.setdefault(name, size) != size:
                sharing = dict.fromkeys(other for same, other, _ in _symbolic(model.inputs) if same == name)
                raise InputError(f"{name} cannot be both {sizes[name]} and {size}; {listing(sharing)} share it")
    for name, given in types.items():
        weight = model.weights.get(name)
        declared = read_type(name, model.inputs[name], sizes) if weight is None else TensorType.of(weight)
        if isinstance(declared, TensorType) and declared != given:
            raise InputError(f"the model fixes {name} as a {declared}, so it cannot be a {given}")
    return checked_sizes(model.inputs, sizes)


def _symbolic(inputs: Mapping[str, TypeProto]) -> Iterator[tuple[str, str, int]]:
    """Each symbolic dimension's name, input and axis."""
    for owner, type_ in inputs.items():
        for axis, dim in enumerate(type_.tensor_type.shape.dim):
            if name := size_name(owner, axis, dim):
                yield name, owner, axis
