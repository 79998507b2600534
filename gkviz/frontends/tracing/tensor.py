"""The stand-in for an array, which records what NumPy is asked to do with it."""

from __future__ import annotations

import functools
import inspect
import operator
import re
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeVar, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gkviz.frontends.tracing.borrowing import Borrowed
from gkviz.frontends.tracing.recorder import Recorder, active, conversion_refusal, refusal, user_line
from gkviz.ir import InputError, Kind, Node
from gkviz.ir.types import ITEMSIZE, numpy_dtype
from gkviz.program.array_likes import has_own_rules, own_rules_cause

FUNCTIONS: dict[Any, Callable[..., Any]] = {}  # filled by the modules that use `traces`

Function = TypeVar("Function", bound=Callable[..., Any])

_USUAL_ADVICE = "write it with arithmetic, reductions, np.where or np.take"
_ADVICE = {
    **dict.fromkeys(["np.put", "np.putmask", "np.place"], "assign to an index or a mask of an array made with like=x"),
    "np.median": "take the middle of np.sort",
    **dict.fromkeys(
        ["np.nonzero", "np.argwhere", "np.unique"], "its size depends on the data, so use a mask and np.where"
    ),
}


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: function(self, *args, **kwargs)


def _essential(kwargs: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in kwargs.items() if not (key == "order" and value == "C")}


def _checked(function: Function) -> Function:
    """Refuse the arguments that NumPy's version takes and this one does not."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        kwargs = _essential(kwargs)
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


class _Missing(InputError, AttributeError):
    """So that `hasattr` says no."""


class Tensor(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, recorder: Recorder, node: Node) -> None:
        self._recorder = recorder
        self._node = node
        self._sharing = [weakref.ref(self)]  # the tensors that would share this one's memory in NumPy
        self._cut: _Cut | None = None  # if it is `whole[key]`
        self.borrowed: Borrowed | None = None  # if it would share a plain array's memory
        # A NumPy scalar is immutable, so `+=` makes a new one. A Python number also adapts to other dtypes.
        self.is_scalar = False
        self.is_python = False
        self.may_be_python = False  # on some path through the branches and loops before it

    def mark_python(self, *, surely: bool = True) -> Tensor:
        self.is_python, self.may_be_python = surely, True
        return self

    @property
    def node(self) -> Node:
        if self._recorder is not active.get():
            raise refusal("this tensor belongs to another trace")
        if self.borrowed:
            self.borrowed.require_unchanged()
        return self._node

    @property
    def shape(self) -> tuple[int, ...]:
        return self._node.tensor.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        raise refusal("a traced tensor cannot change its shape in place; write x = x.reshape(...)")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What `isinstance` and `np.isscalar` see, so that a function takes the branch that it would on an array."""
        if self.is_python:
            return self._python_type or bool
        return self.dtype.type if self.is_scalar else np.ndarray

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
        return f"Python {self._python_type.__name__}" if self._python_type else str(self._node.type)

    @property
    def _python_type(self) -> type | None:
        """Python's bools promote as NumPy's do."""
        return {"f": float, "i": int}.get(self.dtype.kind) if self.is_python else None

    @property
    def promotes_as(self) -> Any:
        """What to give NumPy's promotion rules in its place."""
        return self._python_type or self.dtype

    def then(self, op: str, *others: Tensor, **attrs: Any) -> Tensor:
        result = Tensor(self._recorder, self._recorder.op(op, [x.node for x in (self, *others)], **attrs))
        result.is_scalar = not result.shape
        return result

    def checked_as(self, expression: str, *operands: Tensor) -> Tensor:
        """This scalar, which a run refuses unless it is what Python makes of `expression`, such as "{} + {}"."""
        source = user_line()
        where = f"{source.file}, line {source.line}" if source else "the traced function"
        texts = [self._recorder.editor.constant(text) for text in (expression, where)]
        node = self._recorder.host("ScalarCheck", [self.node, *texts, *(x.node for x in operands)], self.node.type)
        return Tensor(self._recorder, node).standing_for([self])

    def viewed(self, op: str, **attrs: Any) -> Tensor:
        result = self.then(op, **attrs)
        result.is_scalar &= self.is_scalar
        return result if self.is_scalar else result._share_with(self)

    def as_array(self) -> Tensor:
        """What `np.asarray` gives: a number becomes an array of its own, with a dtype that does not adapt."""
        if not self.is_scalar:
            return self
        return Tensor(self._recorder, (self.copy() if self.node.kind is Kind.PARAMETER else self).node)

    def snapshot(self) -> Tensor:
        """Its present value, which later updates leave alone. Unlike `copy`, it adds no op unless it must."""
        if self.node.kind is Kind.PARAMETER and not self.is_scalar:
            return self.copy()
        result = Tensor(self._recorder, self.node)
        result.is_scalar = self.is_scalar
        return result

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
        self.may_be_python = any(x.may_be_python for x in others)
        if self.may_be_python and self.dtype == np.uint64:
            raise refusal("a Python int that a function, a branch or a loop hands on must fit in int64")
        for other in others:
            self._share_with(other)
        return self

    def _share_with(self, other: Tensor) -> Tensor:
        self.borrowed = self.borrowed or other.borrowed
        if self._sharing is not other._sharing:
            other._sharing[:] = [member for member in other._sharing + self._sharing if member() is not None]
            for tensor in [member() for member in self._sharing]:
                if tensor is not None:
                    tensor._sharing = other._sharing
        return self

    @_checked
    def astype(self, dtype: Any, copy: bool = True) -> Tensor:
        wanted = numpy_dtype(dtype)
        if self.dtype == wanted and self.is_python:
            return self.snapshot()
        if self.dtype == wanted:
            return self.copy() if copy else self
        result = self._converted("Cast", dst_type=wanted.name)
        may_not_fit = self._python_type is int and wanted.kind in "iu"
        return result.checked_as("{}", self) if may_not_fit else result

    @_checked
    def copy(self) -> Tensor:
        return self._converted("Load")

    def _converted(self, op: str, **attrs: Any) -> Tensor:
        result = self.then(op, **attrs)
        result.is_scalar = self.is_scalar
        return result

    def __deepcopy__(self, memo: Any = None) -> Tensor:
        return self if self.is_scalar else self.copy()

    __copy__ = __deepcopy__

    @_checked
    def reshape(self, *shape: Any) -> Tensor:
        return self.viewed("Reshape", shape=shape[0] if len(shape) == 1 else shape)

    @_checked
    def transpose(self, *axes: Any) -> Tensor:
        perm = axes[0] if len(axes) == 1 else axes or None
        return self.viewed("Transpose", perm=range(self.ndim)[::-1] if perm is None else perm)

    @_checked
    def flatten(self) -> Tensor:
        return self.reshape(-1).copy()

    def fill(self, value: Any) -> None:
        self[...] = value

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    device = "cpu"
    T = property(transpose)
    mT = property(lambda self: np.swapaxes(self, -1, -2))
    sum, prod, max, min = _method(np.sum), _method(np.prod), _method(np.max), _method(np.min)
    mean, var, std = _method(np.mean), _method(np.var), _method(np.std)
    any, all, clip, take = _method(np.any), _method(np.all), _method(np.clip), _method(np.take)
    argmax, argmin, argsort = _method(np.argmax), _method(np.argmin), _method(np.argsort)
    cumsum, cumprod, round, repeat = _method(np.cumsum), _method(np.cumprod), _method(np.round), _method(np.repeat)
    itemsize, nbytes = property(lambda self: self.dtype.itemsize), property(lambda self: self.size * self.itemsize)
    diagonal, trace = _method(np.diagonal), _method(np.trace)
    ravel, squeeze, swapaxes, dot = (_method(np.ravel), _method(np.squeeze), _method(np.swapaxes), _method(np.dot))

    def __getitem__(self, key: Any) -> Tensor:
        return cast("Tensor", traced_call("this index", FUNCTIONS[operator.getitem], self, key))

    def __setitem__(self, key: Any, value: Any) -> None:
        traced_call("this update", FUNCTIONS[operator.setitem], self, key, value)

    def update(self, value: Tensor) -> None:
        """Overwrite the tensor, and so the one that it is a part of, and that one's other parts."""
        if self._cut:
            self._cut.whole[tuple(self._cut.key)] = value
            return
        if self.borrowed:
            self.borrowed.require_gone()
        recorder, node = self._recorder, self.node
        parts = [other for member in self._sharing if (other := member()) is not None and other is not self]
        if not all(part._cut and part._node.graph == recorder.graphs[-1] for part in parts):
            raise refusal(
                "this tensor shares its memory with a view, or may with what a branch or a loop hands back, so it"
                " cannot be updated in place; write x = x + y"
            )
        if node.kind is Kind.PARAMETER and node.graph == recorder.editor.entry:
            recorder.last_assign[node.id] = self.then("Assign", value).node.id
        elif node.kind is Kind.PARAMETER or node.graph not in (0, recorder.graphs[-1]):
            raise refusal("a function cannot update its argument or an outer value in place; return the new value")
        else:
            fitted = value.stretched(self.shape)
            self._node = (fitted.copy() if fitted.node.kind is Kind.PARAMETER else fitted).node
        for part in parts:  # each comes after the one that it was cut from
            assert part._cut
            part._node = part._cut.whole[tuple(part._cut.key)].node

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return FUNCTIONS[np.ufunc](ufunc, method, inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        name = f"{function.__module__.replace('numpy', 'np')}.{function.__name__}"
        if function not in FUNCTIONS:
            raise untraceable(name)
        given = _essential(kwargs)
        out = given.pop("out", None)
        result = traced_call(name, FUNCTIONS[function], *args, **given)
        # A sum would be made in the dtype of `out`.
        if isinstance(out, Tensor) and out.dtype != result.dtype and function not in (np.clip, np.fix):
            raise refusal(f"{name} gives {result.dtype} here, so out must be {result.dtype} too; convert with astype")
        return written(result, out)

    def __len__(self) -> int:
        return len(np.broadcast_to(0, self.shape))

    def __iter__(self) -> Any:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> NoReturn:
        raise conversion_refusal(
            "a traced tensor has no value for Python to test; use np.where, gkviz.cond or gkviz.while_loop, and make"
            " an array that it is written into with like=x"
        )

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise conversion_refusal(
            "a traced tensor has no value to convert; leave out np.asarray and float, and make an array that a tensor"
            " indexes or is written into with like=, as in np.asarray(table, like=x) and np.zeros(n, like=x)"
        )

    __float__ = __int__ = __complex__ = __index__ = __round__ = __trunc__ = item = tolist = __array__

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        raise _Missing(str(conversion_refusal(f"the array attribute .{name} cannot be traced; {_USUAL_ADVICE}")))

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        return f"<traced {self._node.type}>"


def traced_call(what: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call the traced version of what the user knows as `what`."""
    try:
        return function(*args, **kwargs)
    except (TypeError, ValueError, IndexError, OverflowError) as error:  # this version lacks them, or NumPy refuses
        cause = re.sub(r"^\S+\(\) ", "", str(error))  # without the name of a function that the user never called
        raise refusal(f"{what} cannot be traced with these arguments: {cause}") from None


def written(result: Tensor, out: Any) -> Tensor:
    if out is None or getattr(out, "is_scalar", False):
        return result
    require_target(out, result.dtype)
    out[...] = result
    return cast("Tensor", out)


def require_target(out: Any, dtype: np.dtype[Any]) -> None:
    """Refuse an `out` that cannot take a traced result of `dtype`."""
    if not isinstance(out, Tensor):
        require_plain(out)
        raise refusal(
            "a traced tensor cannot be written into a plain array; write y = y + x, or make the array with like=, as"
            " in np.zeros(n, like=x)"
        )
    if not np.can_cast(dtype, out.dtype, "same_kind"):
        raise refusal(f"a {dtype} result cannot be written into a {out.dtype} tensor")


def untraceable(what: str) -> Exception:
    return conversion_refusal(f"{what} cannot be traced; {_ADVICE.get(what, _USUAL_ADVICE)}")


def lift(value: Any, dtype: Any = None) -> Tensor:
    """A tensor as it is, or anything else as a constant; converted, if `dtype` is given."""
    if isinstance(value, Tensor):
        return value if dtype is None else value.astype(dtype, copy=False)
    recorder = active.get()
    if recorder is None:
        raise refusal("this tensor belongs to a trace that has ended")
    try:
        array = np.array(value, dtype)
    except (OverflowError, TypeError, ValueError) as error:
        require_plain(value)
        raise refusal(str(error)) from None
    require_plain(value)
    if array.dtype.name not in ITEMSIZE:
        raise refusal(f"a value of the dtype {array.dtype} cannot be traced")
    tensor = Tensor(recorder, recorder.editor.constant(array.astype(array.dtype.name, copy=False)))
    tensor.is_scalar = not array.ndim and not isinstance(value, np.ndarray)
    return tensor.mark_python() if dtype is None and type(value) in (bool, int, float) else tensor


def require_plain(value: Any) -> None:
    if has_own_rules(value):
        raise refusal(own_rules_cause("a constant here", value))


def axes_of(x: Tensor, axis: Any) -> tuple[int, ...]:
    try:
        return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    except ValueError as error:
        raise refusal(str(error)) from None


def promoted(values: Sequence[Any]) -> list[Tensor]:
    operands = [value if type(value) in (int, float) else lift(value) for value in values]
    dtype = np.result_type(
        *(x if not isinstance(x, Tensor) else kind() if (kind := x._python_type) else x.dtype for x in operands)
    )
    return [lift(operand, dtype) for operand in operands]
