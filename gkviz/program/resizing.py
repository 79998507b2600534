"""A graph at other input sizes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gkviz.ir import Editor, Module, Node, TensorType, Type
from gkviz.ir.types import tensors_in
from gkviz.program.baked_sizes import BakedSizes
from gkviz.program.type_flow import changed_types, infer_types


def resized(module: Module, inputs: Mapping[str, TensorType], values: Mapping[str, Any]) -> Module:
    """An InputError names each op that holds a number which may depend on a changed size, unless `values` has it."""
    editor = Editor(module)
    infer_types(editor)  # a baked size shows only against the old types
    module = editor.snapshot()
    baked = BakedSizes(module, inputs, values)

    def rule(node: Node, operands: list[Type]) -> Type:
        return baked.result(node, operands) if any(tensors_in(node.type)) else node.type

    for key, type_ in changed_types(module, inputs.values(), rule).items():
        editor.update(key, type=type_)
    baked.apply(editor)
    editor.take_changes()
    return editor.snapshot()
