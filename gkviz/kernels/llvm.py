"""The CPU printer: a launch as explicit vector LLVM IR.

A launch is cut into tasks, and the tasks into one share for each thread. A thread starts on its own share, which
keeps the same data in the same core's cache from launch to launch, and then takes what is left of the others.
`kernel` takes a table: each buffer's address, and then a counter for each share, a cache line apart.
"""

from __future__ import annotations

from typing import NamedTuple

from gkviz.ir.integers import ceil_div
from gkviz.ir.scalar import Expr, cast, variable
from gkviz.ir.types import widened
from gkviz.kernels.caching import next_row, streamed_buffers
from gkviz.kernels.llvm_memory import Memory, stored
from gkviz.kernels.llvm_values import LoopBody, Processor, Writer, scalar_type
from gkviz.kernels.loops import Fold, Let, Load, Locate, LoopNest, Routine, Statement, Store, Sweep
from gkviz.ops import OPS

TASK = 16384  # elements
TILED_ROWS, TILED_COLUMNS = 1024, 128  # of a task

COUNTER_WORDS = 8

_DRIVER = """\
define void @kernel(ptr %table, i64 %worker, i64 %shares) nounwind {{
entry:
  br label %share
share:
  %turn = phi i64 [0, %entry], [%next_turn, %exhausted]
  %along = add i64 %worker, %turn
  %number = urem i64 %along, %shares
  %low = mul i64 %number, {tasks}
  %high = add i64 %low, {tasks}
  %first = udiv i64 %low, %shares
  %end = udiv i64 %high, %shares
  %counters = getelementptr i64, ptr %table, i64 {buffers}
  %counter = getelementptr [{words} x i64], ptr %counters, i64 %number
  br label %claim
claim:
  %taken = atomicrmw add ptr %counter, i64 1 monotonic
  %task = add i64 %first, %taken
  %is_left = icmp ult i64 %task, %end
  br i1 %is_left, label %try0, label %exhausted
{dispatch}try{nests}:
  unreachable
exhausted:
  %next_turn = add i64 %turn, 1
  %is_last = icmp eq i64 %next_turn, %shares
  br i1 %is_last, label %leave, label %share
leave:
  ret void
}}"""
_DISPATCH = """\
try{n}:
  %mine{n} = icmp ult i64 %task, {end}
  br i1 %mine{n}, label %run{n}, label %try{following}
run{n}:
  %local{n} = sub i64 %task, {start}
  call void @nest{n}(ptr %table, i64 %local{n})
  br label %claim
"""


class LlvmSource(NamedTuple):
    text: str
    tasks: int


def print_llvm(routine: Routine, processor: Processor) -> LlvmSource:
    functions, dispatch, tasks = [], "", 0
    declarations: dict[str, None] = {}
    for n, nest in enumerate(routine.nests):
        printer = _Printer(routine, nest, processor)
        start, tasks = tasks, tasks + printer.write()
        header = f"define internal void @nest{n}(ptr %table, i64 %task) nounwind {{\nentry:"
        functions += [header, *printer.out.slots, *printer.out.lines, "  ret void\n}"]
        declarations |= printer.out.declarations
        dispatch += _DISPATCH.format(n=n, following=n + 1, start=start, end=tasks)
    driver = _DRIVER.format(
        dispatch=dispatch, nests=len(routine.nests), tasks=tasks, buffers=len(routine.buffers), words=COUNTER_WORDS
    )
    return LlvmSource("\n".join([*functions, driver, *declarations]), tasks)


class _Printer:
    def __init__(self, routine: Routine, nest: LoopNest, processor: Processor) -> None:
        self.routine, self.nest, self.domain = routine, nest, nest.domain
        self.rows, self.cols = nest.domain.rows, nest.domain.cols
        # Lanes run along whichever loop is contiguous in memory.
        along = "r" if nest.domain.schedule == "column" else "c"
        self.lanes = self._lanes(along, processor.vector_bytes // 4)
        self.out = Writer(processor)
        self.memory = Memory(self.out, self.lanes, along, nest.derived, routine.index_dtype)
        self.memory.streamed = streamed_buffers(routine, nest, self.lanes)
        self.tiles: dict[str, str] = {}  # where the present row of each transposed load is

    def _lanes(self, along: str, lanes: int) -> int:
        """Several registers at a time hide the latency of a reduction's chain, or of a long formula's."""
        extent = self.rows if along == "r" else self.cols
        if self.nest.transposed:
            return lanes
        statements = list(self.nest.statements())
        is_deep = len(statements) < 40 and any(
            OPS[s.op.op].work > 8 for s in statements if isinstance(s, Let) and s.op.op in OPS
        )
        usual = 4 if along == "r" or is_deep else 2 if len(statements) < 200 else 1
        wanted = lanes * (self.routine.tuning.unroll or usual)
        places = [s.at for s in statements if isinstance(s, Load | Store)]

        def gathers(width: int) -> int:
            return sum(at.lane_stride(along, width) is None and not at.unheld(along, width) for at in places)

        while wanted > 4 and (
            wanted >= 2 * extent or gathers(wanted) > gathers(4) or (wanted > lanes and gathers(wanted))
        ):
            wanted //= 2
        return wanted

    def write(self) -> int:
        """Write the function for one task, and return how many tasks there are."""
        out, used = self.out, {s.buffer.name for s in self.nest.statements() if isinstance(s, Load | Store)}
        for number, buffer in enumerate(self.routine.buffers):
            if buffer.name in used:
                entry = out.emit(f"getelementptr ptr, ptr %table, i64 {number}")
                self.memory.pointers[buffer.name] = out.emit(f"load ptr, ptr {entry}")
        for buffer in self.nest.scratch:
            row = f"[{self.cols + self.lanes} x {scalar_type(stored(buffer.dtype))}]"
            self.memory.pointers[buffer.name] = out.slot(row)
        return self._tiles() if self.nest.transposed else self._rows()

    def _span(self, number: str, length: int, extent: int) -> tuple[str, str]:
        """The start and the end of the `number`th run of `length` in `extent`."""
        if length >= extent:
            return "0", str(extent)
        start = self.out.emit(f"mul i64 {number}, {length}")
        return start, self._pick("smin", self.out.emit(f"add i64 {start}, {length}"), str(extent))

    def _rows(self) -> int:
        out, by_rows = self.out, self.memory.along == "r"
        width = self.domain.part or (min(self.cols, TASK) if self.domain.schedule == "pointwise" else self.cols)
        step = self.nest.group or (self.lanes if by_rows else 1)
        height, parts = max(TASK // width // step, 1) * step, ceil_div(self.cols, width)
        out.variables["p", 0] = out.emit(f"urem i64 %task, {parts}")
        columns = self._span(out.variables["p", 0], width, self.cols)
        start, stop = self._span(out.emit(f"udiv i64 %task, {parts}"), height, self.rows)

        def row(r: str, _: list[str]) -> list[str]:
            out.variables["r", 0] = r
            return self._body(*columns)

        if by_rows:
            self._vector_loop(start, stop, self.rows, row, [])
        else:
            out.loop(start, stop, 1, row)
        return ceil_div(self.rows, height) * parts

    def _tiles(self) -> int:
        """Square tiles, transposed in registers. The last in each direction overlaps another, so none is partial."""
        out, lanes = self.out, self.lanes
        across = ceil_div(self.cols, TILED_COLUMNS)
        types = {load.name: out.type(widened(load.buffer.dtype), lanes) for load in self.nest.transposed}
        tiles = {name: out.slot(f"[{lanes} x {type_}]") for name, type_ in types.items()}
        columns = self._span(out.emit(f"urem i64 %task, {across}"), TILED_COLUMNS, self.cols)

        def slot(name: str, row: object) -> str:
            return out.emit(f"getelementptr {types[name]}, ptr {tiles[name]}, i64 {row}")

        def tile(top: str, left: str) -> list[str]:
            top, left = (
                self._pick("smin", top, str(self.rows - lanes)),
                self._pick("smin", left, str(self.cols - lanes)),
            )
            out.variables["r", 0], self.memory.along = top, "r"
            for load in self.nest.transposed:
                vectors = []
                for k in range(lanes):
                    out.variables["c", 0] = out.emit(f"add i64 {left}, {k}")
                    vectors.append(self.memory.load(load.buffer, load.at))
                for k, vector in enumerate(self._transposed(vectors, widened(load.buffer.dtype))):
                    out.lines.append(f"  store {types[load.name]} {vector}, ptr {slot(load.name, k)}, align 4")
            out.variables["c", 0], self.memory.along = left, "c"

            def row(k: str, _: list[str]) -> list[str]:
                out.variables["r", 0] = out.emit(f"add i64 {top}, {k}")
                self.tiles = {name: out.emit(f"load {types[name]}, ptr {slot(name, k)}, align 4") for name in tiles}
                for statement in self.nest.statements():
                    self._statement(statement)
                return []

            return out.loop("0", str(lanes), 1, row)

        rows = self._span(out.emit(f"udiv i64 %task, {across}"), TILED_ROWS, self.rows)
        # The inner loop follows the transposed loads through memory.
        out.loop(*columns, lanes, lambda left, _: out.loop(*rows, lanes, lambda top, _: tile(top, left)))
        return ceil_div(self.rows, TILED_ROWS) * across

    def _transposed(self, vectors: list[str], dtype: str) -> list[str]:
        """A square transposed, by interleaving its halves once for each bit of its size."""
        lanes, half = self.lanes, self.lanes // 2
        picks = [[start + lane // 2 + lane % 2 * lanes for lane in range(lanes)] for start in (0, half)]
        for _ in range(half.bit_length()):
            vectors = [
                self.out.shuffle(vectors[k], dtype, one, vectors[k + half]) for k in range(half) for one in picks
            ]
        return vectors

    def _pick(self, which: str, a: str, b: str) -> str:
        return self.out.call("i64", f"llvm.{which}.i64", [("i64", a), ("i64", b)])

    def _vector_loop(
        self, start: str, stop: str, extent: int, body: LoopBody, carried: list[tuple[str, str]]
    ) -> list[str]:
        """Whole vectors, and then at most one whose last lanes are masked off."""
        whole = extent - extent % self.lanes
        values = [value for _, value in carried]
        if whole:
            end = str(whole) if stop == str(extent) else self._pick("smin", stop, str(whole))
            values = self.out.loop(start, end, self.lanes, body, carried)
        if whole < extent:
            self.memory.active = extent - whole
            carried = [(type_, value) for (type_, _), value in zip(carried, values, strict=True)]
            values = self.out.loop(self._pick("smax", start, str(whole)), stop, self.lanes, body, carried)
            self.memory.active = self.lanes
        return values

    def _body(self, start: str, stop: str) -> list[str]:
        for item in self.nest.body:
            if not isinstance(item, Sweep):
                self._statement(item)
            elif item.over == "c":
                self._sweep(item, start, stop, self.domain.part or self.cols)
            else:
                self.memory.along = item.over
                self._sweep(item, "0", str(item.extent), item.extent)
                self.memory.along = "c"
        return []

    def _sweep(self, sweep: Sweep, start: str, stop: str, length: int) -> None:
        out, lanes, in_lanes = self.out, self.lanes, self.memory.along == sweep.over
        accumulators = [fold.accumulator(ceil_div(length, lanes) if in_lanes else length) for fold in sweep.folds]
        state = [triple for accumulator in accumulators for triple in accumulator.state]
        names, upcoming = [name for name, _, _ in state], next_row(self.nest, sweep)

        def column(c: str, values: list[str]) -> list[str]:
            out.variables[sweep.over, 0] = c
            for load in upcoming:
                self.memory.prefetch(load.buffer, load.at + self.cols)
            for statement in sweep.body:
                self._statement(statement)
            known = dict(zip(names, values, strict=True))
            return [self._if_active(name, out.value(new, lanes, known), known[name]) for name, _, new in state]

        carried = [(out.type(first.dtype, lanes), out.value(first, lanes)) for _, first, _ in state]
        values = (
            self._vector_loop(start, stop, sweep.extent, column, carried)
            if in_lanes
            else out.loop(start, stop, 1, column, carried)
        )
        for fold, (_, total) in zip(sweep.folds, accumulators, strict=True):
            value = out.value(total, lanes, dict(zip(names, values, strict=True)))
            value = self._across_lanes(fold, total, value) if in_lanes else value
            out.variables[fold.name, lanes] = out.value(cast(total, fold.value.dtype), lanes, {total: value})

    def _if_active(self, like: Expr, new: str, old: str) -> str:
        if self.memory.active == self.lanes:
            return new
        type_ = self.out.type(like.dtype, self.lanes)
        return self.out.emit(f"select {' '.join(self.memory.mask)}, {type_} {new}, {type_} {old}")

    def _across_lanes(self, fold: Fold, total: Expr, value: str) -> str:
        out, other, lanes = self.out, variable("other", total.dtype), self.lanes
        while lanes > 1:
            low, high = (
                out.shuffle(value, total.dtype, range(start, start + lanes // 2), lanes=lanes)
                for start in (0, lanes // 2)
            )
            lanes //= 2
            value = out.value(fold.combine(total, other), lanes, {total: low, other: high})
        return out.shuffle(value, total.dtype, [0] * self.lanes, lanes=1)

    def _statement(self, statement: Statement) -> None:
        out, lanes = self.out, self.lanes
        if isinstance(statement, Let):
            out.variables[statement.name, lanes] = out.value(statement.value, lanes)
        elif isinstance(statement, Load):
            out.variables[statement.name, lanes] = self.tiles.get(statement.name) or self.memory.load(
                statement.buffer, statement.at
            )
        elif isinstance(statement, Locate):
            out.variables[statement.name, lanes] = self.memory.offsets(statement.at)
        elif isinstance(statement, Store):
            self.memory.store(statement)
