"""Devices by name."""

from __future__ import annotations

import functools

from gkviz.ir import InputError
from gkviz.ir.errors import not_one_of
from gkviz.program.cores import core_count
from gkviz.runtime import cuda
from gkviz.runtime.device import Device

DEVICES = ("auto", "cuda", "cpu", "cuda-sim")


def get_device(name: str = "auto", threads: int | None = None) -> Device:
    try:
        return _device(name, threads).current()
    except TypeError:
        raise InputError(f"a device is a name, and threads a whole number, not {name!r} and {threads!r}") from None


@functools.cache
def _device(name: str, threads: int | None) -> Device:
    if name not in DEVICES:
        raise not_one_of("device", name, DEVICES)
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise InputError(f"threads is a whole number from 1 up, not {threads!r}")
    if name == "auto":
        return _device("cpu" if cuda.missing() else "cuda", threads)
    if name == "cuda":
        return cuda.Cuda() if threads is None else _device(name, None)
    if name == "cuda-sim":
        from gkviz.runtime.simulator import Simulator

        return Simulator()
    from gkviz.runtime.cpu import Cpu

    return Cpu(threads) if threads else _device(name, core_count())
