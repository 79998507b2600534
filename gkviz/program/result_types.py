"""The type that an op of a file has on operands of other sizes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from gkviz.ir import UNKNOWN, Attrs, InputError, Module, Node, TensorType, TupleType, Type
from gkviz.ir.types import Shape, tensors_in
from gkviz.ops import OPS
from gkviz.ops.meaning import specialise


class TypeRule:
    """One op's type rule, with the file's choices applied: its dtype, and more or fewer axes of size 1."""

    def __init__(self, module: Module, node: Node) -> None:
        self.node = node
        self.operands = [operand.type for operand in module.operands(node)]
        # False for an unknown op, dtype or layout. Such an op cannot run, at any size.
        self.is_known = node.op in OPS and all(isinstance(type_, TensorType) for type_ in self.operands)
        self._natural = node.type  # what the rule gives at the file's sizes
        if self.is_known and are_static(self.operands):
            try:
                specialise(node, self.operands)
                self._natural = specialise(node._replace(type=UNKNOWN), self.operands).type
            except InputError:
                self.is_known = False

    def __call__(self, operands: Sequence[Type], attrs: Attrs) -> Type:
        """The result's type, or an InputError if the operands and the settings do not fit together."""
        # A declared type would overrule the settings.
        made = specialise(self.node._replace(attrs=attrs, type=UNKNOWN), operands).type
        declared, natural, new = (list(tensors_in(type_)) for type_ in (self.node.type, self._natural, made))
        if not declared:
            return made
        if len(new) != len(declared):
            raise InputError(f"{self.node.label} would have {len(new)} results, and the file has {len(declared)}")
        shapes = map(self._as_declared, declared, natural, new)
        return reshaped(self.node.type, shapes)

    def _as_declared(self, declared: TensorType, natural: TensorType, new: TensorType) -> Shape:
        if declared.admits(natural.shape):
            return new.shape
        sizes = [now for size, now in zip(natural.shape, new.shape, strict=False) if size != 1]
        if math.prod(sizes) != new.size:
            raise InputError(f"the file reads the {natural} of {self.node.label} as a {declared}, and it is now {new}")
        remaining = iter(sizes)
        return tuple(1 if size == 1 else next(remaining, size) for size in declared.shape)


def are_static(types: Sequence[Type]) -> bool:
    return all(isinstance(type_, TensorType) and type_.static for type_ in types)


def reshaped(type_: Type, shapes: Iterator[Shape]) -> Type:
    """`type_`, with the next of `shapes` for each tensor in it."""
    if isinstance(type_, TupleType):
        return TupleType(tuple(reshaped(item, shapes) for item in type_.items))
    if isinstance(type_, TensorType):
        return TensorType(next(shapes), type_.dtype, type_.layout)
    return type_
