"""A kernel's launches, lowered once and shared by every kernel, of any plan, that differs only in its names."""

from __future__ import annotations

from collections.abc import Hashable
from weakref import WeakValueDictionary

from gkviz.kernels.kernel import Kernel
from gkviz.kernels.loops import Routine
from gkviz.kernels.lower import lower
from gkviz.kernels.schedule import schedule
from gkviz.ops import OPS
from gkviz.runtime.device import Device, Launcher

_SHARED: WeakValueDictionary[Hashable, LoweredKernel] = WeakValueDictionary()


class LoweredKernel:
    def __init__(self, kernel: Kernel, kept_row: int) -> None:
        self.schedule = schedule(kernel)
        self.launches = {
            launch: LoweredLaunch(self, routine) for launch, routine in lower(self.schedule, kept_row).items()
        }


class LoweredLaunch:
    """One routine, with its machine code for each device that has run it."""

    def __init__(self, kernel: LoweredKernel, routine: Routine) -> None:
        self.routine = routine
        self._kernel = kernel  # which stays shared for as long as a plan holds one of its launches
        self._launchers: dict[Device, Launcher] = {}

    def launcher(self, device: Device) -> Launcher:
        if device not in self._launchers:
            self._launchers[device] = device.build(self.routine)
        return self._launchers[device]


def lowered(kernel: Kernel, kept_row: int) -> LoweredKernel:
    """`kernel` is specialised. The result may hold a twin's nodes, with inputs and results in the same order."""
    named_in_errors = tuple(op.name for op in kernel.ops if OPS[op.op].index_limit)
    key = (kernel.signature, kept_row, named_in_errors)
    return _SHARED.get(key) or _SHARED.setdefault(key, LoweredKernel(kernel, kept_row))
