"""The numbers in a file that may stand for a size, such as a Reshape's target or the 1/n of a mean.

When a size changes, none of them is guessed: the user gives its new value, or the change is refused.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gkviz.ir import UNKNOWN, Editor, InputError, Kind, Module, Node, TensorType, TupleType, Type
from gkviz.ir.dag import reachable
from gkviz.ir.types import Array, Shape, tensors_in
from gkviz.ops import OPS
from gkviz.ops.meaning import specialise
from gkviz.ops.views import is_reshape
from gkviz.program.size_numbers import Sizes, is_near

_NO_SIZES = ("axis", "axes", "dim", "perm", "mask", "format", "mode", "stride", "dilation", "group", "type", "stitch")
_SCALINGS = ("Mul", "RealDiv")
MAX_LISTED = 8


class BakedSizes:
    def __init__(self, module: Module, inputs: Mapping[str, TensorType], values: Mapping[str, Any]) -> None:
        if not isinstance(values, Mapping):
            raise InputError(f"values is a dict by the name of an op, not a {type(values).__name__}")
        for name in values.keys() - module.steps.keys():
            raise InputError(f"values has {name!r}, and the program has no op of that name")
        self._module, self._values = module, values
        self._sizes = Sizes()
        self._sums: dict[int, tuple[int, bool]] = {}  # how many elements each sum took, and whether that changed
        self._attrs: dict[int, Mapping[str, Any]] = {}
        self._doubts: dict[str, str] = {}
        for param, new in zip(module.params(module.entry), inputs.values(), strict=True):
            self._note(param.type, new)

    def result(self, node: Node, types: Sequence[Type]) -> Type:
        """An op's new type."""
        old = [operand.type for operand in self._module.operands(node)]
        given, attrs = self._values.get(node.name), dict(node.attrs)
        if replaced := self._replaced(node):
            pairs = zip(node.inputs, types, strict=True)
            types = [TensorType.of(replaced[key]) if key in replaced else type_ for key, type_ in pairs]
        changed = old != list(types)
        if isinstance(given, Mapping) or (given is not None and "shape" in attrs):
            attrs |= given if isinstance(given, Mapping) else {"shape": given}
        elif changed and node.op == "Reshape" and (carried := _carried(old[0], node.type, types[0])):
            attrs["shape"] = carried
        elif setting := next(self._sized_settings(node, old, types), None):
            self._doubts[node.name] = f"{node.label} has the {setting} {node.attrs[setting]}"
            return UNKNOWN
        if UNKNOWN in types:  # it follows an op that is in doubt
            return UNKNOWN
        self._count(node, old, types)
        if given is None and changed and self._has_stale_indices(node, old, types):
            self._doubts[node.name] = f"{node.label} has constant indices"
        if not changed and attrs == node.attrs:
            return node.type
        try:  # a declared type would overrule the settings
            exact = specialise(node._replace(attrs=attrs, type=UNKNOWN), types)
            natural = specialise(node._replace(type=UNKNOWN), old).type
        except InputError as error:
            raise InputError(f"at the new sizes, {error}") from None
        self._attrs[node.id] = attrs | dict(exact.attrs) if attrs != node.attrs else attrs
        new = _as_declared(node, natural, exact.type)
        self._note(node.type, new)
        return new

    def apply(self, editor: Editor) -> None:
        """Make the changes, or refuse with all that is in doubt."""
        for node in self._module.steps.values():
            if node.name not in self._values and (number := self._doubtful_constant(node)) is not None:
                self._doubts.setdefault(node.name, f"{node.label} has the constant {number:.6g}")
            if replaced := self._replaced(node):
                editor.rewire(node.id, {key: editor.constant(value).id for key, value in replaced.items()})
            if self._attrs.get(node.id, node.attrs) != node.attrs:
                changed = {key: value for key, value in self._attrs[node.id].items() if node.attrs.get(key) != value}
                written = node.written and node.written._replace(attrs={**node.written.attrs, **changed})
                editor.update(node.id, attrs=self._attrs[node.id], written=written)
        if doubts := list(self._doubts.values()):
            more = f"; and {len(doubts) - MAX_LISTED} more" * (len(doubts) > MAX_LISTED)
            raise InputError(
                f"some numbers may depend on a size that changes: {'; '.join(doubts[:MAX_LISTED])}{more}. Give the "
                f"new value of each, or its old one if it stays, as in values={{{next(iter(self._doubts))!r}: ...}}"
            )

    def _constants(self, node: Node) -> list[Node]:
        operands = [] if node.op == "TupleGetItem" else self._module.operands(node)
        return [x for x in operands if isinstance(x.value, np.ndarray)]

    def _replaced(self, node: Node) -> dict[int, Array]:
        """The constant operand that the user gives a value for, and that value. A number fills the old shape."""
        if (given := self._values.get(node.name)) is None or isinstance(given, Mapping) or "shape" in node.attrs:
            return {}
        if len(constants := self._constants(node)) != 1:
            raise InputError(f"{node.label} has {len(constants)} constant operands; give its settings as a dict")
        (old,) = constants
        try:
            new = np.array(given, old.value.dtype)
            return {old.id: new if new.ndim == old.value.ndim else np.broadcast_to(new, old.value.shape).copy()}
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"the value for {node.label} should be a {old.type}, and is {given!r:.40}") from None

    def _note(self, old: Type, new: Type) -> None:
        for before, after in zip(tensors_in(old), tensors_in(new), strict=False):
            self._sizes.note(before, after)

    def _has_stale_indices(self, node: Node, old: Sequence[Any], new: Sequence[Any]) -> bool:
        if (op := OPS.get(node.op)) is None or op.index_limit is None:
            return False
        is_constant = self._module[node.inputs[op.index_operand]].kind is Kind.CONSTANT
        return is_constant and op.index_limit(old, node.attrs) != op.index_limit(new, node.attrs)

    def _count(self, node: Node, old: Sequence[Any], new: Sequence[Any]) -> None:
        if node.op == "ReduceSum" and isinstance(old[0], TensorType) and old[0].static:
            before, after = (math.prod(x[0].shape[axis] for axis in node.attrs["axis"]) for x in (old, new))
            self._sums[node.id] = (before, before != after)

    def _sized_settings(self, node: Node, old: Sequence[Any], new: Sequence[Any]) -> Iterator[str]:
        shapes = [getattr(types[0], "shape", ()) if types else () for types in (old, new)]
        moved = [axis for axis, pair in enumerate(zip(*shapes, strict=False)) if pair[0] != pair[1] and pair[0] >= 0]
        if node.op == "StridedSlice":  # an axis that is taken whole, or not named, is safe
            whole = node.attrs["begin_mask"] & node.attrs["end_mask"] & ~node.attrs["shrink_axis_mask"]
            shifts = node.attrs["ellipsis_mask"] or node.attrs["new_axis_mask"]
            if any(shifts or (axis < len(node.attrs["end"]) and not whole >> axis & 1) for axis in moved):
                yield "end"
        elif "kernel_size" in node.attrs:  # the padding was worked out for the image
            yield from ["pad_list"] * any(moved)
        else:
            for name, value in node.attrs.items():
                numbers = [n for n in (value if type(value) is tuple else [value]) if type(n) in (int, float)]
                is_sized = self._sizes.changed.intersection(numbers) or (name == "shape" and moved)
                if is_sized and not any(word in name for word in _NO_SIZES):
                    yield name

    def _doubtful_constant(self, node: Node) -> float | None:
        """A table of many numbers, such as a weight, is taken to hold no size."""
        for constant in self._constants(node):
            dtype = constant.tensor.dtype
            if dtype != "bool" and len(numbers := np.unique(constant.value.astype(float)).tolist()) <= MAX_LISTED:
                for number in numbers:
                    if (
                        self._may_be_a_size(node, number, dtype)
                        if len(numbers) == 1
                        else self._sizes.resembles(number, dtype)
                    ):
                        return float(number)
        return None

    def _may_be_a_size(self, node: Node, value: float, dtype: str) -> bool:
        module, sizes = self._module, self._sizes

        def passes_on(key: int) -> Sequence[int]:
            op = module[key]
            is_scaled = op.op in _SCALINGS and any(x.kind is Kind.CONSTANT for x in module.operands(op))
            return op.inputs if is_scaled or op.op in ("Cast", "Neg") or is_reshape(OPS.get(op.op)) else ()

        sums = [self._sums[key] for key in reachable([node.id], passes_on) if key in self._sums]
        if node.op in _SCALINGS and sums:  # a factor on a sum may hold its count in any form
            count, has_changed = sums[0]
            if has_changed or is_near(value, [count], dtype):
                return has_changed and (value != 1 or count == 1)
        is_idle_factor = value == 1 and node.op in _SCALINGS and 1 in sizes.changed
        return is_idle_factor or sizes.resembles(value, dtype) or sizes.is_unexplained(value, dtype)


def _as_declared(node: Node, natural: Type, new: Type) -> Type:
    """A file chooses an op's dtype, and may give it more or fewer axes of size 1 than its rule does."""
    if isinstance(node.type, TupleType) and isinstance(natural, TupleType) and isinstance(new, TupleType):
        triples = zip(node.type.items, natural.items, new.items, strict=True)
        return TupleType(tuple(_as_declared(node._replace(type=old), a, b) for old, a, b in triples))
    assert isinstance(new, TensorType)
    shape = (
        new.shape if len(node.tensor.shape) == len(getattr(natural, "shape", ())) else _carried(natural, node.type, new)
    )
    return TensorType(new.shape if shape is None else shape, node.tensor.dtype)


def _carried(source: Any, target: Any, new: Any) -> Shape | None:
    """`target` at the sizes of `new`, if it is only `source` with other axes of size 1."""
    if not all(isinstance(type_, TensorType) for type_ in (source, target, new)):
        return None
    sizes = [now for size, now in zip(source.shape, new.shape, strict=False) if size != 1]
    if [n for n in source.shape if n != 1] != [n for n in target.shape if n != 1] or math.prod(sizes) != new.size:
        return None
    return tuple(1 if size == 1 else sizes.pop(0) for size in target.shape)
