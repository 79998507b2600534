"""The CPU printer: a loop nest as explicit vector LLVM IR.

The function takes a table of buffer addresses and a range of work units, so threads can share a launch.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gkviz.ir.scalar import Expr, bitcast, cast, variable
from gkviz.ir.types import ITEMSIZE, widened
from gkviz.kernels.index import Index
from gkviz.kernels.llvm_values import LoopBody, Writer, scalar_type, suffix
from gkviz.kernels.loops import Buffer, Fold, Let, Load, LoopNest, Statement, Store, Sweep

CHUNK = 16384  # the columns in one unit of pointwise work


class LlvmSource(NamedTuple):
    text: str
    units: int


def print_llvm(nest: LoopNest, vector_bytes: int) -> LlvmSource:
    return _Printer(nest, vector_bytes // 4).source()


def _stored(dtype: str) -> str:
    return {"bool": "uint8", "bfloat16": "uint16"}.get(dtype, dtype)


def _decoded(raw: Expr, dtype: str) -> Expr:
    return bitcast(cast(raw, "uint32") << 16, "float32") if dtype == "bfloat16" else cast(raw, widened(dtype))


def _encoded(value: Expr, dtype: str) -> Expr:
    if dtype == "bfloat16":
        return cast(bitcast(value, "uint32") >> 16, "uint16")
    return Expr("cast", dtype, (value,)) if dtype == "float16" else cast(value, _stored(dtype))


class _Printer:
    def __init__(self, nest: LoopNest, register_lanes: int) -> None:
        self.nest = nest
        self.rows, self.cols = nest.domain.rows, nest.domain.cols
        # Lanes run along whichever loop is contiguous in memory.
        self.along = "r" if nest.domain.schedule == "column" else "c"
        self.lanes = self._lanes(register_lanes)
        self.active = self.lanes
        self.out = Writer()
        self.pointers: dict[str, str] = {}

    def _lanes(self, lanes: int) -> int:
        """A reduction takes several registers at a time, to hide the latency of its chain."""
        extent = self.rows if self.along == "r" else self.cols
        wanted = {"pointwise": 1, "row": 2, "column": 4}[self.nest.domain.schedule] * lanes
        places = [s.at for s in self.nest.statements() if isinstance(s, Load | Store)]
        while wanted > 4 and (
            wanted >= 2 * extent
            or (wanted > lanes and any(at.lane_stride(self.along, wanted) is None for at in places))
        ):
            wanted //= 2
        return wanted

    def source(self) -> LlvmSource:
        out = self.out
        for number, buffer in enumerate(self.nest.buffers):
            self.pointers[buffer.name] = out.emit(
                f"load ptr, ptr {out.emit(f'getelementptr ptr, ptr %table, i64 {number}')}"
            )
        units = self._blocks_of_rows() if self.along == "r" else self._rows()
        header = "define void @kernel(ptr %table, i64 %begin, i64 %end) nounwind {\nentry:"
        return LlvmSource("\n".join([header, *out.lines, "  ret void\n}", *out.declarations]), units)

    def _rows(self) -> int:
        out = self.out
        chunks = -(-self.cols // CHUNK) if self.nest.domain.schedule == "pointwise" else 1

        def unit(number: str, _: list[str]) -> list[str]:
            out.variables["r", 0] = out.emit(f"udiv i64 {number}, {chunks}")
            if chunks == 1:
                return self._body("0", str(self.cols))
            start = out.emit(f"mul i64 {out.emit(f'urem i64 {number}, {chunks}')}, {CHUNK}")
            return self._body(start, self._pick("smin", out.emit(f"add i64 {start}, {CHUNK}"), str(self.cols)))

        out.loop("%begin", "%end", 1, unit)
        return self.rows * chunks

    def _blocks_of_rows(self) -> int:
        def block(r: str, _: list[str]) -> list[str]:
            self.out.variables["r", 0] = r
            return self._body("0", str(self.cols))

        start, stop = (self.out.emit(f"mul i64 {bound}, {self.lanes}") for bound in ("%begin", "%end"))
        self._vector_loop(start, stop, self.rows, block, [])
        return -(-self.rows // self.lanes)

    def _pick(self, which: str, a: str, b: str) -> str:
        return self.out.call("i64", f"llvm.{which}.i64", [("i64", a), ("i64", b)])

    def _vector_loop(
        self, start: str, stop: str, extent: int, body: LoopBody, carried: list[tuple[str, str]]
    ) -> list[str]:
        """Whole vectors, and then at most one whose last lanes are masked off."""
        whole = extent - extent % self.lanes
        values = [value for _, value in carried]
        if whole:
            values = self.out.loop(start, self._pick("smin", stop, str(whole)), self.lanes, body, carried)
        if whole < extent:
            self.active = extent - whole
            carried = [(type_, value) for (type_, _), value in zip(carried, values, strict=True)]
            values = self.out.loop(self._pick("smax", start, str(whole)), stop, self.lanes, body, carried)
            self.active = self.lanes
        return values

    def _body(self, start: str, stop: str) -> list[str]:
        for item in self.nest.body:
            if isinstance(item, Sweep):
                self._sweep(item, start, stop)
            else:
                self._statement(item)
        return []

    def _sweep(self, sweep: Sweep, start: str, stop: str) -> None:
        out, lanes = self.out, self.lanes
        steps = self.cols if self.along == "r" else -(-self.cols // lanes)
        accumulators = [fold.accumulator(steps) for fold in sweep.folds]
        state = [triple for accumulator in accumulators for triple in accumulator.state]
        names = [name for name, _, _ in state]

        def column(c: str, values: list[str]) -> list[str]:
            out.variables["c", 0] = c
            for statement in sweep.body:
                self._statement(statement)
            known = dict(zip(names, values, strict=True))
            return [
                self._if_active(name, out.value(following, lanes, known), known[name]) for name, _, following in state
            ]

        carried = [(out.type(first.dtype, lanes), out.value(first, lanes)) for _, first, _ in state]
        if self.along == "r":
            values = out.loop(start, stop, 1, column, carried)
        else:
            values = self._vector_loop(start, stop, self.cols, column, carried)
        for fold, (_, total) in zip(sweep.folds, accumulators, strict=True):
            value = out.value(total, lanes, dict(zip(names, values, strict=True)))
            value = value if self.along == "r" else self._across_lanes(fold, total, value)
            out.variables[fold.name, lanes] = out.value(cast(total, fold.value.dtype), lanes, {total: value})

    def _if_active(self, like: Expr, new: str, old: str) -> str:
        if self.active == self.lanes:
            return new
        type_ = self.out.type(like.dtype, self.lanes)
        return self.out.emit(f"select {' '.join(self._mask())}, {type_} {new}, {type_} {old}")

    def _across_lanes(self, fold: Fold, total: Expr, value: str) -> str:
        out, other = self.out, variable("other", total.dtype)
        for level in range(1, self.lanes.bit_length()):
            swapped = out.shuffle(value, total.dtype, [lane ^ (self.lanes >> level) for lane in range(self.lanes)])
            value = out.value(fold.combine(total, other), self.lanes, {total: value, other: swapped})
        return out.shuffle(value, total.dtype, [0] * self.lanes)

    def _statement(self, statement: Statement) -> None:
        out, lanes = self.out, self.lanes
        if isinstance(statement, Let):
            out.variables[statement.name, lanes] = out.value(statement.value, lanes)
        elif isinstance(statement, Load):
            raw = variable("raw", _stored(statement.buffer.dtype))
            loaded = self._load(statement.buffer, statement.at)
            out.variables[statement.name, lanes] = out.value(
                _decoded(raw, statement.buffer.dtype), lanes, {raw: loaded}
            )
        elif isinstance(statement, Store):
            self._store(
                statement.buffer, statement.at, out.value(_encoded(statement.value, statement.buffer.dtype), lanes)
            )

    def _mask(self) -> tuple[str, str]:
        return (f"<{self.lanes} x i1>", f"<{', '.join(f'i1 {int(lane < self.active)}' for lane in range(self.lanes))}>")

    def _address(self, buffer: Buffer, at: Index) -> str:
        offset = self.out.value(at.expr({name: variable(name, "uint64") for name in "rc"}, "uint64"), 0)
        return self.out.emit(
            f"getelementptr {scalar_type(_stored(buffer.dtype))}, ptr {self.pointers[buffer.name]}, i64 {offset}"
        )

    def _addresses(self, buffer: Buffer, at: Index) -> tuple[str, str]:
        """One address for each lane."""
        out, lanes, dtype = self.out, self.lanes, "u" + self.nest.index_dtype
        vector, scalar = out.type(dtype, lanes), scalar_type(dtype)
        variables = {name: variable(name, dtype) for name in at.variables}
        written = {}
        for name, expr in sorted(variables.items()):
            first = out.splat(out.value(cast(variable(name, "uint64"), dtype), 0), dtype, lanes)
            steps = ", ".join(f"{scalar} {lane}" for lane in range(lanes))
            written[expr] = out.emit(f"add {vector} {first}, <{steps}>") if name == self.along else first
        offsets = out.value(at.expr(variables, dtype), lanes, written)
        element = scalar_type(_stored(buffer.dtype))
        return f"<{lanes} x ptr>", out.emit(
            f"getelementptr {element}, ptr {self.pointers[buffer.name]}, {vector} {offsets}"
        )

    def _masked(self, operation: str, dtype: str, place: tuple[str, str], value: Sequence[tuple[str, str]] = ()) -> str:
        vector = self.out.type(dtype, self.lanes)
        name = (
            f"llvm.masked.{operation}.{suffix(dtype, self.lanes)}.{'p0' if place[0] == 'ptr' else f'v{self.lanes}p0'}"
        )
        arguments = [
            *value,
            place,
            ("i32", str(ITEMSIZE[dtype])),
            self._mask(),
            *([] if value else [(vector, "zeroinitializer")]),
        ]
        return self.out.call("void" if value else vector, name, arguments)

    def _load(self, buffer: Buffer, at: Index) -> str:
        out, dtype = self.out, _stored(buffer.dtype)
        stride = at.lane_stride(self.along, self.lanes)
        if stride == 0:
            return out.splat(out.emit(f"load {scalar_type(dtype)}, ptr {self._address(buffer, at)}"), dtype, self.lanes)
        if stride != 1:
            return self._masked("gather", dtype, self._addresses(buffer, at))
        if self.active < self.lanes:
            return self._masked("load", dtype, ("ptr", self._address(buffer, at)))
        return out.emit(f"load {out.type(dtype, self.lanes)}, ptr {self._address(buffer, at)}, align {ITEMSIZE[dtype]}")

    def _store(self, buffer: Buffer, at: Index, value: str) -> None:
        out, dtype = self.out, _stored(buffer.dtype)
        vector, stride = out.type(dtype, self.lanes), at.lane_stride(self.along, self.lanes)
        if stride == 0:
            first = out.emit(f"extractelement {vector} {value}, i32 0")
            out.lines.append(f"  store {scalar_type(dtype)} {first}, ptr {self._address(buffer, at)}")
        elif stride != 1:
            self._masked("scatter", dtype, self._addresses(buffer, at), [(vector, value)])
        elif self.active < self.lanes:
            self._masked("store", dtype, ("ptr", self._address(buffer, at)), [(vector, value)])
        else:
            out.lines.append(f"  store {vector} {value}, ptr {self._address(buffer, at)}, align {ITEMSIZE[dtype]}")
