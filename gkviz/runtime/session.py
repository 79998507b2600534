"""Running a program many times, with its weights kept on the device."""

from __future__ import annotations

import copy
import functools
import os
import threading
import zipfile
from collections.abc import Mapping, Sequence
from concurrent.futures import wait
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from gkviz.frontends.files import writing
from gkviz.ir import InputError, TensorType
from gkviz.ir.types import Array
from gkviz.ir.words import size
from gkviz.program import Program
from gkviz.program.arguments import checked_arguments, checked_array, is_cupy, to_host
from gkviz.program.memory import out_of_memory
from gkviz.runtime.background import Pending, start
from gkviz.runtime.executable import Executable
from gkviz.runtime.replay import Replay
from gkviz.runtime.runner import Runner
from gkviz.runtime.support import NOT_CAPTURED, capture_obstacle

MAX_GRAPHS = 4  # one for each set of input sizes, and each holds a run's memory


class Session:
    """Runs happen one at a time, in the order in which they were asked for."""

    def __init__(self, program: Program, executable: Executable, weights: Any, stream: Any, allocator: Any) -> None:
        self._program = program
        self._executable = executable
        self._device = executable.device
        self._context = self._device.context(stream, allocator)
        self._started: list[Pending] = []
        self._lock = threading.Lock()
        self._replays: dict[Runner, Replay] = {}
        self.not_replayed = capture_obstacle(executable.module) if self._device.is_gpu else "only cuda has graphs"

        given = _read_weights(weights) if isinstance(weights, str | os.PathLike) else {} if weights is None else weights
        if not isinstance(given, Mapping):
            raise InputError(f"weights are a dict of arrays or the path of a saved one, not a {type(given).__name__}")
        for name in given:
            if name not in program.inputs:
                raise InputError(f"the weight {name!r} is not an input. The inputs are: {', '.join(program.inputs)}")
        checked = {name: _weight(name, value, program.inputs[name]) for name, value in given.items()}
        try:
            with self._context():
                self._weights = {name: self._own_copy(array) for name, array in checked.items()}
        except MemoryError as error:
            raise out_of_memory(self._device.name, error) from None

    def run(self, inputs: Mapping[str, Any] | None = None) -> tuple[Array, ...]:
        """The outputs, given the inputs that are not weights."""
        self._wait()
        return self._run({} if inputs is None else inputs, self._context())

    def run_async(self, inputs: Mapping[str, Any] | None = None) -> Pending:
        """Start a run and return at once. Leave the arrays in `inputs` alone until it is done."""
        given = {} if inputs is None else copy.copy(inputs)
        pending = start(functools.partial(self._run, given, self._context(), finish=True))
        self._started = [*(earlier for earlier in self._started if not earlier.done()), pending]
        return pending

    def weights(self) -> dict[str, Array]:
        """NumPy copies of the weights, as all the runs so far have left them."""
        self._wait()
        with self._lock, self._context():
            return {name: np.array(to_host(array)) for name, array in self._weights.items()}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the weights as an `.npz` file, which a new session takes as its `weights`."""
        with writing(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
            for name, array in self.weights().items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)

    def _own_copy(self, array: Array) -> Array:
        placed = self._device.put(array)
        return placed.copy() if placed is array else placed

    def _wait(self) -> None:
        wait([pending for pending in self._started if not pending.cancelled()])

    def _run(
        self, inputs: Mapping[str, Any], context: AbstractContextManager[object], *, finish: bool = False
    ) -> tuple[Array, ...]:
        if isinstance(inputs, Mapping):
            for name in inputs:
                if name in self._weights:
                    raise InputError(f"{name} was given as a weight, and cannot be given again")
        arguments = checked_arguments(
            self._program, {**self._weights, **inputs} if isinstance(inputs, Mapping) else inputs
        )
        with self._lock, context:
            outputs = self._executable(arguments, self._follow, any(map(is_cupy, inputs.values())))
            if finish:
                self._device.finish()
        return outputs

    def _follow(self, runner: Runner, placed: Sequence[Array]) -> Sequence[Array]:
        if not self.not_replayed and runner not in self._replays:
            self._capture(runner, placed)
        return runner(placed) if self.not_replayed else self._replays[runner](placed)

    def _capture(self, runner: Runner, placed: Sequence[Array]) -> None:
        if runner.plan.library_calls:  # one that only these sizes need
            self.not_replayed = f"{runner.plan.library_calls[0].op.name} cannot be sunk: {NOT_CAPTURED}"
            return
        if len(self._replays) == MAX_GRAPHS:
            del self._replays[next(iter(self._replays))]
        resident = {i for i, name in enumerate(self._program.inputs) if name in self._weights}
        copied_inputs = sum(array.nbytes for i, array in enumerate(placed) if i not in resident)
        needed = runner.memory.peak_bytes + copied_inputs + runner.plan.output_bytes
        try:
            if needed > self._device.free_memory():
                raise MemoryError(f"it needs {size(needed)}, with its copies of the inputs and the outputs")
            self._replays[runner] = Replay(runner, placed, resident, self._executable.written)
        except MemoryError as error:
            self.not_replayed = f"there is not enough memory for a graph: {error}"
        except RuntimeError as error:
            self.not_replayed = f"the capture failed: {error}"
        if self.not_replayed:
            self._replays.clear()


def _read_weights(path: str | os.PathLike[str]) -> dict[str, Array]:
    try:
        with np.load(path) as saved:
            return dict(saved)
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: this is not a readable .npz file ({error})") from None


def _weight(name: str, value: Any, type_: TensorType) -> Array:
    # NumPy's files have no name for bfloat16, and hold it as two raw bytes.
    if type_.dtype == "bfloat16" and getattr(value, "dtype", None) == np.dtype("V2"):
        value = value.view(type_.dtype)
    return checked_array(name, value, type_)
