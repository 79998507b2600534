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
from gkviz.ir.types import HALVES, Shape, tensors_in
from gkviz.ops import OPS
from gkviz.ops.meaning import specialise
from gkviz.ops.views import is_reshape

_NO_SIZES = ("axis", "axes", "dim", "perm", "mask", "format", "mode", "stride", "dilation", "group", "type", "stitch")
_SCALINGS = ("Mul", "RealDiv")
MAX_LISTED = 8


class BakedSizes:
    def __init__(self, module: Module, inputs: Mapping[str, TensorType], values: Mapping[str, Any]) -> None:
        for name in values.keys() - module.steps.keys():
            raise InputError(f"values has {name!r}, and the program has no op of that name")
        self._module, self._values = module, values
        self._sizes: set[int] = set()  # that have changed, and the counts and totals that follow from them
        self._sums: dict[int, tuple[int, bool]] = {}  # how many elements each sum took, and whether that changed
        self._attrs: dict[int, Mapping[str, Any]] = {}
        self._doubts: dict[str, str] = {}
        self._ops: list[Node] = []
        for param, new in zip(module.params(module.entry), inputs.values(), strict=True):
            self._note(param.type, new)

    def result(self, node: Node, types: Sequence[Type]) -> Type:
        """An op's new type."""
        old = [operand.type for operand in self._module.operands(node)]
        given, changed = self._values.get(node.name), old != list(types)
        self._ops.append(node)
        attrs = dict(node.attrs)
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
        for node in self._ops:
            constants = [x for x in self._module.operands(node) if isinstance(x.value, np.ndarray)]
            given = self._values.get(node.name)
            if given is None:
                for number in (x for x in constants if x.value.size == 1 and self._may_be_a_size(node, x)):
                    self._doubts.setdefault(node.name, f"{node.label} has the constant {number.value.item():.6g}")
            elif not isinstance(given, Mapping) and "shape" not in node.attrs:
                editor.rewire(
                    node.id, {_sole(node, constants).id: editor.constant(_like(node, given, constants[0])).id}
                )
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

    def _note(self, old: Type, new: Type) -> None:
        for before, after in zip(tensors_in(old), tensors_in(new), strict=False):
            if before.static and before.shape != after.shape:
                pairs = zip(before.shape, after.shape, strict=False)
                self._sizes |= {size for size, now in pairs if size != now} | {before.size}

    def _count(self, node: Node, old: Sequence[Any], new: Sequence[Any]) -> None:
        if node.op == "ReduceSum" and isinstance(old[0], TensorType) and old[0].static:
            before, after = (math.prod(x[0].shape[axis] for axis in node.attrs["axis"]) for x in (old, new))
            self._sums[node.id] = (before, before != after)
            self._sizes |= {before} if before != after else set()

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
                is_sized = self._sizes.intersection(numbers) or (name == "shape" and moved)
                if is_sized and not any(word in name for word in _NO_SIZES):
                    yield name

    def _may_be_a_size(self, node: Node, constant: Node) -> bool:
        value, module = abs(float(constant.value.item())), self._module
        tolerance = 1e-2 if constant.tensor.dtype in HALVES else 1e-4

        def is_near(*numbers: float) -> bool:
            return any(math.isclose(value, n**power, rel_tol=tolerance) for n in numbers if n > 0 for power in (1, -1))

        def passes_on(key: int) -> Sequence[int]:
            op = module[key]
            is_scaled = op.op in _SCALINGS and any(x.kind is Kind.CONSTANT for x in module.operands(op))
            return op.inputs if is_scaled or op.op in ("Cast", "Neg") or is_reshape(OPS.get(op.op)) else ()

        sums = [self._sums[key] for key in reachable([node.id], passes_on) if key in self._sums]
        if node.op in _SCALINGS and sums:  # a factor on a sum may hold its count in any form
            count, has_changed = sums[0]
            if has_changed or is_near(count):
                return has_changed and (value != 1 or count == 1)
        forms = (form for n in self._sizes if n > 1 for form in (n, n - 1, n / 2, n * 2, math.sqrt(n)))
        corrects = any(math.isclose(value, n / (n - 1), rel_tol=1e-6) for n in self._sizes if n > 1)
        return value not in (0, 1) and (is_near(*forms) or corrects)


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


def _sole(node: Node, constants: Sequence[Node]) -> Node:
    if len(constants) != 1:
        raise InputError(f"{node.label} has {len(constants)} constant operands; give its settings as a dict")
    return constants[0]


def _like(node: Node, given: Any, constant: Node) -> Any:
    try:
        return np.broadcast_to(np.asarray(given, constant.value.dtype), constant.value.shape).copy()
    except (TypeError, ValueError):
        raise InputError(f"the value for {node.label} should be a {constant.type}, and is {given!r:.40}") from None
