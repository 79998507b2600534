"""Writing scalar expressions as LLVM instructions, on one value or on a vector of them."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from gkviz.ir.scalar import Expr, bitcast, cast, select
from gkviz.ir.types import FLOATS, ITEMSIZE
from gkviz.kernels import elementary, half_floats

LoopBody: TypeAlias = Callable[[str, list[str]], list[str]]

_INTRINSICS = ("sqrt", "fabs", "floor", "ceil", "trunc", "rint", "copysign")
_SCALEF = "llvm.x86.avx512.mask.scalef.ps.512"  # it also takes a fallback, a mask and a rounding mode
_RARELY = ', !prof !{!"branch_weights", i32 1, i32 2000}'
_FLOAT_OPS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_FLOAT_TESTS = {"lt": "fcmp olt", "le": "fcmp ole", "eq": "fcmp oeq", "ne": "fcmp une"}
_SIGNED_OPS = {"div": "sdiv", "rem": "srem", "shr": "ashr", "lt": "icmp slt", "le": "icmp sle"}
_UNSIGNED_OPS = {"div": "udiv", "rem": "urem", "shr": "lshr", "lt": "icmp ult", "le": "icmp ule"}
_INTEGER_OPS = {"eq": "icmp eq", "ne": "icmp ne"}


class Processor(NamedTuple):
    """What the printer needs to know of the CPU."""

    vector_bytes: int
    converts_float16: bool


def scalar_type(dtype: str) -> str:
    return {"bool": "i1", "float16": "half", "float32": "float", "float64": "double"}.get(
        dtype
    ) or f"i{8 * ITEMSIZE[dtype]}"


def suffix(dtype: str, lanes: int) -> str:
    """How an intrinsic's name spells a vector type."""
    return f"v{lanes}{'f' if dtype in FLOATS else 'i'}{8 * ITEMSIZE[dtype]}"


class Writer:
    """The text of one function. `lanes` is 0 for scalars, which only index arithmetic uses."""

    def __init__(self, processor: Processor) -> None:
        self._has_avx512 = processor.vector_bytes == 64
        self._converts_float16 = processor.converts_float16
        self.lines: list[str] = []
        self.slots: list[str] = []  # they go before the lines
        self.declarations: dict[str, None] = {}
        self.variables: dict[tuple[str, int], str] = {}
        self._block = "entry"

    def type(self, dtype: str, lanes: int) -> str:
        return f"<{lanes} x {scalar_type(dtype)}>" if lanes else scalar_type(dtype)

    def emit(self, instruction: str) -> str:
        self.lines.append(f"  %v{len(self.lines)} = {instruction}")
        return f"%v{len(self.lines) - 1}"

    def slot(self, type_: str) -> str:
        """Room on the stack."""
        self.slots.append(f"  %s{len(self.slots)} = alloca {type_}, align 64")
        return f"%s{len(self.slots) - 1}"

    def call(self, result: str, name: str, arguments: Sequence[tuple[str, str]]) -> str:
        self.declarations[f"declare {result} @{name}({', '.join(type_ for type_, _ in arguments)})"] = None
        text = f"call {result} @{name}({', '.join(' '.join(argument) for argument in arguments)})"
        if result != "void":
            return self.emit(text)
        self.lines.append(f"  {text}")
        return ""

    def shuffle(self, vector: str, dtype: str, picks: Sequence[int], other: str = "poison", lanes: int = 0) -> str:
        """`lanes` is the width of the operands, if it is not that of the result."""
        type_, mask = self.type(dtype, lanes or len(picks)), ", ".join(f"i32 {pick}" for pick in picks)
        return self.emit(f"shufflevector {type_} {vector}, {type_} {other}, <{len(picks)} x i32> <{mask}>")

    def splat(self, scalar: str, dtype: str, lanes: int) -> str:
        first = self.emit(f"insertelement {self.type(dtype, lanes)} poison, {scalar_type(dtype)} {scalar}, i32 0")
        return self.shuffle(first, dtype, [0] * lanes)

    def loop(
        self,
        start: str,
        stop: str,
        step: int,
        body: LoopBody,
        carried: Sequence[tuple[str, str]] = (),
        is_rare: bool = False,
    ) -> list[str]:
        """Run `body` on a counter and on what its last turn returned. `carried` holds types and first values."""
        name, before = f"loop{len(self.lines)}", self._block
        self.lines += [f"  br label %{name}", f"{name}:"]
        carried = [("i64", start), *carried]
        first = len(self.lines)
        counter, *values = phis = [self.emit("phi") for _ in carried]
        more = self.emit(f"icmp slt i64 {counter}, {stop}")
        self.lines += [f"  br i1 {more}, label %{name}.body, label %{name}.end{_RARELY * is_rare}", f"{name}.body:"]
        self._block = f"{name}.body"
        results = body(counter, values)
        results = [self.emit(f"add nsw i64 {counter}, {step}"), *results]
        for i, (phi, (type_, initial), result) in enumerate(zip(phis, carried, results, strict=True)):
            self.lines[first + i] = f"  {phi} = phi {type_} [{initial}, %{before}], [{result}, %{self._block}]"
        self.lines += [f"  br label %{name}", f"{name}.end:"]
        self._block = f"{name}.end"
        return values

    def value(self, expr: Expr, lanes: int, written: dict[Expr, str] | None = None) -> str:
        written = {} if written is None else written
        if expr not in written:
            plain = _rewritten(expr)
            if plain.op == "cast" and not self._converts_float16:
                plain = _without_float16_instructions(plain)
            if plain.op == "scale" and (not self._has_avx512 or lanes % 16 or plain.dtype != "float32"):
                plain = elementary.scale(*plain.args)
            if plain.op == "patch":
                written[expr] = self._patched(*plain.args, lanes=lanes, written=written)
            else:
                arguments = [self.value(argument, lanes, written) for argument in plain.args]
                written[expr] = self._instruction(plain, arguments, lanes)
        return written[expr]

    def _patched(self, quick: Expr, slow: Expr, *, lanes: int, written: dict[Expr, str]) -> str:
        """`quick`, with `slow` in the lanes where that is NaN. A vector with no such lane never computes `slow`."""
        is_open = quick.differs(quick)
        bits = self.emit(f"bitcast {self.type('bool', lanes)} {self.value(is_open, lanes, written)} to i{lanes}")
        turns = self.emit(f"zext i1 {self.emit(f'icmp ne i{lanes} {bits}, 0')} to i64")

        def patch(*_: object) -> list[str]:
            return [self.value(select(is_open, slow, quick), lanes, dict(written))]

        return self.loop("0", turns, 1, patch, [(self.type(quick.dtype, lanes), written[quick])], is_rare=True)[0]

    def _instruction(self, expr: Expr, arguments: list[str], lanes: int) -> str:
        if expr.op == "variable":
            return self.variables[expr.value, lanes]
        if expr.op == "constant":
            text = f"0x{struct.pack('>d', expr.value).hex()}" if expr.is_float else str(int(expr.value))
            return f"splat ({scalar_type(expr.dtype)} {text})" if lanes else text
        first, result = expr.args[0], self.type(expr.dtype, lanes)
        pairs = [(self.type(argument.dtype, lanes), text) for argument, text in zip(expr.args, arguments, strict=True)]
        typed = [" ".join(pair) for pair in pairs]
        match expr.op:
            case "select":
                return self.emit(f"select {', '.join(typed)}")
            case "neg":
                return self.emit(f"fneg {typed[0]}")
            case "bitcast":
                return self.emit(f"bitcast {typed[0]} to {result}")
            case "cast":
                converted = self.emit(f"{_conversion(first, expr)} {typed[0]} to {result}")
                # A float that is out of an integer's range gives some number, and not undefined behaviour.
                return self.emit(f"freeze {result} {converted}") if first.is_float and not expr.is_float else converted
            case "scale":
                return self._scalef(arguments, lanes)
            case "fma":
                return self.call(result, f"llvm.fmuladd.{suffix(expr.dtype, lanes)}", pairs)
            case "call" if expr.value in _INTRINSICS:
                return self.call(result, f"llvm.{expr.value}.{suffix(expr.dtype, lanes)}", pairs)
            case "call" | "libm":
                return self._libm(expr, typed, lanes)
        table = (
            _FLOAT_OPS | _FLOAT_TESTS
            if first.is_float
            else _INTEGER_OPS | (_SIGNED_OPS if first.is_signed else _UNSIGNED_OPS)
        )
        return self.emit(f"{table.get(expr.op, expr.op)} {typed[0]}, {arguments[1]}")

    def _scalef(self, vectors: list[str], lanes: int) -> str:
        if lanes == 16:
            operands = [("<16 x float>", vector) for vector in (*vectors, "zeroinitializer")]
            return self.call("<16 x float>", _SCALEF, [*operands, ("i16", "-1"), ("i32", "4")])
        halves = (range(start, start + lanes // 2) for start in (0, lanes // 2))
        low, high = (
            self._scalef([self.shuffle(vector, "float32", half, lanes=lanes) for vector in vectors], lanes // 2)
            for half in halves
        )
        return self.shuffle(low, "float32", range(lanes), high, lanes // 2)

    def _libm(self, expr: Expr, vectors: list[str], lanes: int) -> str:
        """A lane at a time, through memory: picking a lane of a register by a variable would stall."""
        scalar, vector = scalar_type(expr.dtype), self.type(expr.dtype, lanes)
        slots = [self.slot(vector) for _ in vectors]
        self.lines += (f"  store {operand}, ptr {slot}, align 4" for operand, slot in zip(vectors, slots, strict=True))

        def one_lane(lane: str, _: list[str]) -> list[str]:
            places = [self.emit(f"getelementptr {scalar}, ptr {slot}, i64 {lane}") for slot in slots]
            arguments = [(scalar, self.emit(f"load {scalar}, ptr {place}")) for place in places]
            function = f"{expr.value}f" if expr.dtype == "float32" else expr.value
            value = self.call(scalar, function, arguments)
            self.lines.append(f"  store {scalar} {value}, ptr {places[0]}")
            return []

        self.loop("0", str(lanes), 1, one_lane)
        return self.emit(f"load {vector}, ptr {slots[0]}, align 4")


def _rewritten(expr: Expr) -> Expr:
    """The same value, from operations that every target has vector instructions for."""
    if expr.op == "call" and expr.value in elementary.FORMS[expr.dtype]:
        return elementary.FORMS[expr.dtype][expr.value](*expr.args)
    if expr.op != "round":
        return expr
    (x,) = expr.args
    if expr.value == "float16":
        return cast(Expr("cast", "float16", (x,)), "float32")
    bits = bitcast(x, "uint32")
    nearest_even = (bits + (bits >> 16 & 1) + 0x7FFF) & 0xFFFF0000
    return select(x.differs(x), float("nan"), bitcast(nearest_even, "float32"))


def _without_float16_instructions(conversion: Expr) -> Expr:
    (x,) = conversion.args
    if conversion.dtype == "float16":
        return half_floats.narrowed(x)
    return half_floats.widened(x) if x.dtype == "float16" else conversion


def _conversion(source: Expr, target: Expr) -> str:
    before, after = (ITEMSIZE[x.dtype] * (x.dtype != "bool") for x in (source, target))
    if source.is_float and target.is_float:
        return "fpext" if after > before else "fptrunc"
    if source.is_float or target.is_float:
        return (
            ("fptosi" if target.is_signed else "fptoui")
            if source.is_float
            else "sitofp"
            if source.is_signed
            else "uitofp"
        )
    return "bitcast" if after == before else "trunc" if after < before else "sext" if source.is_signed else "zext"
