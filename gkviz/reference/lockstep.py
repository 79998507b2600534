"""Several runs of one program, op by op together, so that only the live values are held."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from gkviz.ir import Kind, Module, Node, TensorType, TupleType
from gkviz.ir.types import FLOATS, Array, Shape, dtype_name, type_of
from gkviz.ops import OPS, Unsupported
from gkviz.ops.elementwise import COMPARISON, Elementwise
from gkviz.ops.expansion import Expanded, Term
from gkviz.ops.meaning import cannot_run, specialise
from gkviz.program.arguments import to_host
from gkviz.program.interpreter import Action, Interpreter, flat_outputs
from gkviz.program.memory import require_memory
from gkviz.reference.evaluator import require_buffer
from gkviz.reference.threads import Threads
from gkviz.reference.variations import Call, Variation, is_open, truncates

Progress: TypeAlias = Callable[[], None]  # called between ops; it may raise, to stop the work

MOVING_PATTERNS = ("view", "gather", "join")


@dataclass(eq=False)
class Value:
    """One tensor, as each run has it. No array is ever changed in place."""

    lockstep: Lockstep
    own: Array  # in the program's own dtypes, unfused
    wide: Array | None = None  # in float64; None if that is `own` again
    varied: Sequence[Array] = ()  # one for each variation; none if they all are `own`

    def in_float64(self) -> Array:
        if self.wide is not None:
            return self.wide
        return self.own.astype("float64", copy=False) if dtype_name(self.dtype) in FLOATS else self.own

    def in_run(self, index: int) -> Array:
        return self.varied[index] if self.varied else self.own

    # What the interpreter asks of a tensor

    @property
    def dtype(self) -> Any:
        return self.own.dtype

    @property
    def shape(self) -> Shape:
        return tuple(self.own.shape)

    @property
    def size(self) -> int:
        return int(self.own.size)

    def item(self) -> Any:
        """A branch's condition or index. Every run takes the branch that the own-dtype run takes."""
        if any(other.item() != self.own.item() for other in self.varied):
            self.lockstep.branch_in_doubt = True
        return self.own.item()


class Lockstep:
    """The unfused run in the program's own dtypes, with a run for each variation, and optionally one in float64.

    The own-dtype run makes every discrete choice, and the others follow it. Only extreme variations compare, round
    and rank for themselves. Use it as a context manager, which ends its threads.
    """

    def __init__(self, variations: Sequence[Variation], progress: Progress | None, with_float64: bool = False) -> None:
        self.chose = False  # some discrete choice was made that another device could make otherwise
        self.branch_in_doubt = False  # a variation would have taken another branch
        self.variations = variations
        self._is_extreme = any(variation.extreme for variation in variations)
        self._with_float64 = with_float64
        self._progress = progress
        self._steps = 0
        self._specialised: dict[Any, Node] = {}
        self._threads = Threads()

    def __enter__(self) -> Lockstep:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.close()

    def given(self, value: Any) -> Any:
        """An input or a constant, which is the same in every run."""
        if type(value) is tuple:
            return tuple(map(self.given, value))
        return Value(self, np.asarray(to_host(value))) if hasattr(value, "dtype") else value

    def run(self, module: Module, inputs: Mapping[str, Array], written: Sequence[str]) -> list[Value]:
        """The outputs, and then the `written` inputs as the run leaves them. `inputs` are in the module's order."""
        given = {name: self.given(array) for name, array in inputs.items()}
        buffers = [given[name] for name in written]

        def bind(node: Node) -> tuple[Action, tuple[int, ...]] | None:
            def action(*operands: Value) -> Any:
                if node.op == "Assign":
                    require_buffer(node, operands[0], buffers)
                return self.apply(node, operands)

            return (action, node.inputs) if node.kind is Kind.APPLY else None

        return flat_outputs(Interpreter(module, bind, self.given)(list(given.values()))) + buffers

    def apply(self, node: Node, operands: Sequence[Value]) -> Any:
        """The result of one op: a Value, or a tuple of them. `Assign` changes its first operand too."""
        types = tuple(map(type_of, operands))
        if (node.id, types) not in self._specialised:
            self._specialised[node.id, types] = specialise(node, types)
        exact = self._specialised[node.id, types]
        runs = 2 + len(self.variations)
        require_memory(getattr(exact.type, "size", 0) * 8 * runs, f"the reference runs of {node.name}")
        try:
            with np.errstate(all="ignore"):
                result = self._apply(exact, operands)
        except Unsupported as error:
            raise cannot_run(node, error) from None
        if node.op == "Assign":
            target = operands[0]
            target.wide = None if result.wide is None else result.wide.reshape(target.shape)
            target.varied = [array.reshape(target.shape) for array in result.varied]
            target.own = result.own.reshape(target.shape)
        return result

    def _apply(self, node: Node, operands: Sequence[Value]) -> Any:
        op = OPS[node.op]
        if not isinstance(op, Expanded):
            return self._primitive(Call(op, node.attrs, node.tensor), operands)

        def make(term: Term, inputs: list[Any]) -> Any:
            if not term.op:
                return self.given(term.constant)
            return self._apply(node._replace(op=term.op, attrs=term.attrs, type=term.type), inputs)

        assert isinstance(node.type, TensorType | TupleType)
        results = op.interpret(operands, [TensorType.of(x) for x in operands], node.attrs, node.type, make)
        return tuple(results) if isinstance(node.type, TupleType) else results[0]

    def _primitive(self, call: Call, operands: Sequence[Value]) -> Value:
        if self._progress:
            self._progress()
        self._steps += 1
        owns, is_varied = [x.own for x in operands], any(x.varied for x in operands)
        is_discrete = call.op.steps or call.result.dtype not in FLOATS
        wraps = isinstance(call.op, Elementwise) and call.op.wraps
        if (is_varied and (is_discrete or wraps)) or truncates(call, owns):
            self.chose = True
        if self._is_extreme:
            varies = is_varied or not call.is_exact or is_open(call, owns)
        else:
            varies = (is_varied or not call.is_exact) and not is_discrete
        needs_float64 = self._with_float64 and not is_discrete and not _is_unrounded(call, operands)

        tasks = [functools.partial(call.compute, owns)]
        if varies:
            tasks += (functools.partial(self._vary, index, call, operands) for index in range(len(self.variations)))
        if needs_float64:
            tasks.insert(0, functools.partial(_in_float64, call, operands))  # the slowest starts first
        size = max([call.result.size, *(x.size for x in operands)])
        results = self._threads.results(tasks, size, may_call_blas=call.op.pattern == "library")
        wide = results.pop(0) if needs_float64 else None
        own, *varied = results

        if wide is not None and call.op.pattern not in MOVING_PATTERNS:
            wide = _finite_where_own_is(wide, own)
        if wraps and not self._is_extreme:
            varied = [_without_jumps(array, own) for array in varied]
            wide = None if wide is None else _without_jumps(wide, own)
        return Value(self, own, wide, varied)

    def _vary(self, index: int, call: Call, operands: Sequence[Value]) -> Array:
        variation, given = self.variations[index], [x.in_run(index) for x in operands]
        owns = [x.own for x in operands]
        try:
            result = variation.compute(call, given, self._steps)
        except Unsupported:  # an index that only this run has put out of range
            return call.compute(owns)
        if variation.extreme and _compares_floats(call, owns):
            return _through_equality(call, result, given, owns)
        return result


def _is_unrounded(call: Call, operands: Sequence[Value]) -> bool:
    """Whether the float64 run has the own-dtype value, as for a weight that is only gathered or transposed."""
    if any(x.wide is not None for x in operands):
        return False
    moves = call.op.pattern in MOVING_PATTERNS and dtype_name(operands[0].dtype) == call.result.dtype
    return moves or call.result.dtype == "float64"


def _in_float64(call: Call, operands: Sequence[Value]) -> Array:
    widened = call._replace(result=TensorType(call.result.shape, "float64"))
    return widened.compute([x.in_float64() for x in operands])


def _finite_where_own_is(wide: Array, own: Array) -> Array:
    """Where the runs disagree about a NaN or an overflow, the own-dtype value is the truth."""
    if np.isfinite(own).all() and np.isfinite(wide).all():
        return wide
    return np.where(np.isfinite(own) & np.isfinite(wide), wide, own.astype("float64"))


def _without_jumps(varied: Array, own: Array) -> Array:
    """A run that follows the own-dtype run stays on its side of a jump, which is as large as the results are."""
    a, b = varied.astype("float64"), own.astype("float64")
    return np.where(np.abs(a - b) > np.maximum(np.abs(a), np.abs(b)) / 2, own, varied)


def _compares_floats(call: Call, operands: Sequence[Array]) -> bool:
    is_comparison = isinstance(call.op, Elementwise) and call.op.typing is COMPARISON and len(operands) == 2
    return is_comparison and all(dtype_name(x.dtype) in FLOATS for x in operands)


def _through_equality(call: Call, result: Array, varied: Sequence[Array], own: Sequence[Array]) -> Array:
    """Operands that have changed places could as well be equal, which a perturbed run would seldom hit by chance.

    So there a comparison has the other outcome: `a < b` has it already, and `a == b` is given it.
    """
    (a, b), (own_a, own_b) = varied, own
    crossed = ((a < b) & (own_a > own_b)) | ((a > b) & (own_a < own_b))
    return np.where(crossed.reshape(result.shape), ~call.compute(own), result) if crossed.any() else result
