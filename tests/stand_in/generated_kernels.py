"""gkviz's kernels, which run on its simulator with all of that one's checks."""

import ctypes
import math
import re
from typing import NamedTuple

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")
import numpy as np

from gkviz.kernels.cuda import CudaSource
from gkviz.runtime.simulator import SimulationError, simulate
from tests.stand_in.errors import Violation

# As in `const float* __restrict__ x,  // float32[3, 4]`. The last parameter ends in a parenthesis.
PARAMETER = re.compile(
    r"\s*(?P<const>const\s)?[\w ]+\*[\w ]*?(?P<name>\w+)(?P<end>[,)])[\s{]*// (?P<dtype>\w+)\[(?P<shape>[\d, ]*)\]"
)


class Buffer(NamedTuple):
    name: str
    nbytes: int
    alignment: int
    is_written: bool


def buffers_of(name, text):
    """A kernel's parameters, if each is a pointer on a line of its own with its type in a comment. Otherwise None."""
    head = re.search(rf"__global__.*\b{re.escape(name)}\(\n", text)
    if head is None:
        return None
    buffers = []
    for line in text[head.end() :].splitlines():
        parameter = PARAMETER.match(line)
        if parameter is None:
            break
        itemsize = np.dtype(parameter["dtype"]).itemsize
        size = math.prod(int(extent) for extent in re.findall(r"\d+", parameter["shape"]))
        alignment = _alignment(parameter["name"], itemsize, text)
        buffers.append(Buffer(parameter["name"], size * itemsize, alignment, is_written=not parameter["const"]))
        if parameter["end"] == ")":
            return buffers
    return None


def _alignment(name, itemsize, text):
    """The width of the buffer's widest access. The simulator aligns its own copy, so it cannot check the address."""
    lanes = re.findall(rf"Pack<[\w ]+, (\d+)>\*\)&{name}\b", text)
    return itemsize * max(map(int, lanes), default=1)


def bind(function, grid, block, parameters, memory):
    """The work of one launch. `parameters` is the address of the launch's `void**`."""
    name, buffers = function.name, function.buffers
    if grid[1:] != (1, 1) or block[1:] != (1, 1):
        raise Violation(f"{name}: the simulator takes one-dimensional launches, not {grid} by {block}")
    source = CudaSource(name, function.text, grid[0], block[0])
    slots = (ctypes.c_size_t * len(buffers)).from_address(parameters)
    addresses = [ctypes.c_size_t.from_address(slot).value for slot in slots]

    def view(buffer, address):
        if address % buffer.alignment:
            raise Violation(f"{name}: {buffer.name} is not aligned to {buffer.alignment} bytes")
        try:
            return memory.view(address, buffer.nbytes)
        except Violation as violation:
            raise Violation(f"{name}: {buffer.name}: {violation}") from None

    def work():
        arrays = [view(buffer, address) for buffer, address in zip(buffers, addresses, strict=True)]
        try:
            simulate(source, arrays, [buffer.is_written for buffer in buffers])
        except SimulationError as error:
            raise Violation(str(error)) from None

    return work
