"""RNN, GRU and LSTM, unrolled over their sequence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gkviz.frontends.onnx.operators.table import Known, lowers
from gkviz.frontends.onnx.operators.terms import sliced, stacked
from gkviz.frontends.onnx.refusals import supported
from gkviz.ops.expansion import Term
from gkviz.ops.table import integers, require

MAX_STEPS = 4096

_ACTIVATIONS = {"Relu": "ReLU", "Sigmoid": "Sigmoid", "Tanh": "Tanh"}


class _Way(NamedTuple):
    """What one direction has for itself."""

    number: int
    weights: Term  # for the hidden state
    bias: Term | None
    activations: Sequence[str]

    def gates(self, x: Term) -> list[Term]:
        size = self.weights.shape[1]
        return [sliced(x, {x.rank - 1: slice(at, at + size)}) for at in range(0, x.shape[-1], size)]

    def recurred(self, h: Term) -> Term:
        return _affine(h, self.weights, self.bias)


def _affine(x: Term, weights: Term, bias: Term | None) -> Term:
    product = x.then("MatMul", weights, transpose_b=True)
    return product + bias if bias else product


# Gives the next state, from the input times its weights and the present state.
Cell = Callable[[_Way, Term, Sequence[Term]], Sequence[Term]]


@dataclass(frozen=True, kw_only=True)
class Recurrence:
    """The attributes that these operators share."""

    activations: tuple[str, ...] = ()
    direction: str = "forward"
    hidden_size: int = 0  # the weights say it too
    layout: int = 0

    def unrolled(
        self,
        cell: Cell,
        usual: Sequence[str],
        x: Term,
        w: Term,
        r: Term,
        b: Term | None,
        lengths: Known,
        *initial: Term | None,
    ) -> list[Term]:
        """Every hidden state, and then the last of each part of the state."""
        ways = {"forward": [1], "reverse": [-1], "bidirectional": [1, -1]}.get(self.direction, [])
        require(len(ways) == w.shape[0], f"{w.type} are not the weights for direction={self.direction}")
        supported(set(self.activations) <= _ACTIVATIONS.keys(), f"activations={list(self.activations)}")
        names = [_ACTIVATIONS[name] for name in self.activations or [*usual] * len(ways)]
        order = (1, 0, 2) if self.layout else (0, 1, 2)
        x, starts = x.transpose(order), [start and start.transpose(order) for start in initial]
        (steps, batch, _), (_, gates, size) = x.shape, r.shape
        supported(0 < steps <= MAX_STEPS, f"a sequence of {steps:,} steps")
        supported(set(integers(lengths)) <= {steps}, "a sequence_lens that is not the length of the input")

        outputs, finals = [], []
        for number, step in enumerate(ways):
            input_bias, bias = (b and sliced(b, {0: number, 1: slice(at, at + gates)}) for at in (0, gates))
            way = _Way(number, sliced(r, {0: number}), bias, names[number * len(usual) :])
            inputs = _affine(x, sliced(w, {0: number}), input_bias)
            state: Sequence[Term] = [
                sliced(start, {0: number}) if start else x.like(0).broadcast((batch, size)) for start in starts
            ]
            hidden = []
            for time in range(steps)[::step]:
                state = cell(way, sliced(inputs, {0: time}), state)
                hidden.append(state[0])
            outputs.append(stacked(hidden[::step], self.layout))
            finals.append(state)
        return [stacked(outputs, 1 + self.layout), *(stacked(last, self.layout) for last in zip(*finals, strict=True))]


@lowers("RNN", wide=True)
def rnn(
    x: Term, w: Term, r: Term, b: Term | None = None, lengths: Known = None, h: Term | None = None, *, over: Recurrence
) -> list[Term]:
    def cell(way: _Way, given: Term, state: Sequence[Term]) -> list[Term]:
        return [(given + way.recurred(state[0])).then(way.activations[0])]

    return over.unrolled(cell, ["Tanh"], x, w, r, b, lengths, h)


@lowers("GRU", wide=True)
def gru(
    x: Term,
    w: Term,
    r: Term,
    b: Term | None = None,
    lengths: Known = None,
    h: Term | None = None,
    *,
    linear_before_reset: int = 0,
    over: Recurrence,
) -> list[Term]:
    def cell(way: _Way, given: Term, state: Sequence[Term]) -> list[Term]:
        (h,), (f, g, *_) = state, way.activations
        inputs, recurred = way.gates(given), way.gates(way.recurred(h))
        update, reset = ((inputs[gate] + recurred[gate]).then(f) for gate in (0, 1))
        kept = reset * recurred[2] if linear_before_reset else way.gates(way.recurred(reset * h))[2]
        return [(1 - update) * (inputs[2] + kept).then(g) + update * h]

    return over.unrolled(cell, ["Sigmoid", "Tanh"], x, w, r, b, lengths, h)


@lowers("LSTM", wide=True)
def lstm(
    x: Term,
    w: Term,
    r: Term,
    b: Term | None = None,
    lengths: Known = None,
    h: Term | None = None,
    c: Term | None = None,
    peepholes: Term | None = None,
    *,
    input_forget: int = 0,
    over: Recurrence,
) -> list[Term]:
    supported(not input_forget, "input_forget=1")

    def cell(way: _Way, given: Term, state: Sequence[Term]) -> list[Term]:
        (h, c), (f, g, last, *_) = state, way.activations
        sums = way.gates(given + way.recurred(h))  # of the input, output and forget gates, and of the cell

        def gate(number: int, c: Term) -> Term:
            seen = peepholes and way.gates(sliced(peepholes, {0: way.number}))[number] * c
            return (sums[number] + seen if seen else sums[number]).then(f)

        c = gate(2, c) * c + gate(0, c) * sums[3].then(g)
        return [gate(1, c) * c.then(last), c]

    return over.unrolled(cell, ["Sigmoid", "Tanh", "Tanh"], x, w, r, b, lengths, h, c)
