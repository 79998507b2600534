"""What is known of one kernel before it runs."""

from __future__ import annotations

from functools import cached_property

from gkviz.ir import InputError, Module, Node
from gkviz.ir.types import Array, nbytes
from gkviz.kernels.cuda import CudaSource, print_cuda
from gkviz.kernels.kernel import Kernel
from gkviz.kernels.lower import lower
from gkviz.kernels.packing import Launch
from gkviz.kernels.schedule import Schedule, schedule
from gkviz.program.random_inputs import nominal, random_values


class KernelInfo:
    """A kernel, scheduled for its declared types. One that cannot run has no schedule, and `problem` says why."""

    def __init__(self, module: Module, node: Node, kernel: Kernel) -> None:
        self.name = kernel.name
        self.node = node
        self._module = module
        self._kernel = kernel
        self.specialised: Kernel | None = None
        self.schedule: Schedule | None = None
        self.problem = ""
        try:
            self.specialised = kernel.specialised([nominal(x.type) for x in kernel.inputs])
            self.schedule = schedule(self.specialised)
        except InputError as error:
            self.problem = str(error)

    @property
    def ops(self) -> tuple[Node, ...]:
        return self._kernel.ops

    @property
    def launches(self) -> int:
        return len(self.schedule.launches) if self.schedule else 1

    @property
    def nbytes(self) -> int:
        if self.schedule:
            return self.schedule.nbytes
        return sum(nbytes(node.type) for node in (*self._kernel.inputs, self.node))

    @property
    def schedules(self) -> str:
        launches = self.schedule.launches if self.schedule else []
        return " + ".join(step.schedule for step in launches) or "cannot run"

    @cached_property
    def cuda(self) -> dict[Launch, CudaSource]:
        return {launch: print_cuda(nest) for launch, nest in lower(self.schedule).items()} if self.schedule else {}

    def random_operands(self) -> list[Array]:
        inputs = self._kernel.inputs
        drawn = random_values(self._module, inputs, 0, self._kernel.ops)
        return [value if x.value is None else x.value for x, value in zip(inputs, drawn, strict=True)]

    def row(self) -> dict[str, object]:
        ops = tuple(op.name for op in self.ops)
        return {
            "name": self.name,
            "ops": ops,
            "schedule": self.schedules,
            "launches": self.launches,
            "bytes": self.nbytes,
        }
