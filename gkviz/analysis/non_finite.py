"""Finding where a NaN or an infinity first appears."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gkviz.compilation import Compilation
from gkviz.ir import Node
from gkviz.ir.types import FLOATS, Array
from gkviz.program import Program
from gkviz.program.arguments import to_host
from gkviz.program.interpreter import flat_outputs
from gkviz.reference import Progress
from gkviz.reference.evaluator import evaluate_unconfirmed


def is_finite(value: Any) -> bool:
    """Of an array, or of a tuple of them."""
    arrays = (to_host(array) for array in flat_outputs(value) if array.dtype.name in FLOATS)
    return all(np.isfinite(array).all() for array in arrays)


def first_non_finite(compilation: Compilation, inputs: Mapping[str, Array], progress: Progress | None) -> str:
    """The input or op, by a run that may write into `inputs`. A mask's infinity counts only if no op makes one."""
    made: list[str] = []
    taken: list[str] = []

    def watch(node: Node, operands: Sequence[Array], result: Any) -> None:
        if progress:
            progress()
        if not made and not is_finite(result):
            is_new = is_finite(tuple(operands)) or (_has_nan(result) and not _has_nan(tuple(operands)))
            (made if is_new else taken).append(node.name)

    on_host = {name: to_host(array) for name, array in inputs.items()}
    given = [f"the input {name}" for name, array in on_host.items() if not is_finite(array)]
    with_nan = [f"the input {name}" for name, array in on_host.items() if _has_nan(array)]
    evaluate_unconfirmed(Program(compilation.split.graph.module, ""), on_host, watch=watch)
    return next(iter(with_nan + made + given + taken), "")


def _has_nan(value: Any) -> bool:
    return any((array != array).any() for array in flat_outputs(value))
