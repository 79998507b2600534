"""One loop nest in CUDA: which thread takes which elements, and how threads combine their results."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from gkviz.ir import Node
from gkviz.ir.integers import ceil_div
from gkviz.ir.scalar import Expr, variable
from gkviz.ir.types import ITEMSIZE, widened
from gkviz.ir.words import count
from gkviz.kernels.cuda_values import C_TYPES, FROM_HALF, TO_HALF, c_expr
from gkviz.kernels.index import Index
from gkviz.kernels.loops import Accumulator, Fold, Let, Load, Locate, LoopNest, Routine, Statement, Store, Sweep
from gkviz.kernels.nest import TILE

WARP, BLOCK, LARGE_BLOCK = 32, 256, 512
PACK_BYTES = 16
PACKS_PER_THREAD = 4
MAX_HELD = 128  # elements in a thread's packs; it has 255 registers


class Lines:
    """Indented text, with the op that each line comes from."""

    def __init__(self, indent: int = 0) -> None:
        self.lines: list[tuple[str, str]] = []
        self._indent = indent

    def add(self, text: str, op: Node | None = None) -> None:
        name = op.name.removesuffix(".partial").removesuffix(".zeros") if op else ""
        self.lines.append((("  " * self._indent + text).rstrip(), name))

    @contextmanager
    def block(self, opening: str, closing: str = "") -> Iterator[None]:
        self.add(f"{opening} {{".lstrip())
        self._indent += 1
        yield
        self._indent -= 1
        self.add(f"}} {closing}")


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def _times(text: str, factor: int) -> str:
    return text if factor == 1 else f"{text} * {factor}"


class NestPrinter:
    def __init__(self, routine: Routine, nest: LoopNest, out: Lines) -> None:
        self.nest, self.index_dtype, self.out = nest, routine.index_dtype, out
        self.int, tuning = C_TYPES[routine.index_dtype], routine.tuning
        domain = nest.domain
        self.rows, self.cols, self.parts, self.length = (
            domain.rows,
            domain.cols,
            domain.parts,
            domain.part or domain.cols,
        )
        self.schedule = "tiled" if nest.transposed else domain.schedule
        self.pack, self.block, self.threads = self._pack(), tuning.block or BLOCK, 1  # `threads` share a row
        self.shared: list[tuple[str, Node]] = []  # the members that it needs in the kernel's union of shared memory
        self.guards: list[str] = []  # under which a thread's row exists
        elements = count(self.rows * self.cols, "element")
        parts_note = f" Each is cut into {self.parts} parts." if domain.part else ""
        if self.schedule == "pointwise":
            self.blocks = ceil_div(self.rows * self.cols, self.pack * self.block)
            self.summary = f"Pointwise over {elements}: each thread computes {self.pack}."
        elif self.schedule == "tiled":
            self.blocks = ceil_div(self.rows, TILE) * ceil_div(self.cols, TILE)
            self.summary = f"Pointwise over {elements}. Shared memory transposes each tile, so accesses coalesce."
        elif self.schedule == "column":
            self.threads, self.blocks = self.block // WARP, ceil_div(self.rows, WARP) * self.parts
            self.summary = (
                f"Column schedule over {count(self.rows, 'result')} of {self.cols:,} elements.{parts_note} "
                f"A warp takes {WARP} neighbouring results, so that its loads coalesce, "
                f"and {self.threads} warps share the work."
            )
        else:
            packs = ceil_div(self.length, self.pack)
            turns = tuning.unroll or (1 if nest.group else PACKS_PER_THREAD)
            wanted = max(min(_power_of_two(packs), WARP), _power_of_two(ceil_div(packs, turns)))
            # The nests of a horizontal launch must agree on their block.
            self.threads = min(wanted, self.block if tuning.block or len(routine.nests) > 1 else LARGE_BLOCK)
            self.block = max(self.threads, self.block)
            self.workers = ceil_div(self.rows, nest.group or 1) * self.parts
            self.blocks = ceil_div(self.workers * self.threads, self.block)
            group_note = f" The same threads reduce the columns of {nest.group} rows in turn." if nest.group else ""
            self.summary = (
                f"Row schedule over {count(self.rows, 'row')} of {self.cols:,}.{parts_note} Each is swept by "
                f"{count(self.threads, 'thread')}, {count(self.pack, 'element')} at a time.{group_note}"
            )

    def _pack(self) -> int:
        """How many neighbouring columns a thread takes at a time."""
        moves = [s for s in self.nest.statements() if isinstance(s, Load | Store) and not s.buffer.is_scratch]
        sizes = [ITEMSIZE[s.buffer.dtype] for s in moves if s.at.lane_stride("c", 2) == 1]
        pack = PACK_BYTES // max(sizes, default=PACK_BYTES)
        while self.cols % pack or (pack > 1 and pack * len(sizes) > MAX_HELD):
            pack //= 2
        return pack if self.schedule in ("pointwise", "row") else 1

    def write(self, block: str) -> None:
        self.out.add(f"const {self.int} block = {block};")
        {"pointwise": self._pointwise, "tiled": self._tiled, "row": self._rows, "column": self._columns}[
            self.schedule
        ]()

    # Which thread takes which row

    def _pointwise(self) -> None:
        per_row = self.cols // self.pack
        self.out.add(f"const {self.int} thread = block * {self.block} + threadIdx.x;")
        if self.rows * per_row % self.block:
            self.out.add(f"if (thread >= {self.rows * per_row}) return;")
        row, column = (f"r = thread / {per_row}, ", f"thread % {per_row}") if self.rows > 1 else ("", "thread")
        self.out.add(f"const {self.int} {row}c = {_times(column, self.pack)};")
        self._body()

    @property
    def _tiles(self) -> str:
        """The name of the nest's tiles in shared memory."""
        return f"tiles_{self.nest.transposed[0].name}"

    def _tiled(self) -> None:
        out, across = self.out, ceil_div(self.cols, TILE)
        out.add(f"const {self.int} top = block / {across} * {TILE}, left = block % {across} * {TILE};")
        out.add(f"const int x = threadIdx.x % {TILE};")
        # The extra column spreads a column's elements over the banks.
        tiles = (f"{C_TYPES[widened(s.buffer.dtype)]} {s.name}[{TILE}][{TILE + 1}];" for s in self.nest.transposed)
        self.shared.append((f"struct {{ {' '.join(tiles)} }} {self._tiles};", self.nest.transposed[0].op))
        for row, column in (("x", "y"), ("y", "x")):
            with out.block(f"for (int y = threadIdx.x / {TILE}; y < {TILE}; y += {self.block // TILE})"):
                out.add(f"const {self.int} r = top + {row}, c = left + {column};")
                if self.rows % TILE or self.cols % TILE:
                    out.add(f"if (r >= {self.rows} || c >= {self.cols}) continue;")
                for load in self.nest.transposed if row == "x" else ():
                    value = self._loaded(load, self._element(load, "c"))
                    out.add(f"shared.{self._tiles}.{load.name}[y][x] = {value};", load.op)
                if row == "y":
                    self._body()
            if row == "x":
                out.add("__syncthreads();")

    def _rows(self) -> None:
        out, group, per_block = self.out, self.nest.group, self.block // self.threads
        out.add(f"const int lane = threadIdx.x % {self.threads};")
        worker = f"block * {per_block} + threadIdx.x / {self.threads}" if per_block > 1 else "block"
        whole = self.workers % per_block == 0 and self.rows % (group or 1) == 0
        for buffer in self.nest.scratch:
            out.add(
                f"{C_TYPES[buffer.dtype]} {buffer.name}[{self._turns * self.pack}];  // in registers", buffer.tensor
            )
        if self.nest.domain.part:
            out.add(f"const {self.int} worker = {worker}, p = worker % {self.parts};")
            worker = f"worker / {self.parts}"
        with out.block(f"for (int turn = 0; turn < {group}; ++turn)") if group else nullcontext():
            self._take_row(f"({worker}) * {group} + turn" if group else worker, whole)
            self._body()

    def _columns(self) -> None:
        self.out.add(f"const int lane = threadIdx.x / {WARP};")
        if self.nest.domain.part:
            self.out.add(f"const {self.int} p = block % {self.parts};")
        block = f"block / {self.parts}" if self.parts > 1 else "block"
        self._take_row(f"{block} * {WARP} + threadIdx.x % {WARP}", self.rows % WARP == 0)
        self._body()

    def _take_row(self, row: str, always_exists: bool) -> None:
        if always_exists:
            self.out.add(f"const {self.int} r = {row};")
            return
        self.out.add("// A thread past the last row must still reach the reductions. It stores nothing.")
        self.out.add(f"const bool exists = {row} < {self.rows};")
        self.out.add(f"const {self.int} r = exists ? {row} : 0;")
        self.guards = ["exists"]

    # Sweeps

    @property
    def _turns(self) -> int:
        return ceil_div(self.length, self.threads * self.pack)

    def _body(self) -> None:
        for item in self.nest.body:
            if not isinstance(item, Sweep):
                self._statement(item, "c", ["lane == 0"])
            elif self.schedule in ("pointwise", "tiled"):
                self._elements(item, {}, self.pack)
            else:
                self._sweep(item)

    def _sweep(self, sweep: Sweep) -> None:
        out, name, part = self.out, sweep.over, self.nest.domain.part
        pack, length = (self.pack, self.length) if name == "c" else (1, sweep.extent)
        totals = {fold.name: fold.accumulator(ceil_div(length, self.threads)) for fold in sweep.folds}
        out.add("")
        for fold in sweep.folds:
            for state, start, _ in totals[fold.name].state:
                out.add(f"{C_TYPES[state.dtype]} {state.value} = {c_expr(start)};", fold.op)
        first, stride, end = _times("lane", pack), self.threads * pack, f"{name} < {sweep.extent}"
        if name == "c" and self.nest.scratch:  # registers can be indexed only by what unrolls to a constant
            out.add("#pragma unroll")
            with out.block(f"for (int step = 0; step < {self._turns}; ++step)"):
                out.add(f"const {self.int} c = step * {stride} + {first};")
                if self.cols % stride:
                    out.add(f"if (c >= {self.cols}) continue;")
                self._elements(sweep, totals, pack)
        else:
            if name == "c" and part:
                first, end = f"p * {part} + {first}", f"c < (p + 1) * {part} && {end}"
            with out.block(f"for ({self.int} {name} = {first}; {end}; {name} += {stride})"):
                self._elements(sweep, totals, pack)
        for fold in sweep.folds:
            self._combine_threads(fold, totals[fold.name].result)

    def _elements(self, sweep: Sweep, totals: dict[str, Accumulator], pack: int) -> None:
        out = self.out
        moves = (s for s in sweep.body if isinstance(s, Load) or (isinstance(s, Store) and not s.adds))
        packed = [s for s in moves if pack > 1 and not s.buffer.is_scratch and s.at.is_aligned("c", pack)]
        packs = {id(s): f"{s.name if isinstance(s, Load) else s.buffer.name}_pack" for s in packed}

        def in_memory(s: Load | Store) -> str:
            return (
                f"*({'const ' * isinstance(s, Load)}Pack<{C_TYPES[s.buffer.dtype]}, {pack}>*)&{self._element(s, 'c')}"
            )

        for s in packed:
            if isinstance(s, Load):
                out.add(f"const auto {packs[id(s)]} = {in_memory(s)};", s.op)
            else:
                out.add(f"Pack<{C_TYPES[s.buffer.dtype]}, {pack}> {packs[id(s)]};", s.op)
        if pack > 1:
            out.add("#pragma unroll")
        with out.block(f"for (int k = 0; k < {pack}; ++k)") if pack > 1 else nullcontext():
            for statement in sweep.body:
                if isinstance(statement, Fold):
                    for state, _, following in totals[statement.name].state:
                        out.add(f"{state.value} = {c_expr(following)};", statement.op)
                    continue
                place = f"{packs[id(statement)]}.at[k]" if id(statement) in packs else ""
                if isinstance(statement, Load | Store) and statement.buffer.is_scratch:
                    place = f"{statement.buffer.name}[{_times('step', pack)}{' + k' * (pack > 1)}]"
                self._statement(statement, "(c + k)" if pack > 1 else "c", [], place)
        for s in packed:
            if isinstance(s, Store):
                out.add(f"{self._guard([])}{in_memory(s)} = {packs[id(s)]};", s.op)

    def _combine_threads(self, fold: Fold, total: Expr) -> None:
        c_type, shared = C_TYPES[total.dtype], f"shared.{fold.name}"
        if self.schedule == "column":
            self.shared.append((f"{c_type} {fold.name}[{self.threads}][{WARP}];", fold.op))
            start = f"column_reduce<{self.threads}>({c_expr(total)}, {shared},"
        elif self.threads > WARP:
            self.shared.append((f"{c_type} {fold.name}[{self.block // WARP}];", fold.op))
            start = f"row_reduce<{self.threads // WARP}>({c_expr(total)}, {shared},"
        else:
            start = f"warp_reduce<{self.threads}>({c_expr(total)},"
        formula = c_expr(fold.combine(variable("a", total.dtype), variable("b", total.dtype)))
        self.out.add(f"const {C_TYPES[fold.value.dtype]} {fold.name} = {start}", fold.op)
        self.out.add(f"    []({c_type} a, {c_type} b) {{ return {formula}; }});", fold.op)

    # Statements

    def _statement(self, s: Statement, column: str, guards: list[str], place: str = "") -> None:
        if isinstance(s, Let):
            value = c_expr(s.value, wrap=s.name not in self.nest.derived.values())
            self.out.add(f"const {C_TYPES[s.value.dtype]} {s.name} = {value};", s.op)
        elif isinstance(s, Locate):
            self.out.add(f"const {self.int} {s.name} = {self._position(s.at, column)};", s.op)
        elif isinstance(s, Load):
            is_transposed = any(s is load for load in self.nest.transposed)
            value = (
                f"shared.{self._tiles}.{s.name}[x][y]"
                if is_transposed
                else self._loaded(s, place or self._element(s, column))
            )
            self.out.add(f"const {C_TYPES[widened(s.buffer.dtype)]} {s.name} = {value};", s.op)
        elif isinstance(s, Store):
            dtype, value, target = s.buffer.dtype, c_expr(s.value), place or self._element(s, column)
            assignment = f"{target} = {f'{TO_HALF[dtype]}({value})' if dtype in TO_HALF else value}"
            self.out.add(
                f"{'' if place else self._guard(guards)}{f'atomicAdd(&{target}, {value})' if s.adds else assignment};",
                s.op,
            )

    def _loaded(self, load: Load, place: str) -> str:
        return f"{FROM_HALF[load.buffer.dtype]}({place})" if load.buffer.dtype in FROM_HALF else place

    def _guard(self, more: list[str]) -> str:
        return f"if ({' && '.join(self.guards + more)}) " if self.guards or more else ""

    def _element(self, statement: Load | Store, column: str) -> str:
        return f"{statement.buffer.name}[{self._position(statement.at, column)}]"

    def _position(self, at: Index, column: str) -> str:
        derived, dtype = self.nest.derived, self.index_dtype
        return c_expr(
            at.expr(lambda var: variable(derived.get(var) or (column if var.name == "c" else var.name), dtype), dtype),
            wrap=False,
        )
