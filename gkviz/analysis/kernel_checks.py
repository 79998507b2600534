"""Judging single kernels on the operands that they really get: after an edit, and to find where a fault begins."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import replace
from typing import Any

from gkviz.compilation import Compilation
from gkviz.ir.types import Array, type_of
from gkviz.kernels.kernel import Kernel, is_literal
from gkviz.program.arguments import to_host
from gkviz.program.interpreter import flat_outputs
from gkviz.reference import Match, Outcome, OutputMatch, Progress
from gkviz.reference.evidence import Evidence
from gkviz.reference.lockstep import Lockstep, Value
from gkviz.reference.rule import judge
from gkviz.runtime.device import Device
from gkviz.runtime.timing import kernel_subject

MAX_VISITS = 4  # to a kernel in a loop, in the search for a fault


class _Finished(Exception):
    """Ends a watched run that has nothing more to show."""


def identity(kernel: Kernel) -> Hashable:
    """What a kernel shares with one of another plan that runs the same ops in the same way."""
    return tuple(op.name for op in kernel.ops), kernel.signature


def match_kernels(
    compilation: Compilation,
    arguments: Sequence[Array],
    names: Collection[str],
    device: Device,
    progress: Progress | None,
) -> Match | None:
    """The verdict on the results of the named kernels' first runs, or None if one does not run.

    The kernels before them run too, to make their operands. Those after the last do not.
    """
    outputs: list[OutputMatch] = []
    waiting = set(names)

    def watch(kernel: Kernel, operands: Sequence[Array], run: Callable[[], Any]) -> Any:
        if kernel.name not in waiting:
            return run()
        visit = _Visit(kernel, operands, progress)
        result = run()
        outputs.extend(visit.match(result, operands).outputs)
        waiting.remove(kernel.name)
        if not waiting:
            raise _Finished
        return result

    _run_watched(compilation, arguments, device, watch, progress)
    return None if waiting else Match(tuple(outputs))


def first_divergence(
    compilation: Compilation, arguments: Sequence[Array], device: Device, progress: Progress | None
) -> tuple[str, str]:
    """The first kernel whose results are wrong for its operands, and the first wrong op in it; or two empty names."""
    visits: Counter[str] = Counter()
    found = ("", "")

    def watch(kernel: Kernel, operands: Sequence[Array], run: Callable[[], Any]) -> Any:
        nonlocal found
        visits[kernel.name] += 1
        if visits[kernel.name] > MAX_VISITS:
            return run()
        visit = _Visit(kernel, operands, progress)
        result = run()
        if wrong := _first_wrong(visit.match(result, operands)):
            found = kernel.name, _first_wrong(visit.match_every_op(device)) or wrong
            raise _Finished
        return result

    _run_watched(compilation, arguments, device, watch, progress)
    return found


def _run_watched(
    compilation: Compilation,
    arguments: Sequence[Array],
    device: Device,
    watch: Callable[[Kernel, Sequence[Array], Callable[[], Any]], Any],
    progress: Progress | None,
) -> None:
    def watch_with_progress(kernel: Kernel, operands: Sequence[Array], run: Callable[[], Any]) -> Any:
        if progress:
            progress()
        return watch(kernel, operands, run)

    with contextlib.suppress(_Finished):
        compilation.executable(device).steered(list(map(device.put, arguments)), watch_with_progress)


def _first_wrong(match: Match) -> str:
    return next((output.name for output in match.outputs if output.outcome is Outcome.WRONG), "")


class _Visit:
    """One run of a kernel. Make it before the kernel runs, since that may overwrite its operands."""

    def __init__(self, kernel: Kernel, operands: Sequence[Array], progress: Progress | None) -> None:
        self._kernel = kernel.specialised(list(map(type_of, operands)))
        self._before = [to_host(x).copy() for x in operands]
        self._progress = progress

    def match(self, result: Any, operands: Sequence[Array]) -> Match:
        """The verdict on what the kernel returned, and on the operands that it wrote into. Each is named by its op."""
        kernel = self._kernel
        writes = {op.inputs[0]: op.id for op in kernel.ops if op.op == "Assign"}
        results = list(zip(kernel.outputs, flat_outputs(result), strict=True))
        results += ((writes[x.id], array) for x, array in zip(kernel.inputs, operands, strict=True) if x.id in writes)
        return self._match(results)

    def match_every_op(self, device: Device) -> Match:
        """The same kernel, made to store what every op gives."""
        every = tuple(op.id for op in self._kernel.ops)
        operands = [x.copy() for x in self._before]
        arrays: Any = kernel_subject(replace(self._kernel, result=every), device, operands).run()
        return self._match(list(zip(every, arrays, strict=True)))

    def _match(self, results: Sequence[tuple[int, Array]]) -> Match:
        kernel = self._kernel

        def computation(lockstep: Lockstep) -> list[Value]:
            known = {x.id: lockstep.given(array) for x, array in zip(kernel.inputs, self._before, strict=True)}
            known |= {key: lockstep.given(node.value) for key, node in kernel.nodes.items() if is_literal(node)}
            for op in kernel.ops:
                known[op.id] = lockstep.apply(op, [known[used] for used in op.inputs])
            return [known[key] for key, _ in results]

        evidence = Evidence(computation, self._progress)
        outputs = []
        for index, (key, array) in enumerate(results):
            node = kernel.nodes[key]
            outputs.append(judge(node.name, array.reshape(node.tensor.shape), evidence, index, self._progress))
        return Match(tuple(outputs))
