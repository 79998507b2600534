"""Ops that are defined as formulas over other ops. The formula is their type rule and their meaning too."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np

from gkviz.ir import UNKNOWN, Attrs, TensorType, TupleType
from gkviz.ir.types import HALVES, Array, tensors_in, widened
from gkviz.ops.table import OPS, Backend, Op, Types

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Term:
    """A tensor in a formula: an op on other terms, a constant, or the operand at `position`."""

    type: TensorType
    op: str = ""
    inputs: tuple[Term, ...] = ()
    attrs: Attrs = field(default_factory=dict)
    constant: Array = None
    position: int | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.type.shape

    def like(self, other: Operand) -> Term:
        if isinstance(other, Term):
            return other
        return Term(TensorType((), self.type.dtype), constant=np.array(other).astype(self.type.dtype))

    def then(self, name: str, *others: Operand, **settings: Any) -> Term:
        """Apply an op to this term and `others`."""
        op, inputs = OPS[name], (self, *map(self.like, others))
        types = [term.type for term in inputs]
        attrs = op.normalise({**op.settings, **settings}, types, UNKNOWN)
        result = op.infer(types, attrs)
        assert isinstance(result, TensorType)
        return Term(result, name, inputs, attrs)

    def cast(self, dtype: str) -> Term:
        return self if self.type.dtype == dtype else self.then("Cast", dst_type=dtype)

    def reshape(self, shape: Sequence[int]) -> Term:
        return self if self.shape == tuple(shape) else self.then("Reshape", shape=shape)

    def sum(self, axes: Sequence[int], keep_dims: bool = True) -> Term:
        return self.then("ReduceSum", axis=axes, keep_dims=keep_dims) if axes else self

    def mean(self, axes: Sequence[int], keep_dims: bool = True) -> Term:
        return self.sum(axes, keep_dims) / float(np.prod([self.shape[axis] for axis in axes]))

    def __add__(self, other: Operand) -> Term:
        return self.then("Add", other)

    def __sub__(self, other: Operand) -> Term:
        return self.then("Sub", other)

    def __mul__(self, other: Operand) -> Term:
        return self.then("Mul", other)

    def __truediv__(self, other: Operand) -> Term:
        return self.then("RealDiv", other)

    def __rsub__(self, other: float) -> Term:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Term:
        return self.like(other) / self

    def __neg__(self) -> Term:
        return self.then("Neg")


Operand: TypeAlias = Term | float


@dataclass(frozen=True, kw_only=True)
class Expanded(Op):
    pattern = "expanded"

    formula: Callable[..., Term | tuple[Term, ...]]  # of the operands, and the settings by keyword

    def infer(self, types: Types, attrs: Attrs) -> TensorType | TupleType:
        half = types[0].dtype if types[0].dtype in HALVES else None
        results = [TensorType(term.shape, half or term.type.dtype) for term in self._terms(types, attrs)]
        return results[0] if len(results) == 1 else TupleType(tuple(results))

    def expand(
        self,
        operands: Sequence[T],
        types: Types,
        attrs: Attrs,
        result: TensorType | TupleType,
        make: Callable[[Term, list[T]], T],
    ) -> list[T]:
        """The op's results, built by calling `make` once for each term, with what it made of the inputs."""
        made: dict[Term, T] = {}

        def build(term: Term) -> T:
            if term not in made:
                inputs = [build(operand) for operand in term.inputs]
                made[term] = make(term, inputs) if term.position is None else operands[term.position]
            return made[term]

        pairs = zip(self._terms(types, attrs), tensors_in(result), strict=True)
        return [build(term.cast(wanted.dtype).reshape(wanted.shape)) for term, wanted in pairs]

    def compute(self, backend: Backend, operands: Sequence[Array], attrs: Attrs, result: TensorType | TupleType) -> Any:
        def make(term: Term, inputs: list[Array]) -> Array:
            if not term.op:
                return term.constant
            value = OPS[term.op].compute(backend, inputs, term.attrs, term.type)
            return np.asarray(value).astype(term.type.dtype, copy=False).reshape(term.shape)

        values = self.expand(operands, [TensorType.of(operand) for operand in operands], attrs, result, make)
        return values[0] if len(values) == 1 else tuple(values)

    def _terms(self, types: Types, attrs: Attrs) -> tuple[Term, ...]:
        """Half types are computed in float32, and rounded once at the end."""
        operands = (Term(type_, position=i).cast(widened(type_.dtype)) for i, type_ in enumerate(types))
        terms = self.formula(*operands, **attrs)
        return terms if isinstance(terms, tuple) else (terms,)
