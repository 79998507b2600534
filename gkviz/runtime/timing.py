"""Timing that can be trusted: warmed up, interleaved, and reported with its spread."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gkviz.ir import TensorType
from gkviz.ir.errors import not_one_of
from gkviz.ir.types import Array
from gkviz.kernels.kernel import Kernel
from gkviz.ops import OPS
from gkviz.ops.host import muted
from gkviz.runtime import probes
from gkviz.runtime.device import Device
from gkviz.runtime.runner import CompiledKernel, buffers

CACHES = ("cold", "warm")
MIN_REPEATS, MAX_REPEATS = 5, 50
SECONDS_PER_SUBJECT = 0.08
LEAST_NOISE = 0.03  # where arrays happen to lie in memory makes this much difference
COPIED_BYTES = {"cpu": 32 * 2**20, "cuda": 256 * 2**20}


class Subject(NamedTuple):
    """Something to time, and the arrays that it overwrites."""

    run: Callable[[], object]
    state: Sequence[Array] = ()
    waits: bool = False  # the host waits for the device midway, to steer control flow or to check indices


class Timing(NamedTuple):
    median: float  # seconds
    spread: float  # the interquartile range
    repeats: int

    def against(self, other: Timing) -> str:
        """Two times differ only if the middle halves of their repeats lie apart."""
        gap = self.median - other.median
        if abs(gap) <= max((self.spread + other.spread) / 2, LEAST_NOISE * other.median):
            return "within noise"
        return "faster" if gap < 0 else "slower"

    def columns(self, nbytes: int) -> dict[str, float]:
        return {
            "time_us": self.median * 1e6,
            "spread_us": self.spread * 1e6,
            "gb_per_s": nbytes / self.median / 1e9,
            "repeats": self.repeats,
        }


def check_cache(cache: str) -> None:
    if cache not in CACHES:
        raise not_one_of("cache setting", cache, CACHES)


@muted()
def measure(device: Device, subjects: Sequence[Subject], cache: str) -> list[Timing]:
    """Time the subjects in turn, so that a change in the machine's speed falls on all of them alike."""
    saved = [[array.copy() for array in subject.state] for subject in subjects]
    subjects = [one if one.waits else one._replace(run=device.captured(one.run)) for one in subjects]

    def once(subject: Subject, state: Sequence[Array]) -> float:
        if cache == "warm" and len(subjects) > 1:
            subject.run()

        def restore() -> None:
            for array, original in zip(subject.state, state, strict=True):
                array[...] = original

        return device.measure(subject.run, restore, cache == "cold")

    def one_round() -> list[float]:
        return list(map(once, subjects, saved))

    one_round()  # compiles, and touches the memory
    deadline = time.perf_counter() + SECONDS_PER_SUBJECT * len(subjects)
    rounds: list[list[float]] = []
    while len(rounds) < MIN_REPEATS or (len(rounds) < MAX_REPEATS and time.perf_counter() < deadline):
        rounds.append(one_round())
    return [
        Timing(float(middle), float(high - low), len(rounds))
        for low, middle, high in np.percentile(rounds, [25, 50, 75], axis=0).T
    ]


def kernel_subject(kernel: Kernel, device: Device, operands: Sequence[Array]) -> Subject:
    """A specialised kernel on its own."""
    compiled, placed = CompiledKernel(kernel, device), [device.put(operand) for operand in operands]
    targets = {op.inputs[0] for op in kernel.ops if op.op == "Assign"}
    state = [array for x, array in zip(kernel.inputs, placed, strict=True) if x.id in targets]

    def run() -> object:
        token = buffers.set(state)
        try:
            return compiled.run(placed)
        finally:
            buffers.reset(token)

    return Subject(run, state, any(OPS[op.op].index_limit for op in kernel.ops))


@functools.cache
def copy_rate(device: Device) -> float:
    """The bytes per second, read and written, at which the device copies a tensor that no cache holds."""
    type_ = TensorType((COPIED_BYTES.get(device.name, 4) // 4,))
    subject = kernel_subject(probes.one_op("Load", type_, type_), device, [device.xp.ones(type_.shape, "float32")])
    return 2 * type_.nbytes / measure(device, [subject], "cold")[0].median


@functools.cache
def peak_rate(device: Device) -> float:
    """The simple operations per second that the device does on a long chain of multiplies and adds."""
    type_ = TensorType((COPIED_BYTES[device.name] // 64,))
    kernel = probes.arithmetic(type_)
    subject = kernel_subject(kernel, device, [device.xp.ones(type_.shape, "float32")])
    return len(kernel.ops) * type_.size / measure(device, [subject], "warm")[0].median
