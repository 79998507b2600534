"""A graph that has no source, at other input sizes.

Its numbers stay as they are, but for those that no longer fit. If any size changes, every number becomes
unconfirmed, whatever its value: the file cannot say which were computed from a size.
"""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from gkviz.ir import UNKNOWN, Editor, InputError, Kind, Module, Node, TensorType, Type
from gkviz.ir.types import tensors_in, type_of
from gkviz.ops import OPS
from gkviz.ops.host import HOST
from gkviz.ops.meaning import specialise
from gkviz.ops.reductions import reduced_shape
from gkviz.program.baked_sizes import fitted_constant, indices_out_of_range, loop_bounds_out_of_range
from gkviz.program.file_numbers import Key, Number, holds_arrays, numbers_in
from gkviz.program.given_values import GivenValues, Values
from gkviz.program.result_types import TypeRule, are_static
from gkviz.program.size_solver import SizeSolver
from gkviz.program.type_flow import changed_types, infer_types
from gkviz.program.unconfirmed import Status, most_doubtful, record, unconfirmed_in


def resized(module: Module, inputs: Mapping[str, TensorType], values: Values) -> Module:
    """The graph with these types for the inputs that are named, and with its unconfirmed numbers recorded.

    The other inputs change only where an op needs them to. It is an InputError if the ops cannot be made to fit.
    """
    earlier = {number.name: number.status for number in unconfirmed_in(module)}
    module = _prepared(module)
    given = GivenValues(module, values, earlier)
    ops = (node for node in module.nodes.values() if node.kind is Kind.APPLY and node.op not in HOST)
    rules = {node.id: TypeRule(module, node) for node in ops}

    params = {param.id: inputs[param.name] for param in module.params(module.entry) if param.name in inputs}
    fixed: dict[int, Type] = {key: type_ for key, type_ in params.items() if isinstance(module[key].type, TensorType)}
    fixed |= {key: type_of(value) for key, value in given.constants.items()}
    solver = SizeSolver(module, rules, given.settings)
    solver.solve(fixed)
    plain = _Resized(module, rules, given, solver, fixed)
    if solver.follow_input_sizes():
        with contextlib.suppress(InputError):  # a size may equal an input's by chance
            return _Resized(module, rules, given, solver, fixed).finish(earlier)
    return plain.finish(earlier)


def _prepared(module: Module) -> Module:
    """The graph with every type that can be known, and a constant of its own for each use of one."""
    editor = Editor(module)
    infer_types(editor)
    used: set[int] = set()
    for node in module.nodes.values():
        inputs = list(node.inputs)
        for position, operand in enumerate(module.operands(node)):
            if operand.id in used and holds_arrays(operand.value):
                inputs[position] = editor.constant(operand.value, operand.type).id
            used.add(operand.id)
        if tuple(inputs) != node.inputs:
            editor.update(node.id, inputs=tuple(inputs))
    return editor.snapshot()


class _Resized:
    """A graph, edited to the sizes that a solver has found."""

    def __init__(
        self,
        module: Module,
        rules: Mapping[int, TypeRule],
        given: GivenValues,
        solver: SizeSolver,
        fixed: Mapping[int, Type],
    ) -> None:
        self._old, self._rules, self._given = module, rules, given
        self._conflicts = solver.conflicts
        self._editor = Editor(module)
        self._fitted_constants: dict[int, Status] = {}
        self._fitted_settings: dict[tuple[int, Key], Status] = {}
        for node in module.nodes.values():
            type_ = solver.type_of(node)
            if holds_arrays(node.value):
                self._set_constant(node, type_)
            elif node.kind is not Kind.CONSTANT and fixed.get(node.id, type_) != node.type:
                self._editor.update(node.id, type=fixed.get(node.id, type_))
        for key in solver.fitted.keys() | given.settings.keys():
            changes, status = solver.fitted.get(key, ({}, Status.UNCHANGED))
            self._editor.update(key, attrs={**module[key].attrs, **changes, **given.settings.get(key, {})})
            self._fitted_settings.update({(key, name): status for name in changes})

    def finish(self, earlier: Mapping[str, Status]) -> Module:
        """Check the types, and record what is unconfirmed. `earlier` is what was so before this resizing."""
        editor = self._editor
        try:
            if editor.has_changes:
                self._check_types()
        except InputError as error:
            conflict = f" In this graph, {self._conflicts[0]}." if self._conflicts else ""
            raise InputError(
                f"at the new sizes, {error}.{conflict} Give other shapes, or new `values` for the constants and "
                "settings that hold an old size"
            ) from None
        record(editor, self._unconfirmed(earlier))
        editor.take_changes()
        return editor.snapshot()

    def _check_types(self) -> None:
        editor = self._editor
        inputs = [param.type for param in editor.params(editor.entry)]
        for key, type_ in changed_types(editor.snapshot(), inputs, self._result_type).items():
            editor.update(key, type=type_)
        for key, rule in self._rules.items():
            node = editor[key]
            operands = [operand.type for operand in editor.operands(node)]
            if rule.is_known and are_static(operands):
                # The types have not flowed into a function that only an unknown op calls.
                if self._result_type(node, operands) != node.type:
                    raise InputError(f"{node.label} does not give the {node.type} that its readers need")
                if self._is_affected(node, operands):
                    self._finish_op(node, operands)

    def _set_constant(self, node: Node, wanted: Type) -> None:
        value, status = _fitted(node.value, self._given.constants.get(node.id), wanted)
        if value is not node.value:
            self._editor.update(node.id, value=value, type=type_of(value))
            self._fitted_constants[node.id] = status

    def _is_affected(self, node: Node, operands: list[Type]) -> bool:
        return operands != self._rules[node.id].operands or node.attrs != self._old[node.id].attrs

    def _result_type(self, node: Node, operands: list[Type]) -> Type:
        rule = self._rules.get(node.id)
        if rule is None or not rule.is_known or not are_static(operands):
            return node.type
        return rule(operands, node.attrs) if self._is_affected(node, operands) else rule.node.type

    def _finish_op(self, node: Node, operands: list[Type]) -> None:
        """Bring an op's new settings to their normal form, and its constant indices and loop bounds into range."""
        editor, old = self._editor, self._old[node.id]
        attrs = {**node.attrs, **specialise(node._replace(type=UNKNOWN), operands).attrs}
        if node.attrs != old.attrs or "pad_list" in attrs:
            changes = {name: value for name, value in attrs.items() if old.attrs.get(name) != value}
            written = node.written and node.written._replace(attrs={**node.written.attrs, **changes})
            editor.update(node.id, attrs=attrs, written=written)
        for constant, wrapped in indices_out_of_range(editor, node._replace(attrs=attrs)):
            if constant.id in self._given.constants:
                raise InputError(f"the indices given for {node.label} are out of range")
            editor.update(constant.id, value=wrapped)
            self._fitted_constants[constant.id] = Status.PLACEHOLDER
        if not are_static(self._rules[node.id].operands):
            return
        for bound, lowered in loop_bounds_out_of_range(self._old, editor, node._replace(attrs=attrs)):
            if bound.id not in self._given.constants and lowered < editor[bound.id].value:
                editor.update(bound.id, value=lowered)
                self._fitted_constants[bound.id] = Status.PLACEHOLDER

    def _unconfirmed(self, earlier: Mapping[str, Status]) -> dict[str, Status]:
        old, new = self._old, self._editor.snapshot()
        # No number can have been computed from a size that was dynamic.
        has_new_sizes = any(
            isinstance(before.type, TensorType) and not before.type.admits(after.tensor.shape)
            for before, after in zip(old.params(old.entry), new.params(new.entry), strict=True)
        )
        statuses = dict(earlier)
        for number in numbers_in(new):
            status = self._status(number)
            if self._given.gives(number):
                statuses.pop(number.name, None)
            elif (has_new_sizes or status is not Status.UNCHANGED) and not self._is_certain(number):
                statuses[number.name] = most_doubtful(status, earlier.get(number.name, status))
        return {
            name: status
            for name, status in statuses.items()
            if status is Status.PLACEHOLDER or not self._given.keeps(name)
        }

    def _status(self, number: Number) -> Status:
        if isinstance(number.key, int):
            return self._fitted_constants.get(number.node.inputs[number.key], Status.UNCHANGED)
        if np.array_equal(number.value, self._old[number.node.id].attrs.get(number.key, ())):
            return Status.UNCHANGED
        return self._fitted_settings.get((number.node.id, number.key), Status.UNCHANGED)

    def _is_certain(self, number: Number) -> bool:
        """Whether the number is the target of a Reshape that leaves no choice.

        That is one which flattens its operand, restores the axes that a reduction dropped, or only adds and drops
        axes of size 1 on a tensor that has kept its shape.
        """
        if number.node.op != "Reshape" or number.key != "shape" or not isinstance(number.node.type, TensorType):
            return False
        versions = [(module, module[number.node.id]) for module in (self._old, self._editor)]
        if len(number.node.tensor.shape) <= 1:
            return True
        if all(_restores_reduced_axes(module.nodes, node) for module, node in versions):
            return True
        (source, target), now = [(module[node.inputs[0]].type, node.type) for module, node in versions]
        return (source, target) == now and _sizes_above_one(source) == _sizes_above_one(target)


def _fitted(old: Any, given: Any, wanted: Type) -> tuple[Any, Status]:
    """A constant's new value: the one given, or else its old one at the shape that is now wanted."""
    if type(old) is tuple:
        items = zip(old, given or [None] * len(old), getattr(wanted, "items", [UNKNOWN] * len(old)), strict=True)
        values, statuses = zip(*(_fitted(*item) for item in items), strict=True) if old else ((), ())
        return values, most_doubtful(*statuses)
    if not holds_arrays(old) or not isinstance(wanted, TensorType):
        return old, Status.UNCHANGED
    if given is None:
        return fitted_constant(old, wanted.shape)
    return (given if given.ndim else np.full(wanted.shape, given, old.dtype)), Status.UNCHANGED


def _restores_reduced_axes(nodes: Mapping[int, Node], reshape: Node) -> bool:
    reduction = nodes[reshape.inputs[0]]
    is_reduction = reduction.op in OPS and {"axis", "keep_dims"} <= OPS[reduction.op].settings.keys()
    if not is_reduction or not isinstance(reduction.attrs.get("axis"), tuple):
        return False
    reduced = nodes[reduction.inputs[0]].type
    settings = {"axis": reduction.attrs["axis"], "keep_dims": True}
    return isinstance(reduced, TensorType) and reshape.tensor.shape == reduced_shape(reduced.shape, settings)


def _sizes_above_one(type_: Type) -> list[int]:
    return [size for tensor in tensors_in(type_) for size in tensor.shape if size != 1]
