"""Timing that can be trusted: warmed up, interleaved, and reported with its spread and its method."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gkviz.ir import TensorType
from gkviz.ir.errors import not_one_of
from gkviz.ir.types import Array
from gkviz.kernels.kernel import Kernel
from gkviz.ops.host import muted
from gkviz.program.memory import OutOfMemory, out_of_memory
from gkviz.runtime import probes
from gkviz.runtime.device import Device, HostTimeIncluded
from gkviz.runtime.executable import Executable
from gkviz.runtime.plan_builder import plan_kernel
from gkviz.runtime.replay import Graph
from gkviz.runtime.runner import Runner

CACHES = ("cold", "warm")
MIN_REPEATS, MAX_REPEATS = 5, 50
SECONDS_PER_SUBJECT = 0.08
MIN_SLOW_REPEATS, SLOW_SECONDS = 3, 1.0  # long runs vary less, so fewer will do once they have taken this long
LEAST_NOISE = 0.03  # where arrays happen to lie in memory makes this much difference
COPIED_BYTES = {"cpu": 32 * 2**20, "cuda": 256 * 2**20}

# The methods. On a GPU, one that includes Python's time says so with a suffix.
WALL_CLOCK, GRAPH, LAUNCHES, WITH_HOST = "wall clock", "graph", "launches", " + host"
METHODS_WITH_HOST = (GRAPH + WITH_HOST, LAUNCHES + WITH_HOST)


class Subject(NamedTuple):
    """Something to time."""

    run: Callable[[], object]
    state: Sequence[Array] = ()  # the arrays that it overwrites
    capture: Callable[[], Graph] | None = None  # if it can be one CUDA graph


class Timing(NamedTuple):
    median: float  # seconds
    spread: float  # the interquartile range
    repeats: int
    method: str = WALL_CLOCK

    def against(self, other: Timing) -> str:
        """Two times differ only if the middle halves of their repeats lie apart."""
        gap = self.median - other.median
        if abs(gap) <= max((self.spread + other.spread) / 2, LEAST_NOISE * other.median):
            return "within noise"
        return "faster" if gap < 0 else "slower"

    def columns(self, nbytes: int) -> dict[str, float | str]:
        return {
            "time_us": self.median * 1e6,
            "spread_us": self.spread * 1e6,
            "gb_per_s": nbytes / self.median / 1e9 if self.median else math.nan,
            "repeats": self.repeats,
            "method": self.method,
        }


def check_cache(cache: str) -> None:
    if cache not in CACHES:
        raise not_one_of("cache setting", cache, CACHES)


@muted()
def measure(device: Device, subjects: Sequence[Subject], cache: str) -> list[Timing]:
    """Time the subjects, all by one method: the most exact that serves every one of them."""
    if not subjects:
        return []
    try:
        if not device.is_gpu:
            return _interleaved(device, subjects, cache, WALL_CLOCK, hide_host=False)
        graphs = _as_graphs(subjects)
        subjects, method = (graphs, GRAPH) if graphs else (subjects, LAUNCHES)
        try:
            return _interleaved(device, subjects, cache, method, hide_host=True)
        except HostTimeIncluded:
            return _interleaved(device, subjects, cache, method + WITH_HOST, hide_host=False)
    except MemoryError as error:
        raise out_of_memory(device.name, error) from None


def _as_graphs(subjects: Sequence[Subject]) -> list[Subject] | None:
    """None, unless every one can be captured, and their buffers fit side by side."""
    captures = [subject.capture for subject in subjects if subject.capture]
    if len(captures) < len(subjects):
        return None
    try:
        return [Subject(capture(), subject.state) for capture, subject in zip(captures, subjects, strict=True)]
    except (OutOfMemory, MemoryError, RuntimeError):
        return None


def _interleaved(
    device: Device, subjects: Sequence[Subject], cache: str, method: str, *, hide_host: bool
) -> list[Timing]:
    """The subjects take turns, so that a change in the machine's speed falls on all of them alike."""
    saved = [[array.copy() for array in subject.state] for subject in subjects]

    def once(subject: Subject, originals: Sequence[Array]) -> float:
        def restore() -> None:
            for array, original in zip(subject.state, originals, strict=True):
                device.copy(device.address(array), device.address(original), array.nbytes)

        try:
            if cache == "warm" and len(subjects) > 1:
                subject.run()
            return device.measure(subject.run, restore, cold=cache == "cold", hide_host=hide_host)
        finally:
            restore()

    def one_round() -> list[float]:
        return list(map(once, subjects, saved))

    one_round()  # touches the memory
    started = time.perf_counter()
    rounds: list[list[float]] = []
    while not _is_enough(len(rounds), (time.perf_counter() - started) / len(subjects)):
        rounds.append(one_round())
    return [
        Timing(float(middle), float(high - low), len(rounds), method)
        for low, middle, high in np.percentile(rounds, [25, 50, 75], axis=0).T
    ]


def _is_enough(repeats: int, seconds_per_subject: float) -> bool:
    if repeats >= MAX_REPEATS:
        return True
    if repeats >= MIN_REPEATS:
        return seconds_per_subject >= SECONDS_PER_SUBJECT
    return repeats >= MIN_SLOW_REPEATS and seconds_per_subject >= SLOW_SECONDS


def program_subject(executable: Executable, arguments: Sequence[Array]) -> Subject:
    """A whole program. It overwrites the arguments that the program writes into."""
    placed = _placed(executable.device, arguments)
    state = [placed[position] for position in executable.written]
    if executable.is_steered:
        return Subject(functools.partial(executable.steered, placed), state)
    return _plan_subject(executable.runner(placed), placed, state)


def kernel_subject(kernel: Kernel, device: Device, operands: Sequence[Array]) -> Subject:
    """A specialised kernel on its own. Its `run` gives a list of the kernel's outputs."""
    runner = Runner(plan_kernel(kernel, kernel.written_inputs, device.kept_row), device)
    placed = _placed(device, operands)
    return _plan_subject(runner, placed, [placed[position] for position in kernel.written_inputs])


def _placed(device: Device, arrays: Sequence[Array]) -> list[Array]:
    try:
        return [device.put(array) for array in arrays]
    except MemoryError as error:
        raise out_of_memory(device.name, error) from None


def _plan_subject(runner: Runner, placed: Sequence[Array], state: Sequence[Array]) -> Subject:
    is_checked = False

    def run() -> list[Array]:
        """Reading the index checks would wait for a GPU. The inputs are the same each time, so once is enough."""
        nonlocal is_checked
        frame = runner.allocate(placed)
        runner.launch(frame)
        if not is_checked:
            runner.check_indices(frame)
            is_checked = True
        return runner.outputs(frame)

    def capture() -> Graph:
        if runner.plan.checks:
            originals = [array.copy() for array in state]
            run()
            for array, original in zip(state, originals, strict=True):
                array[...] = original
        return Graph(runner, placed)

    return Subject(run, state, None if runner.plan.library_calls else capture)


def device_rates(device: Device) -> dict[str, float]:
    """The columns that say what the device can do. They are NaN while it has too little memory left to find out."""
    try:
        return {"copy_gb_per_s": copy_rate(device) / 1e9, "peak_gop_per_s": peak_rate(device) / 1e9}
    except OutOfMemory:
        return {"copy_gb_per_s": math.nan, "peak_gop_per_s": math.nan}


@functools.cache
def copy_rate(device: Device) -> float:
    """The bytes per second, read and written, at which the device copies a tensor that no cache holds."""
    type_ = TensorType((COPIED_BYTES.get(device.name, 4) // 4,))
    subject = kernel_subject(probes.one_op("Load", type_, type_), device, [np.ones(type_.shape, "float32")])
    return 2 * type_.nbytes / measure(device, [subject], "cold")[0].median


@functools.cache
def peak_rate(device: Device) -> float:
    """The simple operations per second that the device does on a long chain of multiplies and adds."""
    type_ = TensorType((COPIED_BYTES[device.name] // 64,))
    kernel = probes.arithmetic(type_)
    subject = kernel_subject(kernel, device, [np.ones(type_.shape, "float32")])
    return len(kernel.ops) * type_.size / measure(device, [subject], "warm")[0].median
