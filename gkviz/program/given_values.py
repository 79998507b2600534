"""Reading the `values` argument of `with_shapes`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, Final, Literal, TypeAlias

import numpy as np

from gkviz.ir import InputError, Kind, Module, Node
from gkviz.ir.types import FLOATS, Array, type_of
from gkviz.ops import OPS
from gkviz.program.file_numbers import Key, Number, holder_name, holds_arrays, numbers_in, numbers_of

Values: TypeAlias = Mapping[str, Any] | Literal["keep"] | None

KEEP: Final = "keep"
_SAME_VALUE_TOLERANCE = 1e-6  # relative; the same formula may round differently in float32


class GivenValues:
    """The user's answers for one graph: new constants, new settings, and the numbers to keep."""

    def __init__(self, module: Module, values: Values, removed: Collection[str] = ()) -> None:
        """`removed` names unconfirmed numbers that are no longer in the graph, and so can only be kept."""
        if not (values is None or is_keep(values) or isinstance(values, Mapping)):
            raise InputError(f'values is a dict by the name of an op, or "keep", and not {values!r:.40}')
        self.constants: dict[int, Any] = {}  # by the constant's id; one of rank 0 fills whatever shape is needed
        self.settings: dict[int, dict[str, Any]] = defaultdict(dict)  # by the op's id
        self._module = module
        self._keeps_all = is_keep(values)
        self._kept: set[str] = set()
        if not isinstance(values, Mapping):
            return

        numbers = {number.name: number for number in numbers_in(module)}
        holders = {
            holder_name(module, node): node
            for node in module.nodes.values()
            if node.kind in (Kind.APPLY, Kind.CALL, Kind.RETURN)
        }
        for name, value in values.items():
            if name in holders:
                self._read_for_op(holders[name], value)
            elif is_keep(value) and (name in numbers or name in removed):
                self._kept.add(name)
            elif name in numbers:
                self._read(numbers[name].node, numbers[name].key, value)
            else:
                raise InputError(f"values has {name!r}, and the program has no op of that name")

    def keeps(self, name: str) -> bool:
        return self._keeps_all or name in self._kept

    def gives(self, number: Number) -> bool:
        """Whether the number has a new value. New bounds for a slice also stand for its strides of 1."""
        if isinstance(number.key, int):
            return number.node.inputs[number.key] in self.constants
        given = self.settings.get(number.node.id, {})
        if number.key == "strides" and given.keys() & {"begin", "end"} and np.all(np.equal(number.value, 1)):
            return True
        return number.key in given

    def changes_nothing(self) -> bool:
        """Whether each new value is the one that the graph has already."""
        pairs = [(self._module[key].value, value) for key, value in self.constants.items()]
        for key, settings in self.settings.items():
            pairs += [(self._module[key].attrs.get(name), value) for name, value in settings.items()]
        return all(_is_same(old, new) for old, new in pairs)

    def _read_for_op(self, node: Node, value: Any) -> None:
        numbers = numbers_of(self._module, node)
        if is_keep(value):
            self._kept.update(number.name for number in numbers)
        elif isinstance(value, Mapping):
            for key, item in value.items():
                if is_keep(item):
                    self._kept.update(number.name for number in numbers if number.key == key)
                else:
                    self._read(node, key, item)
        else:
            self._read(node, _main_key(node, numbers), value)

    def _read(self, node: Node, key: Key, value: Any) -> None:
        operands = dict(enumerate(self._module.operands(node)))
        if isinstance(key, int) and key in operands and holds_arrays(operands[key].value):
            self.constants[operands[key].id] = _as_constant(node, operands[key].value, value)
        elif isinstance(key, str) and node.op in OPS and (key in OPS[node.op].settings or key in node.attrs):
            self.settings[node.id][key] = _as_setting(value)
        else:
            raise InputError(f"{node.label} has no setting or constant operand {key!r}")


def is_keep(value: Any) -> bool:
    return isinstance(value, str) and value == KEEP


def _main_key(node: Node, numbers: list[Number]) -> Key:
    """What a bare value for an op stands for: its shape, or else its one constant, or else its one setting."""
    if "shape" in node.attrs:
        return "shape"
    candidates = [number for number in numbers if isinstance(number.key, int)] or numbers
    if len(candidates) == 1:
        return candidates[0].key
    if not candidates:
        raise InputError(f"values has {node.label}, which holds no constant")
    names = ", ".join(repr(number.name) for number in numbers)
    raise InputError(f"{node.label} holds several constants, so name the one that is meant: {names}")


def _as_constant(node: Node, old: Any, given: Any) -> Any:
    """`given` in the dtype of `old`, and with its rank unless it is a single number."""
    problem = InputError(f"the value for {node.label} should be a {type_of(old)}, and is {given!r:.40}")
    if type(old) is tuple:
        if not isinstance(given, tuple | list) or len(given) != len(old):
            raise problem
        pairs = zip(old, given, strict=True)
        return tuple(_as_constant(node, item, new) if holds_arrays(item) else item for item, new in pairs)
    try:
        exact = np.asarray(given)
        if exact.dtype.kind not in "biu" and exact.dtype.name not in FLOATS:
            raise problem
        with np.errstate(all="ignore"):
            new: Array = exact.astype(old.dtype)
        if old.dtype.name in FLOATS:  # it may be rounded, but must not overflow
            fits = np.array_equal(np.isfinite(new), np.isfinite(exact))
        else:
            fits = np.array_equal(new, exact)
        if not fits:
            raise problem
        return new if new.ndim in (0, old.ndim) else np.broadcast_to(new, old.shape).copy()
    except (TypeError, ValueError):
        raise problem from None


def _as_setting(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return tuple(_as_setting(item) for item in value) if isinstance(value, tuple | list) else value


def _is_same(old: Any, new: Any) -> bool:
    try:
        return bool(np.allclose(np.asarray(old, float), np.asarray(new, float), rtol=_SAME_VALUE_TOLERANCE, atol=0))
    except (TypeError, ValueError):
        return False
