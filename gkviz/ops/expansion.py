"""Ops that are defined as formulas over other ops. The formula is their type rule and their meaning too."""

from __future__ import annotations

import inspect
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np

from gkviz.ir import UNKNOWN, Attrs, TensorType, TupleType
from gkviz.ir.types import FLOATS, HALVES, Array, tensors_in, widened
from gkviz.ops.table import OPS, Backend, Op, Types, axis_of, integers, require
from gkviz.ops.views import slice_settings

T = TypeVar("T")
Formula = TypeVar("Formula", bound=Callable[..., Any])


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

    @property
    def rank(self) -> int:
        return len(self.type.shape)

    @property
    def dtype(self) -> str:
        return self.type.dtype

    def axis(self, setting: Any) -> int:
        return axis_of(setting, self.rank)

    def axes(self, setting: Any) -> list[int]:
        return [self.axis(one) for one in integers(setting)]

    def like(self, other: Operand) -> Term:
        return other if isinstance(other, Term) else number(other, self.dtype)

    def adopt(self, scalar: Term) -> Term:
        """An operand that stands for a Python number, and so does not widen a float."""
        return scalar.cast(self.dtype) if self.dtype in FLOATS else scalar

    def then(self, name: str, *others: Operand, **settings: Any) -> Term:
        """Apply an op to this term and `others`."""
        return applied(name, self, *map(self.like, others), **settings)

    def cast(self, dtype: str) -> Term:
        return self if self.type.dtype == dtype else self.then("Cast", dst_type=dtype)

    def reshape(self, shape: Sequence[int]) -> Term:
        return self if self.shape == tuple(shape) else self.then("Reshape", shape=shape)

    def broadcast(self, shape: Sequence[int]) -> Term:
        return self if self.shape == tuple(shape) else self.then("BroadcastTo", shape=shape)

    def transpose(self, order: Iterable[int]) -> Term:
        perm = tuple(order)
        return self if perm == tuple(range(self.rank)) else self.then("Transpose", perm=perm)

    def along(self, axis: int, item: int | slice) -> Term:
        return self[[*[slice(None)] * axis, item]]

    def sum_to(self, shape: Sequence[int]) -> Term:
        """The gradient of broadcasting from `shape`."""
        sizes = (1,) * (self.rank - len(shape)) + tuple(shape)
        return self.sum([axis for axis, size in enumerate(sizes) if size != self.shape[axis]]).reshape(shape)

    def sum(self, axes: Sequence[int], keep_dims: bool = True) -> Term:
        return self.then("ReduceSum", axis=axes, keep_dims=keep_dims) if axes else self

    def mean(self, axes: Sequence[int], keep_dims: bool = True) -> Term:
        return self.sum(axes, keep_dims) / float(math.prod(self.shape[axis] for axis in axes))

    def __getitem__(self, key: Sequence[Any]) -> Term:
        """NumPy's basic indexing."""
        return self.then("StridedSlice", **slice_settings(key))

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

    def __lt__(self, other: Operand) -> Term:
        return self.then("Less", other)

    def __le__(self, other: Operand) -> Term:
        return self.then("LessEqual", other)

    def __gt__(self, other: Operand) -> Term:
        return self.then("Greater", other)

    def __ge__(self, other: Operand) -> Term:
        return self.then("GreaterEqual", other)

    def __and__(self, other: Term) -> Term:
        return self.then("LogicalAnd", other)

    def equals(self, other: Operand) -> Term:
        return self.then("Equal", other)


Operand: TypeAlias = Term | float


def number(value: Any, dtype: str) -> Term:
    require(np.asarray(value).dtype.kind in "biuf", f"{value!r} is given where a number is needed")
    with np.errstate(all="ignore"):
        return Term(TensorType((), dtype), constant=np.array(value).astype(dtype).reshape(()))


def applied(name: str, *inputs: Term, **settings: Any) -> Term:
    op, types = OPS[name], [term.type for term in inputs]
    attrs = op.normalise({**op.settings, **settings}, types, UNKNOWN)
    result = op.infer(types, attrs)
    assert isinstance(result, TensorType)
    return Term(result, name, inputs, attrs)


def where(condition: Term, yes: Operand, no: Operand) -> Term:
    typed = yes if isinstance(yes, Term) else no
    assert isinstance(typed, Term)
    return condition.then("Select", typed.like(yes), typed.like(no))


@dataclass(frozen=True, kw_only=True)
class Expanded(Op):
    pattern = "expanded"

    formula: Callable[..., Term | tuple[Term, ...]]  # of the operands, and the settings by keyword
    widens: bool = True  # half types are computed in float32, and rounded once at the end

    def infer(self, types: Types, attrs: Attrs) -> TensorType | TupleType:
        floats = [type_.dtype for type_ in types if type_.dtype in FLOATS and self.widens]
        narrowed = {"float32": floats[0]} if floats and floats[0] in HALVES else {}
        made = self._apply(types, attrs)
        results = [TensorType(term.shape, narrowed.get(term.dtype, term.dtype)) for term in _as_tuple(made)]
        return TupleType(tuple(results)) if isinstance(made, tuple) else results[0]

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
        uses: Counter[Term] = Counter()

        def build(term: Term) -> T:
            if term not in made:
                inputs = [build(operand) for operand in term.inputs]
                made[term] = make(term, inputs) if term.position is None else operands[term.position]
            uses[term] -= 1
            return made[term] if uses[term] else made.pop(term)  # a large array is freed after its last use

        pairs = zip(_as_tuple(self._apply(types, attrs)), tensors_in(result), strict=True)
        results = (term.cast(wanted.dtype).reshape(wanted.shape) for term, wanted in pairs)
        # An operand that is handed back is copied, since it may be overwritten later.
        roots = [term if term.op else term.then("Load") for term in results]
        uses.update(_count_uses(roots))
        return [build(term) for term in roots]

    def compute(self, backend: Backend, operands: Sequence[Array], attrs: Attrs, result: TensorType | TupleType) -> Any:
        def make(term: Term, inputs: list[Array]) -> Array:
            if not term.op:
                return backend.xp.asarray(term.constant)
            value = OPS[term.op].compute(backend, inputs, term.attrs, term.type)
            return backend.xp.asarray(value).astype(term.type.dtype, copy=False).reshape(term.shape)

        values = self.expand(operands, [TensorType.of(operand) for operand in operands], attrs, result, make)
        return tuple(values) if isinstance(result, TupleType) else values[0]

    def _apply(self, types: Types, attrs: Attrs) -> Term | tuple[Term, ...]:
        given = (Term(type_, position=i) for i, type_ in enumerate(types))
        operands: list[Term | None] = [x.cast(widened(x.dtype)) if self.widens else x for x in given]
        settings = dict(attrs)
        for position in integers(settings.pop("absent", ())):
            require(position >= (self.arity or 0) - self.optional, f"it cannot do without operand {position}")
            operands.insert(position, None)
        operands += [None] * ((self.arity or 0) - len(operands))
        return self.formula(*operands, **settings)


def _count_uses(roots: Sequence[Term]) -> Counter[Term]:
    uses, waiting = Counter[Term](), list(roots)
    while waiting:
        term = waiting.pop()
        uses[term] += 1
        if uses[term] == 1:
            waiting += term.inputs
    return uses


def _as_tuple(made: Term | tuple[Term, ...]) -> tuple[Term, ...]:
    return made if isinstance(made, tuple) else (made,)


def expands(name: str, *aliases: str, **more: Any) -> Callable[[Formula], Formula]:
    """Define an op by a formula whose parameters are in the order in which MindSpore passes them.

    Those of the type `Term` are its operands, and the others its settings.
    """

    def define(formula: Formula) -> Formula:
        parameters = list(inspect.signature(formula).parameters.values())
        operands = [p for p in parameters if p.annotation in ("Term", "Term | None")]
        settings = {p.name: None if p.default is p.empty else p.default for p in parameters if p not in operands}
        before_last = parameters[: parameters.index(operands[-1])] if operands else []
        optional = sum(p.annotation != "Term" for p in operands)
        is_variadic = any(p.kind is p.VAR_POSITIONAL for p in operands)

        def by_name(*terms: Term, **attrs: Any) -> Any:
            return formula(**dict(zip((p.name for p in operands), terms, strict=True)), **attrs)

        Expanded(
            name=name,
            arity=None if is_variadic else len(operands),
            optional=optional,
            settings=settings | ({"absent": ()} if optional > 1 else {}),
            among_operands={p.name: position for position, p in enumerate(before_last) if p.name in settings},
            formula=formula if is_variadic else by_name,
            **{"aliases": dict.fromkeys(aliases), **more},
        )
        return formula

    return define
