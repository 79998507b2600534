"""Whether a result is right: within what rounding and reordered sums explain of a float64 run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gkviz.ir import InputError, Kind, Node, TensorType
from gkviz.ir.types import Array, type_of
from gkviz.ops import OPS, Unsupported
from gkviz.ops.bounds import BLOCK, Estimate, estimate
from gkviz.ops.host import muted
from gkviz.ops.meaning import cannot_run, specialise
from gkviz.program.arguments import checked_arguments, to_host
from gkviz.program.evaluator import require_buffer
from gkviz.program.interpreter import Action, Interpreter, flat_outputs
from gkviz.program.memory import require_memory
from gkviz.program.program import Program

MIN_COMPARED = 0.5


class Match(NamedTuple):
    """True if nothing is wrong, and enough was compared to show it."""

    fault: str  # about the first wrong result, or ""
    compared: float  # the share of the values that are finite, and that rounding cannot make anything at all
    error: float  # the largest difference from the float64 run, over the largest value of its result
    allowed: float  # what rounding could explain on average, in the same measure, for the loosest result

    def __bool__(self) -> bool:
        return not self.fault and self.compared >= MIN_COMPARED

    def __repr__(self) -> str:
        if self.fault:
            return f"Wrong: {self.fault}."
        if not self:
            return f"Not shown to be right: only {self.compared:.0%} of the values are finite and can be compared."
        return f"Right: the error is {self.error:.1e}, over the {self.compared:.0%} of the values that are finite."


class Reference:
    """A program's results on some inputs, in float64 and with bounds. One serves any number of plans."""

    @muted()
    def __init__(self, program: Program, inputs: Mapping[str, Any]) -> None:
        arguments = dict(zip(program.inputs, checked_arguments(program, inputs), strict=True))
        given = {name: Estimate.exact(to_host(array)) for name, array in arguments.items()}
        self.written = {name: x for name, x in given.items() if name in program.written}

        def bind(node: Node) -> tuple[Action, tuple[int, ...]] | None:
            def action(*operands: Estimate) -> Any:
                result = estimate_op(node, operands)
                if node.op == "Assign":
                    require_buffer(node, target := operands[0], list(self.written.values()))
                    target.value = result.value.reshape(target.shape)
                    target.radius = result.radius if result.is_exact else result.radius.reshape(target.shape)
                return result

            return (action, node.inputs) if node.kind is Kind.APPLY else None

        self.outputs = flat_outputs(Interpreter(program.module, bind, exactly)(list(given.values())))

    def match(self, outputs: Sequence[Array], written: Mapping[str, Array] | None = None) -> Match:
        """`written` holds the inputs as the run left them."""
        if len(outputs) != len(self.outputs):
            return Match(f"there are {len(outputs)} outputs, and there should be {len(self.outputs)}", 0, np.nan, 0)
        results = [(f"output {i}", *pair) for i, pair in enumerate(zip(outputs, self.outputs, strict=True))]
        results += ((f"the input {name}", written[name], x) for name, x in self.written.items() if written)
        return match_all(results)


def match(program: Program, inputs: Mapping[str, Any], outputs: Sequence[Array]) -> Match:
    """Whether `outputs` are right for `inputs`, as those were before the run."""
    if not isinstance(program, Program):
        raise InputError(f"match takes a Program, not a {type(program).__name__}")
    return Reference(program, inputs).match(outputs)


def exactly(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(exactly, value))
    return Estimate.exact(to_host(value)) if hasattr(value, "dtype") else value


def estimate_op(node: Node, operands: Sequence[Estimate]) -> Any:
    exact = specialise(node, [type_of(operand) for operand in operands])
    require_memory(getattr(exact.type, "size", 0) * 8 * (2 + 2 * len(operands)), f"the bounds on {node.name}")
    try:
        with np.errstate(all="ignore"):
            return estimate(OPS[node.op], operands, exact.attrs, exact.type)  # type: ignore[arg-type]
    except Unsupported as error:
        raise cannot_run(node, error) from None


def match_all(results: Iterable[tuple[str, Array, Estimate]]) -> Match:
    """Each result has a name, what a run gave for it, and what it should be."""
    with np.errstate(all="ignore"):
        parts = [(expected.size, _match_one(name, to_host(actual), expected)) for name, actual, expected in results]
    total = sum(size for size, _ in parts)
    return Match(
        next((part.fault for _, part in parts if part.fault), ""),
        sum(size * part.compared for size, part in parts) / total if total else 1.0,
        max((part.error for _, part in parts), default=0.0),
        max((part.allowed for _, part in parts), default=0.0),
    )


def _match_one(name: str, actual: Array, expected: Estimate) -> Match:
    if (found := TensorType.of(actual)) != (wanted := TensorType(expected.shape, expected.dtype)):
        return Match(f"{name} is a {found}, and should be a {wanted}", 0, np.nan, 0)
    arrays = [array.reshape(-1) for array in (actual, expected.value, np.broadcast_to(expected.radius, found.shape))]
    first, wrong, compared, error, scale, room = 0, 0, 0, 0.0, 0.0, 0.0
    for start in range(0, found.size, BLOCK):
        got, value, radius = (array[start : start + BLOCK] for array in arrays)
        got = got.astype(value.dtype)
        distance = np.abs(np.subtract(got, value, dtype=float))
        if not (close := (distance < radius) | (got == value)).all():
            close |= np.isinf(radius) | (np.isnan(got) & np.isnan(value)) | ((distance == radius) & (radius > 0))
            first, wrong = first if wrong else start + int(close.argmin()), wrong + int((~close).sum())
        if not (sure := np.isfinite(value + radius)).all():
            distance, value, radius = distance[sure], value[sure], radius[sure]
        compared, room = compared + value.size, room + radius.sum()
        error = max(error, np.nan_to_num(distance.max(initial=0), nan=np.inf, posinf=np.inf))
        scale = max(scale, np.abs(value, dtype=float).max(initial=0))
    fault = ""
    if wrong:
        got, value, radius = (float(array[first]) for array in arrays)
        at = [int(i) for i in np.unravel_index(first, found.shape)]
        fault = f"{name} is {got:.9g} at {at}, and should be {value:.9g} ± {radius:.2g}"
        fault += f"; {wrong:,} of its {found.size:,} values are wrong" * (wrong > 1)
    scale = scale or 1.0
    return Match(fault, compared / (found.size or 1), float(error / scale), float(room / (compared or 1) / scale))
