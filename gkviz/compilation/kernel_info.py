"""What is known of one kernel before it runs."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

from gkviz.ir import InputError, Module, Node
from gkviz.ir.types import Array
from gkviz.kernels.cuda import CudaSource, print_cuda
from gkviz.kernels.kernel import Kernel
from gkviz.kernels.lower import lower
from gkviz.kernels.packing import Launch, LibraryCall
from gkviz.planning.costs import Scheduled
from gkviz.program.random_inputs import random_values, suitable_ranges
from gkviz.runtime.script import cupy_script


class KernelInfo:
    """A kernel, scheduled for its declared types. One that cannot run has no schedule, and `problem` says why."""

    def __init__(self, module: Module, node: Node, kernel: Kernel) -> None:
        self.name = kernel.name
        self.node = node
        self._module = module
        self._kernel = kernel
        self.specialised, self.schedule, self.problem, self.cost = Scheduled.of(kernel)
        self.launches = self.cost.launches

    @property
    def ops(self) -> tuple[Node, ...]:
        return self._kernel.ops

    @property
    def signature(self) -> Hashable:
        """What kernels share if they compile to the same code."""
        return self.specialised.signature if self.specialised else self.name

    @property
    def schedules(self) -> str:
        launches = self.schedule.launches if self.schedule else []
        return " + ".join(step.schedule for step in launches) or "cannot run"

    @property
    def calls_library(self) -> bool:
        return self.schedule is not None and any(isinstance(step, LibraryCall) for step in self.schedule.steps)

    @cached_property
    def cuda(self) -> dict[Launch, CudaSource]:
        if self.schedule is None:
            return {}
        return {launch: print_cuda(nest) for launch, nest in lower(self.schedule).items()}

    def random_operands(self) -> list[Array]:
        """A value for each input: its own if it is a constant, and otherwise a random one that suits its readers."""
        inputs = self._kernel.inputs
        drawn = random_values(self._module, inputs, 0, self._kernel.ops)
        return [value if x.value is None else x.value for x, value in zip(inputs, drawn, strict=True)]

    def script(self) -> str:
        if not self.specialised:
            raise InputError(self.problem)
        return cupy_script(self.specialised, suitable_ranges(self._module, self._kernel.ops))

    def row(self) -> dict[str, object]:
        """Its row of `Compilation.kernels`."""
        return {
            "name": self.name,
            "ops": tuple(op.name for op in self.ops),
            "schedule": self.schedules,
            "launches": self.cost.launches,
            "bytes": self.cost.nbytes,
            "work": self.cost.work,
            "predicted_us": self.cost.seconds * 1e6,
        }
