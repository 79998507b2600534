"""Which ops ufuncs and operators are traced to, and in which dtypes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gkviz.frontends.tracing.recorder import refusal
from gkviz.frontends.tracing.subscripts import add_at
from gkviz.frontends.tracing.tensor import Tensor, lift, traces, untraceable, written
from gkviz.ops import OPS
from gkviz.ops.elementwise import Elementwise

_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
_REDUCING: dict[str, Any] = {
    "add": np.sum,
    "multiply": np.prod,
    "maximum": np.max,
    "minimum": np.min,
    "logical_or": np.any,
    "logical_and": np.all,
}


def _ufunc(op: str) -> Callable[..., Tensor]:
    return lambda first, *others: first.then(op, *others)


def _bitwise(on_booleans: str, on_integers: str) -> Callable[..., Tensor]:
    return lambda first, *others: first.then(on_booleans if first.dtype == bool else on_integers, *others)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a.then("MatMul" if max(a.ndim, b.ndim) <= 2 else "BatchMatMul", b)


def _reciprocal(x: Tensor) -> Tensor:
    return x.then("Reciprocal").astype(x.dtype, copy=False)


# An op whose NumPy meaning is a ufunc is what that ufunc traces to. They go by name, so SciPy's need no import.
_UFUNCS: dict[str, Callable[..., Tensor]] = {
    op.numpy.__name__: _ufunc(op.name)
    for op in OPS.values()
    if isinstance(op, Elementwise) and op.numpy.__name__.isidentifier()
}
_UFUNCS.update(
    bitwise_and=_bitwise("LogicalAnd", "BitwiseAnd"),
    bitwise_or=_bitwise("LogicalOr", "BitwiseOr"),
    bitwise_xor=_bitwise("LogicalXor", "BitwiseXor"),
    invert=_bitwise("LogicalNot", "Invert"),
    fabs=_ufunc("Abs"),
    expit=_ufunc("Sigmoid"),
    exp2=lambda x: lift(2, x.dtype).then("Pow", x),
    logaddexp=_ufunc("LogAddExp"),
    positive=_ufunc("Load"),
    reciprocal=_reciprocal,
    matmul=matmul,
)


@traces(np.ufunc)
def _apply(ufunc: np.ufunc, method: str, inputs: Sequence[Any], settings: dict[str, Any]) -> Any:
    name, (out,) = ufunc.__name__, settings.pop("out", (None,))[:1]
    if method == "reduce" and name in _REDUCING:
        return _REDUCING[name](*inputs, **{"axis": 0, **settings}, out=out)
    if method == "at" and name == "add":
        return add_at(*inputs)
    if method != "__call__" or name not in _UFUNCS or settings.keys() - {"dtype"}:
        spelled = name if method == "__call__" else f"{name}.{method}"
        raise untraceable(f"{spelled}({', '.join(f'{key}=' for key in settings)})")
    operands = [x if type(x) in (int, float) else lift(x) for x in inputs]
    return written(_UFUNCS[name](*_resolved(ufunc, operands, settings.get("dtype"))), out)


def _resolved(ufunc: np.ufunc, operands: Sequence[Any], result: Any) -> list[Tensor]:
    """The operands in the dtypes that NumPy itself would compute in. Python's numbers adapt to the rest."""
    given = tuple(x.promotes_as if isinstance(x, Tensor) else type(x) for x in operands)
    if all(isinstance(kind, type) for kind in given):
        given = tuple(map(np.dtype, given))
    try:
        signature: Any = (*[None] * len(given), None if result is None else np.dtype(result))
        dtypes = ufunc.resolve_dtypes((*given, None), signature=signature)[:-1]
    except TypeError as error:
        raise refusal(str(error)) from None
    if ufunc in _COMPARISONS and dtypes[0].kind in "iu":  # NumPy compares integers by value, whatever their dtypes
        limits = np.iinfo(dtypes[0])
        if any(
            kind is int and not (type(x) is int and limits.min <= x <= limits.max)
            for x, kind in zip(operands, given, strict=True)
        ):
            dtypes = tuple(np.dtype("uint64" if kind == np.dtype("uint64") else "int64") for kind in given)
        if dtypes[0] != dtypes[1]:
            raise refusal("uint64 cannot be compared with a signed integer here; convert one of them with astype")
    return [lift(x, dtype) for x, dtype in zip(operands, dtypes, strict=True)]


def _as_python_would(name: str) -> Callable[..., Any]:
    """An operator that follows Python's rules where all its operands are Python's numbers, such as a loop's counter."""
    method, stem = getattr(Tensor, name), name.strip("_")

    def operate(*given: Any) -> Any:
        if not all(x.is_python if isinstance(x, Tensor) else type(x) in (bool, int, float) for x in given):
            return method(*given)
        kinds = [x.dtype.kind if isinstance(x, Tensor) else np.dtype(type(x)).kind for x in given]
        if not (stem.endswith(("and", "or")) and set(kinds) == {"b"}):
            given = tuple(_counted(x) if kind == "b" else x for x, kind in zip(given, kinds, strict=True))
        if stem.endswith("pow") and "f" not in kinds:
            base, exponent = given[::-1] if stem == "rpow" else given
            if isinstance(exponent, Tensor):
                raise refusal(
                    "a power of Python ints is an int or a float, by the exponent's sign; write 2.0**i, on a float"
                )
            given = base, float(exponent) if exponent < 0 else exponent
        result = method(*given)
        result.is_python = True
        return result

    return operate


def _counted(truth: Any) -> Any:
    return truth.astype("int64") if isinstance(truth, Tensor) else int(truth)


for _name in vars(np.lib.mixins.NDArrayOperatorsMixin):
    if callable(getattr(Tensor, _name)) and not _name.endswith("divmod__"):
        setattr(Tensor, _name, _as_python_would(_name))
