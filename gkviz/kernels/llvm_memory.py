"""Loads and stores of vectors, in whichever way a position's pattern over the lanes allows."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from gkviz.ir.scalar import Expr, bitcast, cast, variable
from gkviz.ir.types import ITEMSIZE, widened
from gkviz.kernels.index import Index, Var
from gkviz.kernels.llvm_values import Writer, scalar_type, suffix
from gkviz.kernels.loops import Buffer, Store

LINE = 64  # bytes in a cache line
SHORT_STRIDES = (-2, -1, 2, 4)  # faster loaded whole than gathered


def stored(dtype: str) -> str:
    return {"bool": "uint8", "bfloat16": "uint16"}.get(dtype, dtype)


def _decoded(raw: Expr, dtype: str) -> Expr:
    return bitcast(cast(raw, "uint32") << 16, "float32") if dtype == "bfloat16" else cast(raw, widened(dtype))


def _encoded(value: Expr, dtype: str) -> Expr:
    if dtype == "bfloat16":
        return cast(bitcast(value, "uint32") >> 16, "uint16")
    return Expr("cast", dtype, (value,)) if dtype == "float16" else cast(value, stored(dtype))


def _mask(lanes: Iterable[bool]) -> str:
    return f"<{', '.join(f'i1 {int(is_on)}' for is_on in lanes)}>"


class Memory:
    """The lanes run along the loop variable `along`, and the first `active` of them are in range."""

    def __init__(self, out: Writer, lanes: int, along: str, derived: Mapping[Var, str], index_dtype: str) -> None:
        self.out, self.lanes, self.along, self.active = out, lanes, along, lanes
        self.pointers: dict[str, str] = {}
        self.streamed: Collection[str] = ()  # the buffers whose lines go to memory without being read first
        self._derived = derived
        self._index_dtype = index_dtype

    @property
    def mask(self) -> tuple[str, str]:
        return f"<{self.lanes} x i1>", _mask(lane < self.active for lane in range(self.lanes))

    def load(self, buffer: Buffer, at: Index) -> str:
        raw = variable("raw", stored(buffer.dtype))
        return self.out.value(_decoded(raw, buffer.dtype), self.lanes, {raw: self._load(buffer, at, raw.dtype)})

    def store(self, statement: Store) -> None:
        out, buffer, at = self.out, statement.buffer, statement.at
        dtype, value = stored(buffer.dtype), out.value(_encoded(statement.value, buffer.dtype), self.lanes)
        vector, stride = out.type(dtype, self.lanes), at.lane_stride(self.along, self.lanes)
        if statement.adds:
            addresses = " ".join(self._addresses(buffer, at))
            for lane in range(self.active if stride else 1):
                place, addend = (out.emit(f"extractelement {v}, i32 {lane}") for v in (addresses, f"{vector} {value}"))
                out.emit(f"atomicrmw fadd ptr {place}, float {addend} monotonic")
        elif stride == 0:
            first = out.emit(f"extractelement {vector} {value}, i32 0")
            out.lines.append(f"  store {scalar_type(dtype)} {first}, ptr {self._address(buffer, at)}")
        elif stride != 1:
            self._masked("scatter", dtype, self._addresses(buffer, at), value)
        elif self.active < self.lanes and not buffer.is_scratch:
            self._masked("store", dtype, ("ptr", self._address(buffer, at)), value, mask=self._store_mask())
        else:
            how = f"{LINE}, !nontemporal !{{i32 1}}" if buffer.name in self.streamed else ITEMSIZE[dtype]
            out.lines.append(f"  store {vector} {value}, ptr {self._address(buffer, at)}, align {how}")

    def _store_mask(self) -> str:
        """Where LLVM 22 sees one lane of a register stored, it forgets to narrow it, and writes past the element."""
        out, bits = self.out, f"i{self.lanes}"
        if self.active % 2 == 0:
            return self.mask[1]
        out.lines.append(f"  store volatile {bits} {2**self.active - 1}, ptr {(slot := out.slot(bits))}")
        return out.emit(f"bitcast {bits} {out.emit(f'load volatile {bits}, ptr {slot}')} to {self.mask[0]}")

    def prefetch(self, buffer: Buffer, at: Index) -> None:
        """Ask for the lines of a vector. It is a hint, so they may lie past the buffer's end."""
        hint = [("i32", "0"), ("i32", "3"), ("i32", "1")]  # to read, into the nearest cache, as data
        for lane in range(0, self.lanes, LINE // ITEMSIZE[buffer.dtype]):
            self.out.call("void", "llvm.prefetch.p0", [("ptr", self._address(buffer, at + lane)), *hint])

    def offsets(self, at: Index) -> str:
        """An index's value in each lane."""
        out, lanes, dtype = self.out, self.lanes, "u" + self._index_dtype
        written: dict[Expr, str] = {}

        def lanes_of(var: Var) -> Expr:
            if var.at:
                return variable(self._derived[var], dtype)
            first = out.splat(out.value(cast(variable(var.name, "uint64"), dtype), 0), dtype, lanes)
            steps = ", ".join(f"{scalar_type(dtype)} {lane * (var.name == self.along)}" for lane in range(lanes))
            written[expr := variable(var.name, dtype)] = out.emit(f"add {out.type(dtype, lanes)} {first}, <{steps}>")
            return expr

        return out.value(at.expr(lanes_of, dtype), lanes, written)

    def _load(self, buffer: Buffer, at: Index, dtype: str) -> str:
        out, stride = self.out, at.lane_stride(self.along, self.lanes)
        if stride == 0:
            return out.splat(out.emit(f"load {scalar_type(dtype)}, ptr {self._address(buffer, at)}"), dtype, self.lanes)
        if stride is None and (unheld := at.unheld(self.along, self.lanes)):
            return self._within(buffer, *unheld, dtype)
        if stride in SHORT_STRIDES:
            return self._strided(buffer, at, stride, dtype)
        if stride != 1:
            return self._masked("gather", dtype, self._addresses(buffer, at))
        if self.active < self.lanes and not buffer.is_scratch:
            return self._masked("load", dtype, ("ptr", self._address(buffer, at)))
        return out.emit(f"load {out.type(dtype, self.lanes)}, ptr {self._address(buffer, at)}, align {ITEMSIZE[dtype]}")

    def _strided(self, buffer: Buffer, at: Index, stride: int, dtype: str) -> str:
        """The run of memory that the lanes span, and then a shuffle."""
        width, start = self.lanes * abs(stride), min(stride, 0) * (self.lanes - 1)
        picks = [lane * stride - start for lane in range(self.lanes)]
        first, last = sorted([picks[0], picks[self.active - 1]])
        mask = _mask(first <= place <= last for place in range(width))
        run = self._masked("load", dtype, ("ptr", self._address(buffer, at + start)), lanes=width, mask=mask)
        return self.out.shuffle(run, dtype, picks, lanes=width)

    def _within(self, buffer: Buffer, at: Index, var: Var, dtype: str) -> str:
        """Of a join's operand, the lanes that lie in it. The join chooses no other."""
        assert var.at
        out, held = self.out, self.out.variables[self._derived[var], self.lanes]
        inside = out.emit(f"icmp eq {out.type(self._index_dtype, self.lanes)} {held}, {self.offsets(var.at)}")
        mask = out.emit(f"and {' '.join(self.mask)}, {inside}")
        return self._masked("load", dtype, ("ptr", self._address(buffer, at)), mask=mask)

    def _address(self, buffer: Buffer, at: Index) -> str:
        out = self.out
        written: dict[Expr, str] = {}

        def first_lane(var: Var) -> Expr:
            if not var.at:
                return variable(var.name, "uint64")
            vector = f"{out.type(self._index_dtype, self.lanes)} {out.variables[self._derived[var], self.lanes]}"
            written[expr := variable("", self._index_dtype)] = out.emit(f"extractelement {vector}, i32 0")
            return cast(expr, "uint64")

        offset = out.value(at.expr(first_lane, "uint64"), 0, written)
        return out.emit(
            f"getelementptr {scalar_type(stored(buffer.dtype))}, ptr {self.pointers[buffer.name]}, i64 {offset}"
        )

    def _addresses(self, buffer: Buffer, at: Index) -> tuple[str, str]:
        offsets = f"{self.out.type(self._index_dtype, self.lanes)} {self.offsets(at)}"
        element = scalar_type(stored(buffer.dtype))
        return f"<{self.lanes} x ptr>", self.out.emit(
            f"getelementptr {element}, ptr {self.pointers[buffer.name]}, {offsets}"
        )

    def _masked(
        self, operation: str, dtype: str, place: tuple[str, str], value: str = "", lanes: int = 0, mask: str = ""
    ) -> str:
        """By default, over the active lanes."""
        lanes = lanes or self.lanes
        vector, pointer = self.out.type(dtype, lanes), "p0" if place[0] == "ptr" else f"v{lanes}p0"
        where = [place, ("i32", str(ITEMSIZE[dtype])), (self.out.type("bool", lanes), mask or self.mask[1])]
        arguments = [(vector, value), *where] if value else [*where, (vector, "zeroinitializer")]
        name = f"llvm.masked.{operation}.{suffix(dtype, lanes)}.{pointer}"
        return self.out.call("void" if value else vector, name, arguments)
