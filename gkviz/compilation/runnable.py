"""The kernels of a split program: reading, running and timing them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from gkviz.compilation import tables
from gkviz.compilation.kernel_info import KernelInfo
from gkviz.ir import InputError, Module
from gkviz.ir.errors import not_one_of
from gkviz.ir.types import Array
from gkviz.kernels.kernel import kernels_in
from gkviz.program import Program
from gkviz.program.arguments import checked_arguments
from gkviz.runtime import nvrtc
from gkviz.runtime.background import Pending, start
from gkviz.runtime.device import Device
from gkviz.runtime.devices import get_device
from gkviz.runtime.executable import Executable
from gkviz.runtime.session import Session
from gkviz.runtime.support import Support, support

if TYPE_CHECKING:
    import pandas as pd


class Runnable:
    """The half of a Compilation that needs nothing of how its kernels came about."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._executables: dict[Device, Executable] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_executables": {}}  # machine code and device memory belong to one process

    @property
    def module(self) -> Module:
        raise NotImplementedError

    @property
    def kernels(self) -> pd.DataFrame:
        """A row for each thing that is launched, library calls included."""
        return tables.frame((info.row() for info in self.launched), tables.KERNEL_COLUMNS)

    @property
    def support(self) -> pd.DataFrame:
        """A row for each node of the program that runs, and each device: what the device can do with it."""
        return tables.frame(support(self.module), Support._fields)

    @cached_property
    def launched(self) -> list[KernelInfo]:
        infos = (KernelInfo(self.module, node, kernel) for node, kernel, _ in kernels_in(self.module))
        return [info for info in infos if info.launches]

    def kernel(self, name: str) -> KernelInfo:
        infos = {info.name: info for info in self.launched}
        if not isinstance(name, str) or name not in infos:
            raise not_one_of("kernel", name, infos)
        return infos[name]

    def cuda_source(self, kernel: str) -> str:
        """The CUDA text of a kernel that `kernels` names, a launch after another. A library call has none."""
        if problem := self.kernel(kernel).problem:
            raise InputError(problem)
        return "\n".join(source.text for source in self.kernel(kernel).cuda.values())

    def cupy_script(self, kernel: str) -> str:
        """The text of a script that runs and times a kernel with CuPy alone."""
        return self.kernel(kernel).script()

    def resources(self, architecture: str = nvrtc.ARCHITECTURE) -> pd.DataFrame:
        """A row for each generated launch: its grid, and its registers and shared memory as NVRTC reports them."""
        if not nvrtc.is_installed():
            command = 'pip install "cuda-bindings==13.*" "cuda-toolkit[nvrtc,cudart]==13.0.*"'
            raise InputError(f"NVRTC is not installed ({command}); it needs no GPU")
        sources = ((info.name, source) for info in self.launched for source in info.cuda.values())
        rows = ((name, s.name, s.grid, s.block, *nvrtc.resources(s.text, architecture)) for name, s in sources)
        return tables.frame(rows, ["name", "launch", "grid", "block", *nvrtc.Resources._fields])

    # Running

    def executable(self, device: Device) -> Executable:
        if device not in self._executables:
            self._executables[device] = Executable(self.module, self.program.written, device)
        return self._executables[device]

    def run(
        self,
        inputs: Mapping[str, Any],
        device: str = "auto",
        threads: int | None = None,
        stream: Any = None,
        allocator: Any = None,
    ) -> tuple[Array, ...]:
        """The program's outputs, as a flat tuple. `Assign` writes into the arrays in `inputs`.

        On `cuda`, the work is queued on the CuPy `stream`, and its memory comes from `allocator`.
        """
        self.program.require_confirmed()
        arguments = checked_arguments(self.program, inputs)
        if stream is None and allocator is None:
            return self.executable(get_device(device, threads))(arguments)
        with get_device(device, threads).context(stream, allocator)():
            return self.executable(get_device(device, threads))(arguments)

    def run_async(
        self,
        inputs: Mapping[str, Any],
        device: str = "auto",
        threads: int | None = None,
        stream: Any = None,
        allocator: Any = None,
    ) -> Pending:
        """Start `run` on another thread, and return at once. Leave the arrays alone until it is done."""
        self.program.require_confirmed()
        target, given = get_device(device, threads), copy.copy(inputs)
        context = target.context(stream, allocator)()

        def work() -> tuple[Array, ...]:
            with context:
                outputs = self.run(given, device, threads)
                target.finish()
            return outputs

        return start(work)

    def session(
        self,
        weights: Any = None,
        device: str = "auto",
        threads: int | None = None,
        stream: Any = None,
        allocator: Any = None,
    ) -> Session:
        """Put `weights` (a dict, or a saved file) on the device once, for many runs."""
        self.program.require_confirmed()
        return Session(self.program, self.executable(get_device(device, threads)), weights, stream, allocator)

    def time(
        self,
        device: str = "auto",
        threads: int | None = None,
        cache: str = "cold",
        grouped: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> pd.DataFrame:
        """A row for each kernel, timed on its own on random data. One that cannot run says why under `problem`.

        With `grouped`, identical kernels share a row, and those with the most time in all come first.
        """
        table = tables.times(self.launched, get_device(device, threads), cache, progress)
        return tables.grouped(table) if grouped else table
