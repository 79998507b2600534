"""A program's launches, captured once as a CUDA graph and replayed with one call."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from gkviz.ir.types import Array
from gkviz.runtime.runner import Runner


class Graph:
    """A plan of generated kernels, captured on fixed arguments.

    All its memory is allocated before the capture, as for any run, and is released with the graph.
    """

    def __init__(self, runner: Runner, arguments: Sequence[Array]) -> None:
        self.frame = frame = runner.allocate(arguments)
        self._replay = runner.device.capture(lambda: runner.launch(frame))

    def __call__(self) -> None:
        self._replay()


class Replay:
    """A graph holds fixed addresses. Inputs that are not `resident` are copied to those, and outputs from them."""

    def __init__(
        self, runner: Runner, placed: Sequence[Array], resident: Collection[int], written: Collection[int]
    ) -> None:
        self._runner = runner
        self._copied_in = [i for i in range(len(placed)) if i not in resident]
        self._copied_back = [i for i in written if i not in resident]
        empty_like = runner.device.xp.empty_like
        self._inputs = [array if i in resident else empty_like(array) for i, array in enumerate(placed)]
        self._graph = Graph(runner, self._inputs)
        self._outputs = runner.outputs(self._graph.frame)

    def __call__(self, placed: Sequence[Array]) -> list[Array]:
        # Allocated first: once the graph has written the weights, nothing may run out of memory.
        outputs = [self._runner.device.xp.empty_like(output) for output in self._outputs]
        for i in self._copied_in:
            self._copy(self._inputs[i], placed[i])
        self._graph()
        self._runner.check_indices(self._graph.frame)
        for i in self._copied_back:
            self._copy(placed[i], self._inputs[i])
        for output, fixed in zip(outputs, self._outputs, strict=True):
            self._copy(output, fixed)
        return outputs

    def _copy(self, target: Array, source: Array) -> None:
        device = self._runner.device
        device.copy(device.address(target), device.address(source), source.nbytes)
