"""The Python numbers among the operands of a dump's ops, which adapt to the tensors beside them."""

from __future__ import annotations

import contextlib
from collections.abc import Collection

import numpy as np

from gkviz.frontends.normalise import spelling_of
from gkviz.ir import UNKNOWN, Editor, InputError, Node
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
    """Round each number that meets a half tensor, so that `EqScalar(x, 0.1)` holds where x is float16's 0.1."""
    binary = {key: positions[0] for key, positions in scalars.items() if len(editor[key].inputs) == 2 and positions}
    tensors = {key: editor[editor[key].inputs[1 - position]] for key, position in binary.items()}
    inferred = {}
    if any(tensor.type == UNKNOWN for tensor in tensors.values()):
        with contextlib.suppress(InputError):
            inferred = inferred_types(editor.snapshot())
    for key, position in binary.items():
        dtype = getattr(inferred.get(tensors[key].id, tensors[key].type), "dtype", None)
        inputs = list(editor[key].inputs)
        number = editor[inputs[position]].value
        if dtype in HALVES and isinstance(number, np.ndarray):
            with np.errstate(over="ignore"):
                inputs[position] = editor.constant(number.astype(dtype)).id
            editor.update(key, inputs=tuple(inputs))
