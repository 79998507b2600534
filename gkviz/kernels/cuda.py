"""The CUDA printer: a launch as a kernel that is meant to be read."""

from __future__ import annotations

import itertools
import re
import textwrap
from typing import NamedTuple

from gkviz.ir.scalar import Expr
from gkviz.kernels.cuda_helpers import HELPERS
from gkviz.kernels.cuda_nest import Lines, NestPrinter
from gkviz.kernels.cuda_values import C_TYPES
from gkviz.kernels.loops import Let, Routine

# Without this, the compiler would fuse one op's multiply with another's add, and change the result.
COMPILE_OPTIONS = ("--std=c++17", "--fmad=false")
MAX_SHORT = 16  # statements
LONG_CALLS = ("sin", "cos", "tan")  # each brings a long routine for large arguments


class CudaSource(NamedTuple):
    name: str
    text: str
    grid: int
    block: int
    line_ops: tuple[str, ...] = ()  # for each line, the name of the op that it comes from, or ""
    summary: str = ""  # the schedule, in words
    helper_lines: int = 0  # how many lines of helper functions come before the kernel


def print_cuda(routine: Routine) -> CudaSource:
    out, alone = Lines(), len(routine.nests) == 1
    printers = [NestPrinter(routine, nest, out) for nest in routine.nests]
    starts = list(itertools.accumulate((printer.blocks for printer in printers), initial=0))
    block = printers[0].block

    def comment(text: str) -> None:
        for line in textwrap.wrap(text, 76):
            out.add(f"// {line}")

    summary = (
        printers[0].summary if alone else f"Horizontal: {len(printers)} independent nests, each on its own blocks."
    )
    comment(summary)
    # The compiler spills a few registers to fit more blocks on a multiprocessor, unless it is told that one will do.
    values = [s.value for nest in routine.nests for s in nest.statements() if isinstance(s, Let)]
    is_long = len(values) > MAX_SHORT or any(map(_has_long_call, values))
    bounds = f"{block}, 1" if is_long else block
    out.add(f'extern "C" __global__ void __launch_bounds__({bounds}) {routine.name}(')
    for buffer in routine.buffers:
        pointer = f"{'' if buffer.is_written else 'const '}{C_TYPES[buffer.dtype]}* __restrict__ {buffer.name}"
        out.add(f"    {pointer}{')' if buffer is routine.buffers[-1] else ','}  // {buffer.tensor.type}", buffer.tensor)
    with out.block(""):
        top = len(out.lines)
        for printer, start, stop in zip(printers, starts, starts[1:], strict=False):
            if alone:
                printer.write("blockIdx.x")
                continue
            comment(printer.summary)
            from_start = f"blockIdx.x >= {start} && " if start else ""
            with out.block(f"if ({from_start}blockIdx.x < {stop})"):
                printer.write(f"blockIdx.x - {start}" if start else "blockIdx.x")
    out.lines[top:top] = _shared_memory(printers)

    code = "\n".join(re.sub("//.*", "", text) for text, _ in out.lines)
    helpers = "".join(f"{helper}\n\n" for pattern, helper in HELPERS.items() if re.search(pattern, code))
    texts, ops = zip(*((line, "") for line in helpers.splitlines()), *out.lines, strict=True)
    return CudaSource(routine.name, "\n".join(texts) + "\n", starts[-1], block, ops, summary, helpers.count("\n"))


def _shared_memory(printers: list[NestPrinter]) -> list[tuple[str, str]]:
    """One union, so that a kernel needs only as much as its largest use, however many it has."""
    out = Lines(indent=1)
    if members := [member for printer in printers for member in printer.shared]:
        out.add("// Each use of shared memory ends before the next begins, so they can overlap.")
        with out.block("__shared__ union", closing="shared;"):
            for declaration, op in members:
                out.add(declaration, op)
    return out.lines


def _has_long_call(expr: Expr) -> bool:
    return (expr.op == "call" and expr.value in LONG_CALLS) or any(map(_has_long_call, expr.args))
