"""The reference: a program run op by op in NumPy."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gkviz.ir import InputError, Kind, Node
from gkviz.ir.types import Array, type_of
from gkviz.ops.meaning import cannot_run, compute, specialise
from gkviz.ops.table import Backend
from gkviz.program.arguments import checked_arguments, is_cupy
from gkviz.program.interpreter import Action, Interpreter, flat_outputs
from gkviz.program.memory import out_of_memory, require_memory
from gkviz.program.program import Program

_REFERENCE = Backend(np, reference=True)


def evaluate(
    program: Program, inputs: Mapping[str, Any], *, watch: Callable[[Node, Sequence[Array], Any], None] | None = None
) -> tuple[Array, ...]:
    """The program's outputs, as a flat tuple. `Assign` writes into the arrays in `inputs`.

    `watch(node, operands, result)` is called for each op as it runs.
    """
    if not isinstance(program, Program):
        raise InputError(f"evaluate takes a Program, not a {type(program).__name__}")
    program.require_confirmed()
    return evaluate_unconfirmed(program, inputs, watch=watch)


def evaluate_unconfirmed(
    program: Program, inputs: Mapping[str, Any], *, watch: Callable[[Node, Sequence[Array], Any], None] | None = None
) -> tuple[Array, ...]:
    """`evaluate` for gkviz's own checks, which hand no results to the user, and so may use unconfirmed constants."""
    arguments = checked_arguments(program, inputs)
    if any(map(is_cupy, arguments)):
        raise InputError("evaluate is the NumPy reference, and takes NumPy arrays")
    buffers = [array for name, array in zip(program.inputs, arguments, strict=True) if name in program.written]

    def bind(node: Node) -> tuple[Action, tuple[int, ...]] | None:
        def action(*operands: Array) -> Any:
            value = evaluate_op(node, operands)
            if watch:
                watch(node, operands, value)
            if node.op == "Assign":
                require_buffer(node, operands[0], buffers)
                operands[0][...] = value.reshape(operands[0].shape)
            return value

        return (action, node.inputs) if node.kind is Kind.APPLY else None

    return tuple(np.array(output) for output in flat_outputs(Interpreter(program.module, bind)(arguments)))


def evaluate_op(node: Node, operands: Sequence[Array]) -> Any:
    exact = specialise(node, [type_of(operand) for operand in operands])
    require_memory(getattr(exact.type, "nbytes", 0), f"the results of {node.name}")
    try:
        with np.errstate(all="ignore"):
            return compute(_REFERENCE, exact, operands)
    except MemoryError as error:
        raise out_of_memory("cpu", error) from None


def require_buffer(assign: Node, target: Array, buffers: Sequence[Array]) -> None:
    if not any(target is buffer for buffer in buffers):
        raise not_writable(assign)


def not_writable(assign: Node) -> InputError:
    return cannot_run(assign, "it writes into a value that is not one of the program's inputs")
