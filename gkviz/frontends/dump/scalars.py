"""The Python numbers among the operands of a dump's ops, which adapt to the tensors beside them."""

from __future__ import annotations

import contextlib
from collections.abc import Collection

import numpy as np

from gkviz.frontends.normalise import spelling_of
from gkviz.ir import UNKNOWN, Editor, InputError, Node, TensorType
from gkviz.ir.types import HALVES
from gkviz.ops import OPS
from gkviz.ops.elementwise import Elementwise
from gkviz.ops.promotion import SPECIAL_SPELLINGS
from gkviz.program.type_flow import inferred_types

# Beside the spellings that end in "Scalar": the ops whose last operand does not count as a tensor.
_LAST_IS_SCALAR = ("Muls", "Divs", "DivMods", "Addcmul", "AddcmulExt", "Addcdiv", "AddcdivExt")


def adapt_scalars(editor: Editor, numbers: Collection[int]) -> None:
    """Prepare a dump's ops for MindSpore's promotion. `numbers` are the constants that were written as bare numbers."""
    ops = [node for node in editor.nodes.values() if node.written and node.op in OPS]
    scalars = {node.id: _scalar_positions(node, numbers) for node in ops}
    for node in ops:
        if node.type == UNKNOWN:
            _note_promotion(editor, node, scalars[node.id])
    _round_to_halves(editor, {node.id: scalars[node.id] for node in ops if isinstance(OPS[node.op], Elementwise)})


def _scalar_positions(node: Node, numbers: Collection[int]) -> tuple[int, ...]:
    spelling = spelling_of(node)
    if spelling == "RemainderScalarTensor":  # MindSpore promotes this one's number as it would a tensor
        return ()
    positions = {position for position, operand in enumerate(node.inputs) if operand in numbers}
    if node.inputs and (spelling.endswith("Scalar") or spelling in _LAST_IS_SCALAR):
        positions.add(len(node.inputs) - 1)
    return tuple(sorted(positions))


def _note_promotion(editor: Editor, node: Node, scalars: tuple[int, ...]) -> None:
    """Leave what `undeclared_type` needs among the attributes, which passes and `save` keep."""
    attrs = dict(node.attrs)
    if scalars:
        attrs["scalars"] = scalars
    if spelling_of(node) in SPECIAL_SPELLINGS:
        attrs["spelled_as"] = spelling_of(node)
    editor.update(node.id, attrs=attrs)


def _round_to_halves(editor: Editor, scalars: dict[int, tuple[int, ...]]) -> None:
    """Round each number that meets a half tensor, so that `EqScalar(x, 0.1)` holds where x is float16's 0.1.

    `scalars` gives the positions of the numbers among each op's operands, by the op's id.
    """
    pairs = []  # each binary op that has a number, the position of that number, and the other operand
    for node_id, positions in scalars.items():
        node = editor[node_id]
        if len(node.inputs) == 2 and positions:
            pairs.append((node, positions[0], editor[node.inputs[1 - positions[0]]]))
    inferred = {}
    if any(tensor.type == UNKNOWN for _, _, tensor in pairs):
        with contextlib.suppress(InputError):
            inferred = inferred_types(editor.snapshot())
    for node, position, tensor in pairs:
        type_ = inferred.get(tensor.id, tensor.type)
        number = editor[node.inputs[position]].value
        if isinstance(type_, TensorType) and type_.dtype in HALVES and isinstance(number, np.ndarray):
            inputs = list(node.inputs)
            with np.errstate(over="ignore"):
                inputs[position] = editor.constant(number.astype(type_.dtype)).id
            editor.update(node.id, inputs=tuple(inputs))
