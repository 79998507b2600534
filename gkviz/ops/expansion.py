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
        """`other` as a term. A Python number takes this term's dtype."""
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
        """Index one axis: `x.along(2, item)` is `x[:, :, item]`."""
        return self[[slice(None)] * axis + [item]]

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
    """A constant of rank 0."""
    require(np.asarray(value).dtype.kind in "biuf", f"{value!r} is given where a number is needed")
    with np.errstate(all="ignore"):
        return Term(TensorType((), dtype), constant=np.array(value).astype(dtype).reshape(()))


def applied(name: str, *inputs: Term, **settings: Any) -> Term:
    """The op `name` on `inputs`. Its settings are normalised and its type inferred now, so a misfit raises here."""
    op, types = OPS[name], [term.type for term in inputs]
    attrs = op.normalise({**op.settings, **settings}, types, UNKNOWN)
    result = op.infer(types, attrs)
    assert isinstance(result, TensorType)
    return Term(result, name, inputs, attrs)


def postorder(roots: Sequence[Term]) -> list[Term]:
    """Each term that `roots` are made of, once, after its inputs. Inputs are taken from left to right."""
    done: dict[Term, None] = {}
    stack = list(reversed(roots))
    while stack:
        waiting = [operand for operand in stack[-1].inputs if operand not in done]
        if waiting:
            stack.extend(reversed(waiting))
        else:
            done[stack.pop()] = None
    return list(done)


def where(condition: Term, yes: Operand, no: Operand) -> Term:
    """A Select. One of `yes` and `no` may be a Python number, which takes the other's dtype."""
    typed = yes if isinstance(yes, Term) else no
    assert isinstance(typed, Term)
    return condition.then("Select", typed.like(yes), typed.like(no))


@dataclass(frozen=True, kw_only=True)
class Expanded(Op):
    pattern = "expanded"

    formula: Callable[..., Term | tuple[Term, ...]]  # of the operands, and the settings by keyword
    widens: bool = True  # half types are computed in float32, and rounded once at the end

    def infer(self, types: Types, attrs: Attrs) -> TensorType | TupleType:
        made = self._apply(types, attrs)
        floats = [type_.dtype for type_ in types if type_.dtype in FLOATS]
        was_widened = self.widens and bool(floats) and floats[0] in HALVES
        results = []
        for term in _as_tuple(made):
            dtype = floats[0] if was_widened and term.dtype == "float32" else term.dtype
            results.append(TensorType(term.shape, dtype))
        return TupleType(tuple(results)) if isinstance(made, tuple) else results[0]

    def result_terms(self, types: Types, attrs: Attrs, result: TensorType | TupleType) -> list[Term]:
        """The formula of each result on operands of these `types`, brought to the type that `result` gives it."""
        terms = []
        for term, wanted in zip(_as_tuple(self._apply(types, attrs)), tensors_in(result), strict=True):
            fitted = term.cast(wanted.dtype).reshape(wanted.shape)
            # An operand that is handed back is copied, since it may be overwritten later.
            terms.append(fitted if fitted.op else fitted.then("Load"))
        return terms

    def interpret(
        self,
        operands: Sequence[T],
        types: Types,
        attrs: Attrs,
        result: TensorType | TupleType,
        evaluate: Callable[[Term, list[T]], T],
    ) -> list[T]:
        """The values of the op's results. `evaluate` gives that of a constant or an op, from those of its inputs."""
        roots = self.result_terms(types, attrs, result)
        order = postorder(roots)
        uses_left = Counter(roots)
        for term in order:
            uses_left.update(term.inputs)

        values: dict[Term, T] = {}
        for term in order:
            if term.position is None:
                values[term] = evaluate(term, [values[operand] for operand in term.inputs])
            else:
                values[term] = operands[term.position]
            for operand in term.inputs:
                uses_left[operand] -= 1
                if uses_left[operand] == 0:
                    del values[operand]  # it may be a large array
        return [values[term] for term in roots]

    def compute(self, backend: Backend, operands: Sequence[Array], attrs: Attrs, result: TensorType | TupleType) -> Any:
        def evaluate(term: Term, inputs: list[Array]) -> Array:
            if not term.op:
                return backend.xp.asarray(term.constant)
            value = OPS[term.op].compute(backend, inputs, term.attrs, term.type)
            return backend.xp.asarray(value).astype(term.type.dtype, copy=False).reshape(term.shape)

        values = self.interpret(operands, [TensorType.of(operand) for operand in operands], attrs, result, evaluate)
        return tuple(values) if isinstance(result, TupleType) else values[0]

    def _apply(self, types: Types, attrs: Attrs) -> Term | tuple[Term, ...]:
        """Call the formula on operands of these types, with None for each optional one that is absent."""
        given = (Term(type_, position=i) for i, type_ in enumerate(types))
        operands: list[Term | None] = [x.cast(widened(x.dtype)) if self.widens else x for x in given]
        settings = dict(attrs)
        for position in integers(settings.pop("absent", ())):
            require(position >= (self.arity or 0) - self.optional, f"it cannot do without operand {position}")
            operands.insert(position, None)
        operands += [None] * ((self.arity or 0) - len(operands))
        return self.formula(*operands, **settings)


def _as_tuple(made: Term | tuple[Term, ...]) -> tuple[Term, ...]:
    return made if isinstance(made, tuple) else (made,)


def expands(name: str, *aliases: str, **more: Any) -> Callable[[Formula], Formula]:
    """Define an op by a formula whose parameters are in the order in which MindSpore passes them.

    Those of the type `Term` are its operands, those of `Term | None` optional ones, and the others its settings.
    `more` gives any other field of the Op.
    """

    def define(formula: Formula) -> Formula:
        parameters = list(inspect.signature(formula).parameters.values())
        operands = [p for p in parameters if p.annotation in ("Term", "Term | None")]
        optional = sum(p.annotation == "Term | None" for p in operands)
        is_variadic = any(p.kind is p.VAR_POSITIONAL for p in operands)
        last_operand = parameters.index(operands[-1]) if operands else 0

        settings: dict[str, Any] = {}
        among_operands = {}
        for position, parameter in enumerate(parameters):
            if parameter not in operands:
                settings[parameter.name] = None if parameter.default is parameter.empty else parameter.default
                if position < last_operand:
                    among_operands[parameter.name] = position
        if optional > 1:  # with one, the number of operands says whether it is there
            settings["absent"] = ()

        def by_name(*terms: Term, **attrs: Any) -> Any:
            """The formula with its operands first, though settings may stand between them in its signature."""
            named = {parameter.name: term for parameter, term in zip(operands, terms, strict=True)}
            return formula(**named, **attrs)

        Expanded(
            name=name,
            arity=None if is_variadic else len(operands),
            optional=optional,
            settings=settings,
            among_operands=among_operands,
            formula=formula if is_variadic else by_name,
            **{"aliases": dict.fromkeys(aliases), **more},
        )
        return formula

    return define
