"""The CUDA printer: a loop nest as a kernel that is meant to be read."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gkviz.ir import Node
from gkviz.ir.scalar import Expr, variable
from gkviz.ir.types import ITEMSIZE, widened
from gkviz.ir.words import count
from gkviz.kernels.cuda_helpers import HELPERS
from gkviz.kernels.cuda_values import C_TYPES, FROM_HALF, TO_HALF, c_expr
from gkviz.kernels.index import Index
from gkviz.kernels.loops import Accumulator, Fold, Let, Load, LoopNest, Statement, Store, Sweep

# Without this, the compiler would fuse one op's multiply with another's add, and change the result.
COMPILE_OPTIONS = ("--std=c++17", "--fmad=false")

WARP, BLOCK, MAX_ROW_THREADS, MAX_COLUMN_THREADS = 32, 256, 1024, 16
PACK_BYTES = 16
PACKS_PER_THREAD = 4


class CudaSource(NamedTuple):
    name: str
    text: str
    grid: int
    block: tuple[int, int]
    line_ops: tuple[str, ...]  # for each line, the name of the op that it comes from, or ""
    summary: str


def print_cuda(nest: LoopNest) -> CudaSource:
    return _Printer(nest).source()


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


class _Printer:
    def __init__(self, nest: LoopNest) -> None:
        self.nest = nest
        self.rows, self.cols, _, self.schedule = nest.domain
        self.int = C_TYPES[nest.index_dtype]
        self.lines: list[tuple[str, str]] = []
        self.indent = 0
        self.pack = self._pack()
        self.threads = 1  # that share a row
        self.guards: list[str] = []  # under which a thread's row exists
        self.leader = ""  # the test for the one thread that stores a row's results

    def _pack(self) -> int:
        """How many neighbouring columns a thread takes at a time."""
        moves = [s for s in self.nest.statements() if isinstance(s, Load | Store) and s.at.lane_stride("c", 2) == 1]
        pack = PACK_BYTES // max((ITEMSIZE[s.buffer.dtype] for s in moves), default=PACK_BYTES)
        while self.cols % pack:
            pack //= 2
        return 1 if self.schedule == "column" else pack

    def source(self) -> CudaSource:
        with self._block(None):
            start = {"pointwise": self._start_pointwise, "row": self._start_rows, "column": self._start_columns}
            grid, block, summary = start[self.schedule]()
            for item in self.nest.body:
                if isinstance(item, Sweep):
                    self._sweep(item)
                else:
                    self._statement(item, "c", [self.leader])
        buffers = self.nest.buffers
        header = [(f"// {line}", "") for line in textwrap.wrap(summary, 76)]
        header.append((f'extern "C" __global__ void __launch_bounds__({block[0] * block[1]}) {self.nest.name}(', ""))
        for buffer in buffers:
            pointer = f"{'' if buffer.is_written else 'const '}{C_TYPES[buffer.dtype]}* __restrict__ {buffer.name}"
            header.append(
                (f"    {pointer}{')' if buffer is buffers[-1] else ','}  // {buffer.tensor.type}", buffer.tensor.name)
            )
        lines = header + self.lines
        code = "\n".join(re.sub("//.*", "", text) for text, _ in lines)
        helpers = "".join(f"{helper}\n\n" for pattern, helper in HELPERS.items() if re.search(pattern, code))
        lines[:0] = [(line, "") for line in helpers.splitlines()]
        return CudaSource(
            self.nest.name,
            "".join(f"{text}\n" for text, _ in lines),
            grid,
            block,
            tuple(op for _, op in lines),
            summary,
        )

    # Which thread takes which row

    def _start_pointwise(self) -> tuple[int, tuple[int, int], str]:
        per_row = self.cols // self.pack
        total = self.rows * per_row
        self._line(f"const {self.int} thread = ({self.int})blockIdx.x * {BLOCK} + threadIdx.x;")
        if total % BLOCK:
            self._line(f"if (thread >= {total}) return;")
        column = f"thread % {per_row}" if self.rows > 1 else "thread"
        row = f"r = thread / {per_row}, " if self.rows > 1 else ""
        self._line(f"const {self.int} {row}c = {column}{f' * {self.pack}' * (self.pack > 1)};")
        summary = f"Pointwise over {count(self.rows * self.cols, 'element')}: each thread computes {self.pack}."
        return -(-total // BLOCK), (BLOCK, 1), summary

    def _start_rows(self) -> tuple[int, tuple[int, int], str]:
        packs = self.cols // self.pack
        wanted = max(min(_power_of_two(packs), WARP), _power_of_two(-(-packs // PACKS_PER_THREAD)))
        self.threads, self.leader = min(wanted, MAX_ROW_THREADS), "threadIdx.x == 0"
        height = BLOCK // self.threads if self.threads <= WARP else 1
        self._take_row(height, "threadIdx.y")
        how = "warp shuffles" if self.threads <= WARP else "warp shuffles and shared memory"
        summary = (
            f"Row schedule over {count(self.rows, 'row')} of {self.cols:,}: each is swept by "
            f"{count(self.threads, 'thread')}, "
            f"{self.pack} elements at a time, and their results are combined by {how}."
        )
        return -(-self.rows // height), (self.threads, height), summary

    def _start_columns(self) -> tuple[int, tuple[int, int], str]:
        self.threads, self.leader = min(_power_of_two(self.cols), MAX_COLUMN_THREADS), "threadIdx.y == 0"
        self._take_row(WARP, "threadIdx.x")
        summary = (
            f"Column schedule over {count(self.rows, 'result')} of {count(self.cols, 'element')} each: "
            f"a warp takes {WARP} "
            f"neighbouring results, so that its loads coalesce, and {count(self.threads, 'warp')} share their elements."
        )
        return -(-self.rows // WARP), (WARP, self.threads), summary

    def _take_row(self, per_block: int, offset: str) -> None:
        row = f"({self.int})blockIdx.x * {per_block} + {offset}" if per_block > 1 else "blockIdx.x"
        if self.rows % per_block == 0:
            self._line(f"const {self.int} r = {row};")
            return
        self._line(
            "// A thread past the last row must still reach the reductions. It repeats row 0 and stores nothing."
        )
        self._line(f"const bool exists = {row} < {self.rows};")
        self._line(f"const {self.int} r = exists ? {row} : 0;")
        self.guards = ["exists"]

    # Sweeps

    def _sweep(self, sweep: Sweep) -> None:
        if self.schedule == "pointwise":
            self._columns(sweep, {})
            return
        stride = self.threads * self.pack
        totals = {fold.name: fold.accumulator(-(-self.cols // self.threads)) for fold in sweep.folds}
        self._line("")
        for fold in sweep.folds:
            for name, start, _ in totals[fold.name].state:
                self._line(f"{C_TYPES[name.dtype]} {name.value} = {c_expr(start)};", fold.op)
        first = "threadIdx.y" if self.schedule == "column" else f"threadIdx.x{f' * {self.pack}' * (self.pack > 1)}"
        with self._block(f"for ({self.int} c = {first}; c < {self.cols}; c += {stride})"):
            self._columns(sweep, totals)
        for fold in sweep.folds:
            self._combine_threads(fold, totals[fold.name].result)

    def _columns(self, sweep: Sweep, totals: dict[str, Accumulator]) -> None:
        packed = [
            s for s in sweep.body if isinstance(s, Load | Store) and self.pack > 1 and s.at.is_aligned("c", self.pack)
        ]
        packs = {id(s): f"{s.name if isinstance(s, Load) else s.buffer.name}_pack" for s in packed}

        def in_memory(s: Load | Store) -> str:
            qualifier = "const " * isinstance(s, Load)
            return f"*({qualifier}Pack<{C_TYPES[s.buffer.dtype]}, {self.pack}>*)&{self._element(s, 'c')}"

        for s in packed:
            if isinstance(s, Load):
                self._line(f"const auto {packs[id(s)]} = {in_memory(s)};", s.op)
            else:
                self._line(f"Pack<{C_TYPES[s.buffer.dtype]}, {self.pack}> {packs[id(s)]};", s.op)
        with self._block(f"for (int k = 0; k < {self.pack}; ++k)" if self.pack > 1 else ""):
            for statement in sweep.body:
                if isinstance(statement, Fold):
                    for name, _, following in totals[statement.name].state:
                        self._line(f"{name.value} = {c_expr(following)};", statement.op)
                else:
                    place = f"{packs[id(statement)]}.at[k]" if id(statement) in packs else ""
                    self._statement(statement, "(c + k)" if self.pack > 1 else "c", [], place)
        for s in packed:
            if isinstance(s, Store):
                self._line(f"{self._guard([])}{in_memory(s)} = {packs[id(s)]};", s.op)

    def _combine_threads(self, fold: Fold, total: Expr) -> None:
        c_type, shared = C_TYPES[total.dtype], fold.name.replace("acc_", "shared_", 1)
        formula = c_expr(fold.combine(variable("a", total.dtype), variable("b", total.dtype)))
        if self.schedule == "column":
            self._line(f"__shared__ {c_type} {shared}[{self.threads}][{WARP}];", fold.op)
            start = f"column_reduce<{self.threads}>({c_expr(total)}, {shared},"
        elif self.threads > WARP:
            self._line(f"__shared__ {c_type} {shared}[{self.threads // WARP}];", fold.op)
            start = f"block_reduce<{self.threads // WARP}>({c_expr(total)}, {shared},"
        else:
            start = f"warp_reduce<{self.threads}>({c_expr(total)},"
        self._line(f"const {C_TYPES[fold.value.dtype]} {fold.name} = {start}", fold.op)
        self._line(f"    []({c_type} a, {c_type} b) {{ return {formula}; }});", fold.op)

    # Statements

    def _statement(self, statement: Statement, column: str, guards: list[str], packed: str = "") -> None:
        if isinstance(statement, Let):
            self._line(
                f"const {C_TYPES[statement.value.dtype]} {statement.name} = {c_expr(statement.value)};", statement.op
            )
        elif isinstance(statement, Load):
            dtype, place = statement.buffer.dtype, packed or self._element(statement, column)
            value = f"{FROM_HALF[dtype]}({place})" if dtype in FROM_HALF else place
            self._line(f"const {C_TYPES[widened(dtype)]} {statement.name} = {value};", statement.op)
        elif isinstance(statement, Store):
            dtype, value = statement.buffer.dtype, c_expr(statement.value)
            place = packed or self._guard(guards) + self._element(statement, column)
            self._line(f"{place} = {f'{TO_HALF[dtype]}({value})' if dtype in TO_HALF else value};", statement.op)

    def _guard(self, more: list[str]) -> str:
        tests = [test for test in self.guards + more if test]
        return f"if ({' && '.join(tests)}) " if tests else ""

    def _element(self, statement: Load | Store, column: str) -> str:
        return f"{statement.buffer.name}[{self._position(statement.at, column)}]"

    def _position(self, at: Index, column: str) -> str:
        dtype = self.nest.index_dtype
        return c_expr(at.expr({"r": variable("r", dtype), "c": variable(column, dtype)}, dtype), wrap=False)

    def _line(self, text: str, op: Node | None = None) -> None:
        self.lines.append((("  " * self.indent + text).rstrip(), op.name if op else ""))

    @contextmanager
    def _block(self, opening: str | None) -> Iterator[None]:
        """Braces after `opening`; bare ones for None; none at all for an empty string."""
        if opening == "":
            yield
            return
        self._line(f"{opening or ''} {{".lstrip())
        self.indent += 1
        yield
        self.indent -= 1
        self._line("}")
