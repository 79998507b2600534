"""The stand-in for an array, which records what NumPy is asked to do with it."""

from __future__ import annotations

import functools
import inspect
import operator
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeVar, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gkviz.frontends.tracing.recorder import Recorder, active, refusal
from gkviz.ir import Kind, Node
from gkviz.ir.types import ITEMSIZE, numpy_dtype

# Filled by the modules that use `traces`. Ufuncs go by name, so that SciPy's need no import.
UFUNCS: dict[str, Callable[..., Tensor]] = {}
FUNCTIONS: dict[Any, Callable[..., Any]] = {}

Function = TypeVar("Function", bound=Callable[..., Any])

_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
_ADVICE = {
    "np.einsum": "write it with @, np.tensordot, or a product and a sum",
    "np.median": "take the middle of np.sort",
    **dict.fromkeys(
        ["np.nonzero", "np.argwhere", "np.unique"], "its size depends on the data, so use a mask and np.where"
    ),
}
_REDUCING = {"add": np.sum, "multiply": np.prod, "maximum": np.max, "minimum": np.min}


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: function(self, *args, **kwargs)


def _checked(function: Function) -> Function:
    """Refuse the arguments that NumPy's version takes and this one does not."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            raise refusal(f"{function.__name__} cannot be traced with these arguments: {error}") from None
        return function(*args, **kwargs)

    return cast("Function", checked)


def traces(*functions: Any) -> Callable[[Function], Function]:
    def register(traced: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(functions, traced))
        return traced

    return register


class _Cut(NamedTuple):
    whole: Tensor
    key: list[Any]


class Tensor(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, recorder: Recorder, node: Node) -> None:
        self._recorder = recorder
        self._node = node
        self._sharing = [weakref.ref(self)]  # the tensors that would share this one's memory in NumPy
        self._cut: _Cut | None = None  # if it is `whole[key]`
        # A NumPy scalar is immutable, so `+=` makes a new one. A Python number also adapts to other dtypes.
        self.is_scalar = False
        self.is_python = False

    @property
    def node(self) -> Node:
        if self._recorder is not active.get():
            raise refusal("this tensor belongs to another trace")
        return self._node

    @property
    def shape(self) -> tuple[int, ...]:
        return self._node.tensor.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._node.tensor.dtype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self._node.tensor.size

    @property
    def kind(self) -> str:
        return f"Python {self._python_type.__name__}" if self.is_python else str(self._node.type)

    @property
    def _python_type(self) -> type:
        return float if self.dtype.kind == "f" else int

    @property
    def promotes_as(self) -> Any:
        """What to give NumPy's promotion rules in its place."""
        return self._python_type if self.is_python else self.dtype

    def then(self, op: str, *others: Tensor, **attrs: Any) -> Tensor:
        result = Tensor(self._recorder, self._recorder.op(op, [x.node for x in (self, *others)], **attrs))
        result.is_scalar = not result.shape
        return result

    def view(self, op: str, **attrs: Any) -> Tensor:
        result = self.then(op, **attrs)
        result.is_scalar = False
        return result if self.is_scalar else result._share_with(self)

    def stretched(self, shape: tuple[int, ...]) -> Tensor:
        return self if self.shape == shape else self.then("BroadcastTo", shape=shape)

    def as_part(self, whole: Tensor, key: list[Any]) -> Tensor:
        """Become the view `whole[key]`, which writes through to `whole` and sees what is written into it."""
        self.is_scalar = False
        if not whole.is_scalar:
            self._share_with(whole)._cut = _Cut(whole, key)
        return self

    def is_part(self, whole: Tensor, key: list[Any]) -> bool:
        def comparable(items: list[Any]) -> list[Any]:
            return [[id(item)] if isinstance(item, Tensor) else item for item in items]

        return self._cut is not None and self._cut.whole is whole and comparable(self._cut.key) == comparable(key)

    def standing_for(self, others: Sequence[Tensor]) -> Tensor:
        """Become what NumPy would see if this were one of `others`, as a function's parameter or result is."""
        self.is_scalar, self.is_python = all(x.is_scalar for x in others), all(x.is_python for x in others)
        for other in others:
            self._share_with(other)
        return self

    def _share_with(self, other: Tensor) -> Tensor:
        if self._sharing is not other._sharing:
            other._sharing[:] = [member for member in other._sharing + self._sharing if member() is not None]
            for tensor in [member() for member in self._sharing]:
                if tensor is not None:
                    tensor._sharing = other._sharing
        return self

    @_checked
    def astype(self, dtype: Any, copy: bool = True) -> Tensor:
        if self.dtype == (wanted := numpy_dtype(dtype)) and not self.is_python:
            return self.copy() if copy else self
        return self.then("Cast", dst_type=wanted.name)

    @_checked
    def copy(self) -> Tensor:
        return self.then("Load")

    @_checked
    def reshape(self, *shape: Any) -> Tensor:
        return self.view("Reshape", shape=shape[0] if len(shape) == 1 else shape)

    @_checked
    def transpose(self, *axes: Any) -> Tensor:
        perm = axes[0] if len(axes) == 1 else axes or None
        return self.view("Transpose", perm=range(self.ndim)[::-1] if perm is None else perm)

    @_checked
    def flatten(self) -> Tensor:
        return self.reshape(-1).copy()

    def fill(self, value: Any) -> None:
        self[...] = value

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __pow__(self, other: Any) -> Any:
        # NumPy's operator takes this shortcut, which differs from a power at -0.0 and -inf.
        is_root = type(other) is float and other == 0.5 and self.dtype.kind == "f" and not self.is_scalar
        return np.sqrt(self) if is_root else np.power(self, other)

    T = property(transpose)
    mT = property(lambda self: np.swapaxes(self, -1, -2))
    sum, prod, max, min = _method(np.sum), _method(np.prod), _method(np.max), _method(np.min)
    mean, var, std = _method(np.mean), _method(np.var), _method(np.std)
    any, all, clip, take = _method(np.any), _method(np.all), _method(np.clip), _method(np.take)
    argmax, argmin, argsort = _method(np.argmax), _method(np.argmin), _method(np.argsort)
    cumsum, cumprod, round, repeat = _method(np.cumsum), _method(np.cumprod), _method(np.round), _method(np.repeat)
    itemsize, nbytes = property(lambda self: self.dtype.itemsize), property(lambda self: self.size * self.itemsize)
    ravel, squeeze, swapaxes, dot = (_method(np.ravel), _method(np.squeeze), _method(np.swapaxes), _method(np.dot))

    def __getitem__(self, key: Any) -> Tensor:
        return cast("Tensor", _traced("this index", FUNCTIONS[operator.getitem], self, key))

    def __setitem__(self, key: Any, value: Any) -> None:
        _traced("this update", FUNCTIONS[operator.setitem], self, key, value)

    def update(self, value: Tensor) -> None:
        """Overwrite the tensor, and so the one that it is a part of, and that one's other parts."""
        if self._cut:
            self._cut.whole[tuple(self._cut.key)] = value
            return
        recorder, node = self._recorder, self.node
        parts = [other for member in self._sharing if (other := member()) is not None and other is not self]
        if not all(part._cut and part._node.graph == recorder.graphs[-1] for part in parts):
            raise refusal(
                "this tensor shares its memory with a view, so it cannot be updated in place; write x = x + y"
            )
        if node.kind is Kind.PARAMETER and node.graph == recorder.editor.entry:
            self.then("Assign", value)
        elif node.kind is Kind.PARAMETER or node.graph not in (0, recorder.graphs[-1]):
            raise refusal("a function cannot update its argument or an outer value in place; return the new value")
        else:
            fitted = value.stretched(self.shape)
            self._node = (fitted.copy() if fitted.node.kind is Kind.PARAMETER else fitted).node
        for part in parts:  # each comes after the one that it was cut from
            assert part._cut
            part._node = part._cut.whole[tuple(part._cut.key)].node

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Tensor:
        name, (out,) = ufunc.__name__, kwargs.pop("out", (None,))[:1]
        if method == "reduce" and name in _REDUCING:
            result: Tensor = _REDUCING[name](*inputs, **{"axis": 0, **kwargs})  # type: ignore[operator]
        elif method == "__call__" and name in UFUNCS and kwargs.keys() <= {"dtype"}:
            operands = [lift(x) if isinstance(x, Tensor) or type(x) not in (int, float) else x for x in inputs]
            result = UFUNCS[name](*_resolved(ufunc, operands, kwargs.get("dtype")))
            are_python = not kwargs and all(getattr(x, "is_python", True) for x in operands)
            result.is_python = result.dtype.kind in "if" and are_python
        else:
            spelled = name if method == "__call__" else f"{name}.{method}"
            raise _untraceable(f"{spelled}({', '.join(f'{key}=' for key in kwargs)})")
        return _written(result, out)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        name = f"{function.__module__.replace('numpy', 'np')}.{function.__name__}"
        if function not in FUNCTIONS:
            raise _untraceable(name)
        given = {key: value for key, value in kwargs.items() if key != "out" and not (key == "order" and value == "C")}
        return _written(_traced(name, FUNCTIONS[function], *args, **given), kwargs.get("out"))

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Any:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> NoReturn:
        raise refusal("a traced tensor has no value for Python to test; use np.where, gkviz.cond or gkviz.while_loop")

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise refusal(
            "a traced tensor has no value to convert; leave out np.asarray and float, index a plain array with"
            " np.take, and make an array to write into with np.zeros_like"
        )

    __float__ = __int__ = __index__ = __round__ = item = tolist = __array__

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        raise _untraceable(f"the array attribute .{name}")

    def __repr__(self) -> str:
        return f"<traced {self._node.type}>"


def _traced(what: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        bound = inspect.signature(function).bind(*args, **kwargs)
        return function(*bound.args, **bound.kwargs)
    except (TypeError, ValueError, IndexError) as error:  # arguments that this version lacks, or that NumPy refuses too
        raise refusal(f"{what} cannot be traced with these arguments: {error}") from None


def _written(result: Tensor, out: Any) -> Tensor:
    if out is None or getattr(out, "is_scalar", False):
        return result
    if not isinstance(out, Tensor):
        raise refusal("a traced tensor cannot be written into a plain array; write x = x + y")
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise refusal(f"a {result.dtype} result cannot be written into a {out.dtype} tensor")
    out[...] = result
    return out


def _untraceable(what: str) -> Exception:
    advice = _ADVICE.get(what, "write it with arithmetic, reductions, np.where or np.take")
    return refusal(f"{what} cannot be traced; {advice}")


def lift(value: Any, dtype: Any = None) -> Tensor:
    """A tensor as it is, or anything else as a constant; converted, if `dtype` is given."""
    if isinstance(value, Tensor):
        return value if dtype is None else value.astype(dtype, copy=False)
    recorder = active.get()
    if recorder is None:
        raise refusal("this tensor belongs to a trace that has ended")
    try:
        array = np.array(value, dtype)
    except (OverflowError, ValueError) as error:
        raise refusal(str(error)) from None
    if array.dtype.name not in ITEMSIZE:
        raise refusal(f"a value of the dtype {array.dtype} cannot be traced")
    tensor = Tensor(recorder, recorder.editor.constant(array.astype(array.dtype.name, copy=False)))
    tensor.is_scalar = not array.ndim and not isinstance(value, np.ndarray)
    tensor.is_python = dtype is None and type(value) in (int, float)
    return tensor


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


def axes_of(x: Tensor, axis: Any) -> tuple[int, ...]:
    try:
        return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    except ValueError as error:
        raise refusal(str(error)) from None


def promoted(values: Sequence[Any]) -> list[Tensor]:
    operands = [value if type(value) in (int, float) else lift(value) for value in values]
    dtype = np.result_type(
        *((x.promotes_as() if x.is_python else x.dtype) if isinstance(x, Tensor) else x for x in operands)
    )
    return [lift(operand, dtype) for operand in operands]
