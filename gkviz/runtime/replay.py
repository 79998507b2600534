"""A program's launches, captured once as a CUDA graph and replayed with one call."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from gkviz.ir import Kind, Module
from gkviz.ir.types import Array
from gkviz.runtime.cuda import Graph
from gkviz.runtime.executable import Executable
from gkviz.runtime.support import support


def obstacle(module: Module) -> str:
    """Why a program cannot be one CUDA graph, or an empty string."""
    for node in module.order(module.entry):
        if node.kind is Kind.CALL and not module.calls_kernel(node):
            return f"{node.name} is control flow, which the host steers"
    return next(
        (f"{row.node} cannot be sunk: {row.reason}" for row in support(module, ("cuda",)) if not row.sinkable), ""
    )


class Replay:
    """A graph holds fixed addresses. Inputs that are not `resident` are copied to those, and outputs from them."""

    def __init__(self, executable: Executable, placed: Sequence[Array], resident: Collection[int]) -> None:
        self._copied = [i for i in range(len(placed)) if i not in resident]
        self._written = [i for i in executable.written if i not in resident]
        self._inputs = [array if i in resident else array.copy() for i, array in enumerate(placed)]
        self._graph = Graph(executable.device.xp, lambda: executable.on_device(self._inputs))

    def __call__(self, placed: Sequence[Array]) -> list[Array]:
        for i in self._copied:
            self._inputs[i][...] = placed[i]
        self._graph.launch()
        for i in self._written:
            placed[i][...] = self._inputs[i]
        return [output.copy() for output in self._graph.result]
