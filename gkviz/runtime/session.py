"""Running a program many times, with its weights kept on the device."""

from __future__ import annotations

import copy
import functools
import os
import threading
import zipfile
from collections.abc import Mapping, Sequence
from concurrent.futures import wait
from pathlib import Path
from typing import Any

import numpy as np

from gkviz.frontends.files import writing
from gkviz.ir import InputError, TensorType
from gkviz.ir.types import Array
from gkviz.program import Program
from gkviz.program.arguments import checked_arguments, checked_array, is_cupy, to_host
from gkviz.runtime import replay
from gkviz.runtime.background import Pending, start
from gkviz.runtime.executable import Executable


class Session:
    """Runs happen one at a time, in the order in which they were asked for."""

    def __init__(self, program: Program, executable: Executable, weights: Any, stream: Any, allocator: Any) -> None:
        self._program = program
        self._executable = executable
        self._device = executable.device
        self._context = self._device.context(stream, allocator)
        self._started: list[Pending] = []
        self._lock = threading.Lock()
        self._replays: dict[Any, replay.Replay] = {}
        self.not_replayed = (
            replay.obstacle(executable.module) if self._device.name == "cuda" else "only cuda has graphs"
        )

        given = _read_weights(weights) if isinstance(weights, str | os.PathLike) else {} if weights is None else weights
        if not isinstance(given, Mapping):
            raise InputError(f"weights are a dict of arrays or the path of a saved one, not a {type(given).__name__}")
        for name in given.keys() - program.inputs.keys():
            raise InputError(f"the weight {name!r} is not an input. The inputs are: {', '.join(program.inputs)}")
        with self._context():
            self._weights = {
                name: self._device.put(_weight(name, value, program.inputs[name])).copy()
                for name, value in given.items()
            }

    def run(self, inputs: Mapping[str, Any] | None = None) -> tuple[Array, ...]:
        """The outputs, given the inputs that are not weights."""
        self._wait()
        return self._run({} if inputs is None else inputs)

    def run_async(self, inputs: Mapping[str, Any] | None = None) -> Pending:
        """Start a run and return at once. Leave the arrays in `inputs` alone until it is done."""
        pending = start(functools.partial(self._run, {} if inputs is None else copy.copy(inputs), finish=True))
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

    def _wait(self) -> None:
        wait([pending for pending in self._started if not pending.cancelled()])

    def _run(self, inputs: Mapping[str, Any], finish: bool = False) -> tuple[Array, ...]:
        if isinstance(inputs, Mapping):
            for name in inputs.keys() & self._weights.keys():
                raise InputError(f"{name} was given as a weight, and cannot be given again")
        arguments = checked_arguments(
            self._program, {**self._weights, **inputs} if isinstance(inputs, Mapping) else inputs
        )
        with self._lock, self._context():
            outputs = self._executable(arguments, self._launch, any(map(is_cupy, inputs.values())))
            if finish:
                self._device.finish()
        return outputs

    def _launch(self, placed: Sequence[Array]) -> list[Array]:
        shapes = tuple(array.shape for array in placed)
        if shapes in self._replays:
            return self._replays[shapes](placed)
        outputs = self._executable.on_device(placed)  # compiles; a capture runs nothing
        if not self.not_replayed:
            resident = {i for i, name in enumerate(self._program.inputs) if name in self._weights}
            try:
                self._replays[shapes] = replay.Replay(self._executable, placed, resident)
            except (RuntimeError, NotImplementedError) as error:  # some versions of CuPy refuse to capture cuBLAS
                self.not_replayed = f"the capture failed: {error}"
        return outputs


def _read_weights(path: str | os.PathLike[str]) -> dict[str, Array]:
    try:
        with np.load(path) as saved:
            return dict(saved)
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: this is not a readable .npz file ({error})") from None


def _weight(name: str, value: Any, type_: TensorType) -> Array:
    if type_.dtype == "bfloat16" and getattr(value, "dtype", None) == np.dtype(
        "V2"
    ):  # NumPy's files have no name for it
        value = value.view(type_.dtype)
    return checked_array(name, value, type_)
