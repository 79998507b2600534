"""Whether a result is right: within what rounding and reordered sums explain of a float64 run."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gkviz.ir import InputError, Kind, Node, TensorType
from gkviz.ir.types import FLOATS, Array, type_of
from gkviz.ir.words import listing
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
LOOSE = 0.01  # of the largest value of a result: bounds wider than this show little


class Match(NamedTuple):
    """True if nothing is wrong, and enough was compared to show it."""

    fault: str  # about the first wrong result, or ""
    compared: float  # the share of the values that are finite, and that rounding cannot make anything at all
    error: float  # the largest difference from the float64 run, over the largest value of its result
    allowed: float  # what rounding could explain on average, in the same measure, for the loosest result
    infinite: float = 0  # the share that must be infinite, as under a mask

    def __bool__(self) -> bool:
        return not self.fault and self.compared > 0 and self.compared >= MIN_COMPARED * (1 - self.infinite)

    def __repr__(self) -> str:
        share = f"{math.floor(self.compared * 100 + 1e-9)}%"
        if self.fault:
            return f"Wrong: {self.fault}."
        if not self:
            return f"Not shown to be right: only {share} of the values are finite and can be compared."
        verdict = "Right, as far as rounding lets one tell" if self.error > LOOSE else "Right"
        return f"{verdict}: the error is {self.error:.1e}, over the {share} of the values that are finite."


class Reference:
    """A program's results on some inputs, in float64 and with bounds. One serves any number of plans."""

    @muted()
    def __init__(self, program: Program, inputs: Mapping[str, Any], strict: bool = False) -> None:
        """`inputs` must stay as they are while it is in use."""
        arguments = dict(zip(program.inputs, checked_arguments(program, inputs), strict=True))
        self._strict: Callable[[], Reference] | None = None
        if not strict:
            self._strict = functools.cache(lambda: Reference(program, inputs, strict=True))
        given = {name: Estimate.exact(to_host(array)) for name, array in arguments.items()}
        self.written = {name: x for name, x in given.items() if name in program.written}

        def bind(node: Node) -> tuple[Action, tuple[int, ...]] | None:
            def action(*operands: Estimate) -> Any:
                result = estimate_op(node, operands, strict)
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
        found = match_all(results)
        if found.fault or not self._strict or (found and found.error <= LOOSE):
            return found
        # The bounds let too much through, as where a mask compares a value with itself.
        return self._strict().match(outputs, written)._replace(error=found.error)


def match(
    program: Program, inputs: Mapping[str, Any], outputs: Sequence[Array], after: Mapping[str, Array] | None = None
) -> Match:
    """Whether `outputs` are right for `inputs`, as those were before the run. `after` holds them as it left them."""
    if not isinstance(program, Program):
        raise InputError(f"match takes a Program, not a {type(program).__name__}")
    if not isinstance(outputs, tuple | list) or not all(hasattr(output, "dtype") for output in outputs):
        raise InputError("the outputs are a tuple of arrays, as `run` gives them")
    if missing := sorted(program.written.difference(after or ())):
        raise InputError(
            f"the program writes into {listing(missing)}; give the inputs as the run left them, as `after`"
        )
    return Reference(program, inputs).match(outputs, after)


def exactly(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(exactly, value))
    return Estimate.exact(to_host(value)) if hasattr(value, "dtype") else value


def estimate_op(node: Node, operands: Sequence[Estimate], strict: bool = False) -> Any:
    exact = specialise(node, [type_of(operand) for operand in operands])
    require_memory(getattr(exact.type, "size", 0) * 8 * (2 + 2 * len(operands)), f"the bounds on {node.name}")
    try:
        with np.errstate(all="ignore"):
            return estimate(OPS[node.op], operands, exact.attrs, exact.type, strict)  # type: ignore[arg-type]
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
        sum(size * part.infinite for size, part in parts) / (total or 1),
    )


def _match_one(name: str, actual: Array, expected: Estimate) -> Match:
    if (found := TensorType.of(actual)) != (wanted := TensorType(expected.shape, expected.dtype)):
        return Match(f"{name} is a {found}, and should be a {wanted}", 0, np.nan, 0)
    arrays = [array.reshape(-1) for array in (actual, expected.value, np.broadcast_to(expected.radius, found.shape))]
    first, wrong, compared, infinite, error, scale, room = 0, 0, 0, 0, 0.0, 0.0, 0.0
    for start in range(0, found.size, BLOCK):
        got, value, radius = (array[start : start + BLOCK] for array in arrays)
        got = got.astype(value.dtype)
        distance = np.abs(np.subtract(got, value, dtype=float))
        if not (close := (distance < radius) | (got == value)).all():
            close |= np.isinf(radius) | (np.isnan(got) & np.isnan(value)) | ((distance == radius) & (radius > 0))
            first, wrong = first if wrong else start + int(close.argmin()), wrong + int((~close).sum())
        if not (sure := np.isfinite(value + radius)).all():
            infinite += int((np.isinf(value) & (radius == 0)).sum())
            distance, value, radius = distance[sure], value[sure], radius[sure]
        compared, room = compared + value.size, room + radius.sum()
        error = max(error, np.nan_to_num(distance.max(initial=0), nan=np.inf, posinf=np.inf))
        scale = max(scale, np.abs(value, dtype=float).max(initial=0))
    fault = ""
    if wrong:
        got, value = (
            f"{x[first]:.9g}" if found.dtype in FLOATS else x[first]
            for x in (arrays[0].astype(arrays[1].dtype), arrays[1])
        )
        at = [int(i) for i in np.unravel_index(first, found.shape)]
        fault = f"{name} is {got} at {at}, and should be {value} ± {arrays[2][first]:.2g}"
        fault += f"; {wrong:,} of its {found.size:,} values are wrong" * (wrong > 1)
    scale, size = scale or 1.0, found.size or 1
    return Match(fault, compared / size, float(error / scale), float(room / (compared or 1) / scale), infinite / size)
