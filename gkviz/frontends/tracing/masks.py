"""Indexing with a traced mask, as in `y[x < 0] *= 0.1`.

How many elements a mask picks is not known, so they cannot be a tensor. Elementwise work is done on all the elements
instead, and the mask is applied when the result is assigned back or summed.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from gkviz.frontends.tracing.numpy_shapes import fitted, moveaxis
from gkviz.frontends.tracing.operators import BINARY
from gkviz.frontends.tracing.recorder import active, refusal
from gkviz.frontends.tracing.tensor import Tensor, lift, require_target
from gkviz.ir import Node
from gkviz.ops import OPS
from gkviz.ops.views import per_axis

_ELEMENTWISE = (np.where, np.clip, np.round, np.around, np.fix, np.nan_to_num, np.zeros_like, np.ones_like)
_REDUCTIONS = (np.sum, np.prod, np.mean, np.var, np.std, np.any, np.all, np.max, np.min)
_UNKNOWN_SIZE = (
    "how many elements a mask picks depends on the data, so they can only be changed one by one and assigned back"
    " through the same mask, or be summed; use np.take or np.where"
)


class Masked:
    """`x[items]`, where one item is a mask and the others pick a view."""

    def __init__(self, x: Tensor, items: Sequence[Any]) -> None:
        arrays = [item for item in items if isinstance(item, Tensor) and (item.ndim or item.dtype == bool)]
        if len(arrays) > 1:
            raise refusal("a traced mask cannot share an index with another array; use np.take or np.where")
        (mask,) = arrays
        position = [item is mask for item in items].index(True)
        # A mask of rank 0 adds an axis, and picks its one element or none.
        stand_ins: list[slice | None] = [slice(None)] * mask.ndim if mask.ndim else [None]
        self._x = x
        self._lone_mask = mask if len(items) == 1 else None
        self._key = (*items[:position], *stand_ins, *items[position + 1 :])
        self._mask = mask.snapshot() if mask.ndim else mask.then("Reshape", shape=(1,))
        self._part = x[self._key].snapshot() if len(items) > 1 or not mask.ndim else x.snapshot()

        spelled = per_axis([0 if isinstance(item, Tensor) else item for item in self._key], x.ndim)
        has_ellipsis_before = any(item is ... for item in items[:position])
        before = spelled[: position + len(spelled) - len(self._key)] if has_ellipsis_before else spelled[:position]
        start = sum(not isinstance(item, int) for item in before)
        self._axes = range(start, start + self._mask.ndim)  # of the part
        if self._part.shape[start : self._axes.stop] != self._mask.shape:
            raise refusal(f"a mask that is a {mask.kind} does not match the axes that it indexes in a {x.kind}")
        # An int counts as an index array here. If a slice parts it from the mask, NumPy puts the mask's axis first.
        advanced = [at for at, item in enumerate(items) if isinstance(item, Tensor | int)]
        is_in_place = advanced[-1] - advanced[0] < len(advanced)
        self._placed = self._axes if is_in_place else range(self._mask.ndim)

    def selection(self) -> Selection:
        values = self._part if self._placed == self._axes else moveaxis(self._part, self._axes, self._placed)
        return Selection(values, self._mask, values.ndim - self._placed.stop)

    def assign(self, value: Any) -> None:
        x, mask = self._x, self._lone_mask
        if mask is not None and not isinstance(value, Selection) and np.shape(value) in ((), (1,)):
            spread = mask.reshape(mask.shape + (1,) * (x.ndim - mask.ndim)) if 0 < mask.ndim < x.ndim else mask
            x.update(x.then("MaskedFill", spread, fitted(value, x.dtype, ())))
            return
        target = self.selection()
        aligned, old = lift(target.aligned(value), self._x.dtype), target.values
        if aligned.size == 1:
            new = old.then("MaskedFill", target.spread_mask(), fitted(aligned, old.dtype, ()))
        else:
            new = target.spread_mask().then("Select", fitted(aligned, old.dtype, old.shape), old)
        self._x[self._key] = new if self._placed == self._axes else moveaxis(new, self._placed, self._axes)


class Selection(np.lib.mixins.NDArrayOperatorsMixin):
    """The elements that a mask picks.

    `values` holds the others too: it has the mask's axes where NumPy has one of unknown size, and `trailing` more.
    """

    def __init__(self, values: Tensor, mask: Tensor, trailing: int) -> None:
        self.values = values
        self._mask = mask
        self._trailing = trailing
        self._refusal = refusal(_UNKNOWN_SIZE)  # made now, to name this line even if the function returns it

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    def spread_mask(self) -> Tensor:
        """The mask, ready to broadcast against `values`."""
        return self._mask.reshape(self._mask.shape + (1,) * self._trailing) if self._trailing else self._mask

    def aligned(self, operand: Any) -> Any:
        """An operand that NumPy would broadcast against the selection, laid out to broadcast against `values`."""
        if isinstance(operand, Selection):
            if operand._trailing != self._trailing or not _is_same_value(operand._mask.node, self._mask.node):
                raise refusal("these elements were picked by different masks; make the mask once, or use np.where")
            return operand.values
        if not isinstance(operand, Tensor | list | tuple) and np.ndim(operand) == 0:
            return operand
        x = lift(operand)
        axis = x.ndim - self._trailing - 1
        if axis < 0:
            return x
        if x.shape[axis] != 1:
            raise refusal(
                "how many elements a mask picks depends on the data, so it can only set them to one number, or to"
                " others that it picks; use np.where"
            )
        return x.then("Reshape", shape=x.shape[:axis] + (1,) * self._mask.ndim + x.shape[axis + 1 :])

    def mapped(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Selection:
        """The result of an elementwise function, among whose arguments is this selection."""
        if "out" in kwargs or "where" in kwargs:
            self._refuse()
        result = function(*map(self.aligned, args), **{key: self.aligned(value) for key, value in kwargs.items()})
        if not isinstance(result, Tensor):
            self._refuse()
        return Selection(result, self._mask, self._trailing)

    def astype(self, dtype: Any) -> Selection:
        return Selection(self.values.astype(dtype), self._mask, self._trailing)

    def copy(self) -> Selection:
        return Selection(self.values, self._mask, self._trailing)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Selection:
        if method != "__call__" or ufunc.signature:
            self._refuse()
        return self.mapped(ufunc, *inputs, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in _ELEMENTWISE and "shape" not in kwargs:
            return self.mapped(function, *args, **kwargs)
        if (
            function in _REDUCTIONS
            and len(args) == 1
            and args[0] is self
            and kwargs.keys() <= {"dtype", "ddof", "initial"}
        ):
            return function(self.values, where=self.spread_mask(), **kwargs)
        raise self._refusal

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        function = getattr(np, name, None)
        if function not in _ELEMENTWISE + _REDUCTIONS:
            self._refuse()
        return lambda *args, **kwargs: function(self, *args, **kwargs)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise self._refusal

    __array__ = __len__ = __iter__ = __getitem__ = __setitem__ = __bool__ = __float__ = __int__ = __index__ = _refuse

    def __pow__(self, other: Any) -> Selection:
        return self.mapped(operator.pow, self, other)  # the operator takes shortcuts that the ufunc does not


def _in_place(name: str) -> Callable[..., Selection]:
    def method(self: Selection, other: Any) -> Selection:
        result = getattr(self, f"__{name}__")(other).values
        require_target(self.values, result.dtype)
        self.values = lift(result, self.dtype).stretched(self.values.shape)
        return self

    return method


for _name in BINARY:
    setattr(Selection, f"__i{_name}__", _in_place(_name))


def _is_same_value(first: Node, second: Node) -> bool:
    """Whether two nodes are sure to be equal, as those of `x < 0` written twice are, unless x changed in between."""
    recorder = active.get()
    assert recorder
    pending, seen = [(first, second)], set()
    while pending:
        a, b = pending.pop()
        if a.id == b.id or (a.id, b.id) in seen:
            continue
        seen.add((a.id, b.id))
        if isinstance(a.value, np.ndarray) and isinstance(b.value, np.ndarray):
            if (a.type, a.value.tobytes()) != (b.type, b.value.tobytes()):
                return False
            continue
        is_overwritten = any(recorder.last_assign.get(operand, 0) > min(a.id, b.id) for operand in a.inputs)
        if a.op not in OPS or _form(a) != _form(b) or is_overwritten:
            return False
        pending += zip(recorder.editor.operands(a), recorder.editor.operands(b), strict=True)
    return True


def _form(node: Node) -> tuple[Any, ...]:
    return node.graph, node.op, node.type, repr(node.attrs), len(node.inputs)
