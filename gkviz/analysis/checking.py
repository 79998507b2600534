"""Running a compilation against the float64 reference, and finding where it first goes wrong."""

from __future__ import annotations

import weakref
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gkviz.compilation import Compilation
from gkviz.ir import InputError, Node
from gkviz.ir.types import FLOATS, Array, type_of
from gkviz.kernels.kernel import Kernel, is_literal
from gkviz.ops.bounds import Estimate
from gkviz.ops.host import muted
from gkviz.program import Match, Program
from gkviz.program.arguments import checked_arguments, to_host
from gkviz.program.evaluator import evaluate_unconfirmed
from gkviz.program.interpreter import flat_outputs
from gkviz.program.matching import LOOSE, Reference, estimate_op, exactly, match_all
from gkviz.runtime.device import Device
from gkviz.runtime.devices import get_device
from gkviz.runtime.timing import kernel_subject

MAX_VISITS = 4  # of a kernel in a loop

# The last program's random inputs and their reference, which take longer to make than an edit takes to time.
_LAST: weakref.WeakKeyDictionary[Program, tuple[dict[str, Array], Reference]] = weakref.WeakKeyDictionary()


class Verdict(NamedTuple):
    """True if the results are right."""

    match: Match
    kernel: str = ""  # the first whose results are wrong for the operands that it was given
    op: str = ""  # and the first wrong op in it
    first_non_finite: str = ""  # the input or op at which a NaN or an infinity first appears

    def __bool__(self) -> bool:
        return bool(self.match)

    def __repr__(self) -> str:
        where = f" The first op to diverge is {self.op}, in the kernel {self.kernel}." * bool(self.kernel)
        origin = f" A NaN or an infinity first appears at {self.first_non_finite}." * bool(self.first_non_finite)
        return f"{self.match}{where}{origin}"


def check(
    compilation: Compilation, inputs: Mapping[str, Any] | None = None, device: str = "auto", threads: int | None = None
) -> Verdict:
    """Run on a copy of `inputs` (by default, random ones), and say whether the results are right."""
    if not isinstance(compilation, Compilation):
        raise InputError(f"check takes a Compilation, not a {type(compilation).__name__}")
    target = get_device(device, threads)
    compilation.executable(target)  # what cannot run is reported before any long work
    return verdict(compilation, *with_reference(compilation.program, inputs), target)


def with_reference(program: Program, inputs: Mapping[str, Any] | None) -> tuple[Mapping[str, Any], Reference]:
    if inputs is not None:
        return inputs, Reference(program, inputs)
    if program not in _LAST:
        _LAST.clear()
        _LAST[program] = (drawn := program.random_inputs()), Reference(program, drawn)
    return _LAST[program]


def own_copy(program: Program, inputs: Mapping[str, Any]) -> dict[str, Array]:
    """Inputs that a run may write into without harm."""
    arrays = zip(program.inputs, checked_arguments(program, inputs), strict=True)
    return {name: array.copy() if name in program.written else array for name, array in arrays}


@muted()
def verdict(compilation: Compilation, inputs: Mapping[str, Any], reference: Reference, device: Device) -> Verdict:
    program, given = compilation.program, own_copy(compilation.program, inputs)
    outputs = compilation.executable(device)(list(given.values()))
    match = reference.match(outputs, given)
    if match and match.allowed <= LOOSE and match.compared == 1:
        return Verdict(match)
    is_finite = all(map(_is_finite, (*outputs, *(given[name] for name in program.written))))
    origin = "" if is_finite else _first_non_finite(compilation, own_copy(program, inputs))
    if match and match.allowed <= LOOSE:
        return Verdict(match, first_non_finite=origin)
    walk = _Walk(device)  # bounds grow with a graph's depth, so each kernel is checked on its own too
    compilation.executable(device).steered(list(map(device.put, own_copy(program, inputs).values())), walk)
    fault = match.fault or walk.fault
    # Where only the bounds grew too wide, the kernels' own checks stand in for the whole.
    compared = max(match.compared, walk.compared) if is_finite else match.compared
    return Verdict(match._replace(fault=fault, compared=compared), walk.kernel, walk.op, origin)


def _is_finite(value: Any) -> bool:
    arrays = (to_host(array) for array in flat_outputs(value) if array.dtype.name in FLOATS)
    return all(np.isfinite(array).all() for array in arrays)


def _first_non_finite(compilation: Compilation, inputs: dict[str, Array]) -> str:
    """By the reference, op by op. An infinity that a mask brings in counts only if no op makes one."""
    made: list[str] = []
    taken: list[str] = []

    def watch(node: Node, operands: Sequence[Array], result: Any) -> None:
        if not made and not _is_finite(result):
            is_new = _is_finite(tuple(operands)) or (_has_nan(result) and not _has_nan(tuple(operands)))
            (made if is_new else taken).append(node.name)

    on_host = {name: to_host(array) for name, array in inputs.items()}
    given = [f"the input {name}" for name, array in on_host.items() if not _is_finite(array)]
    evaluate_unconfirmed(Program(compilation.split.graph.module, ""), on_host, watch=watch)
    spoilt = [f"the input {name}" for name, array in inputs.items() if f"the input {name}" in given and _has_nan(array)]
    return next(iter(spoilt + made + given + taken), "")


def _has_nan(value: Any) -> bool:
    return any((array != array).any() for array in flat_outputs(value))


class _Walk:
    """Checks each kernel as it runs, on the operands that it really gets, so that no error builds up."""

    def __init__(self, device: Device) -> None:
        self.fault = self.kernel = self.op = ""
        self._device = device
        self._visits: Counter[str] = Counter()
        self._shares: list[float] = []

    @property
    def compared(self) -> float:
        return sum(self._shares) / len(self._shares) if self._shares else 0

    def __call__(self, kernel: Kernel, operands: Sequence[Array], run: Callable[[], Any]) -> Any:
        self._visits[kernel.name] += 1
        if self.kernel or self._visits[kernel.name] > MAX_VISITS:
            return run()
        exact, before = kernel.specialised(list(map(type_of, operands))), [x.copy() for x in operands]
        expected = _estimates(exact, before)
        result = run()
        results = [*zip(exact.outputs, flat_outputs(result), strict=True)]
        written = {op.inputs[0]: op.id for op in exact.ops if op.op == "Assign"}
        results += ((written[x.id], array) for x, array in zip(exact.inputs, operands, strict=True) if x.id in written)
        matches = {key: _matched(exact, key, array, expected) for key, array in results}
        self._shares += (match.compared for match in matches.values())
        if wrong := next((key for key, match in matches.items() if match.fault), None):
            self.kernel, self.fault = kernel.name, matches[wrong].fault
            self.op = self._first_wrong(exact, before, expected) or exact.nodes[wrong].name
        return result

    def _first_wrong(self, kernel: Kernel, operands: Sequence[Array], expected: Mapping[int, Estimate]) -> str:
        """The same kernel, made to store what every op gives."""
        every = tuple(op.id for op in kernel.ops)
        arrays: Any = kernel_subject(replace(kernel, result=every), self._device, operands).run()
        wrong = (key for key, array in zip(every, arrays, strict=True) if _matched(kernel, key, array, expected).fault)
        return next((kernel.nodes[key].name for key in wrong), "")


def _matched(kernel: Kernel, key: int, array: Array, expected: Mapping[int, Estimate]) -> Match:
    return match_all([(kernel.nodes[key].name, array.reshape(expected[key].shape), expected[key])])


def _estimates(kernel: Kernel, operands: Sequence[Array]) -> dict[int, Estimate]:
    known = {x.id: exactly(operand) for x, operand in zip(kernel.inputs, operands, strict=True)}
    known |= {key: exactly(node.value) for key, node in kernel.nodes.items() if is_literal(node)}
    for op in kernel.ops:
        known[op.id] = estimate_op(op, [known[used] for used in op.inputs])
        if op.op == "Assign":
            known[op.inputs[0]] = known[op.id]
    return known
