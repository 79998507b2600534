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
_TIME_STEPS = {"forward": [1], "reverse": [-1], "bidirectional": [1, -1]}  # of each direction of a layer

# The order of the gates in the weights.
_GRU_UPDATE, _GRU_RESET, _GRU_HIDDEN = range(3)
_LSTM_INPUT, _LSTM_OUTPUT, _LSTM_FORGET, _LSTM_CELL = range(4)


class _Direction(NamedTuple):
    """The parameters of one direction of a layer."""

    number: int
    weights: Term  # for the hidden state
    bias: Term | None
    activations: Sequence[str]

    def gates(self, x: Term) -> list[Term]:
        """`x` split along its last axis, into one part for each gate."""
        hidden_size = self.weights.shape[1]
        starts = range(0, x.shape[-1], hidden_size)
        return [sliced(x, {x.rank - 1: slice(start, start + hidden_size)}) for start in starts]

    def project(self, h: Term) -> Term:
        """What the hidden state adds to all the gates."""
        return _affine(h, self.weights, self.bias)


def _affine(x: Term, weights: Term, bias: Term | None) -> Term:
    product = x.then("MatMul", weights, transpose_b=True)
    return product + bias if bias else product


# Gives the next state, from the input times its weights and the present state.
Cell = Callable[[_Direction, Term, Sequence[Term]], Sequence[Term]]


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
        x: Term,
        w: Term,
        r: Term,
        b: Term | None,
        lengths: Known,
        *,
        initial: Sequence[Term | None],
        default_activations: Sequence[str],
    ) -> list[Term]:
        """Run `cell` over the sequence `x`. Return every hidden state, and then the last of each part of the state.

        `w` holds the weights of the input, `r` those of the hidden state, and `b` the two biases, end to end.
        `initial` has an item for each part of the state, the hidden state first. None stands for zeros.
        """
        time_steps = _TIME_STEPS.get(self.direction, [])
        require(len(time_steps) == w.shape[0], f"{w.type} are not the weights for direction={self.direction}")
        supported(set(self.activations) <= _ACTIVATIONS.keys(), f"activations={list(self.activations)}")
        activations = self.activations or list(default_activations) * len(time_steps)
        ops = [_ACTIVATIONS[name] for name in activations]

        batch_second = (1, 0, 2) if self.layout else (0, 1, 2)  # layout=1 has the batch first
        x = x.transpose(batch_second)
        initial = [None if part is None else part.transpose(batch_second) for part in initial]
        length, batch, _ = x.shape
        _, gates_size, hidden_size = r.shape
        supported(0 < length <= MAX_STEPS, f"a sequence of {length:,} steps")
        supported(set(integers(lengths)) <= {length}, "a sequence_lens that is not the length of the input")

        outputs, final_states = [], []
        for number, time_step in enumerate(time_steps):
            input_bias = hidden_bias = None
            if b is not None:
                input_bias = sliced(b, {0: number, 1: slice(0, gates_size)})
                hidden_bias = sliced(b, {0: number, 1: slice(gates_size, 2 * gates_size)})
            own_ops = ops[number * len(default_activations) :]
            direction = _Direction(number, sliced(r, {0: number}), hidden_bias, own_ops)
            projected = _affine(x, sliced(w, {0: number}), input_bias)
            state: Sequence[Term] = [
                x.like(0).broadcast((batch, hidden_size)) if part is None else sliced(part, {0: number})
                for part in initial
            ]
            hidden_states = []
            for time in range(length)[::time_step]:
                state = cell(direction, sliced(projected, {0: time}), state)
                hidden_states.append(state[0])
            outputs.append(stacked(hidden_states[::time_step], axis=self.layout))
            final_states.append(state)
        finals = [stacked(parts, axis=self.layout) for parts in zip(*final_states, strict=True)]
        return [stacked(outputs, axis=1 + self.layout), *finals]


@lowers("RNN", wide=True)
def rnn(
    x: Term, w: Term, r: Term, b: Term | None = None, lengths: Known = None, h: Term | None = None, *, layer: Recurrence
) -> list[Term]:
    def cell(direction: _Direction, projected: Term, state: Sequence[Term]) -> list[Term]:
        (h,) = state
        return [(projected + direction.project(h)).then(direction.activations[0])]

    return layer.unrolled(cell, x, w, r, b, lengths, initial=[h], default_activations=["Tanh"])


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
    layer: Recurrence,
) -> list[Term]:
    def cell(direction: _Direction, projected: Term, state: Sequence[Term]) -> list[Term]:
        (h,) = state
        gate_activation, hidden_activation, *_ = direction.activations
        from_x = direction.gates(projected)
        from_h = direction.gates(direction.project(h))
        update = (from_x[_GRU_UPDATE] + from_h[_GRU_UPDATE]).then(gate_activation)
        reset = (from_x[_GRU_RESET] + from_h[_GRU_RESET]).then(gate_activation)
        if linear_before_reset:
            remembered = reset * from_h[_GRU_HIDDEN]
        else:
            remembered = direction.gates(direction.project(reset * h))[_GRU_HIDDEN]
        candidate = (from_x[_GRU_HIDDEN] + remembered).then(hidden_activation)
        return [(1 - update) * candidate + update * h]

    return layer.unrolled(cell, x, w, r, b, lengths, initial=[h], default_activations=["Sigmoid", "Tanh"])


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
    layer: Recurrence,
) -> list[Term]:
    supported(not input_forget, "input_forget=1")

    def cell(direction: _Direction, projected: Term, state: Sequence[Term]) -> list[Term]:
        h, c = state
        gate_activation, cell_activation, hidden_activation, *_ = direction.activations
        sums = direction.gates(projected + direction.project(h))

        def gate(which: int, c: Term) -> Term:
            if peepholes is None:
                return sums[which].then(gate_activation)
            peephole = direction.gates(sliced(peepholes, {0: direction.number}))[which]
            return (sums[which] + peephole * c).then(gate_activation)

        next_c = gate(_LSTM_FORGET, c) * c + gate(_LSTM_INPUT, c) * sums[_LSTM_CELL].then(cell_activation)
        next_h = gate(_LSTM_OUTPUT, next_c) * next_c.then(hidden_activation)
        return [next_h, next_c]

    return layer.unrolled(cell, x, w, r, b, lengths, initial=[h, c], default_activations=["Sigmoid", "Tanh", "Tanh"])
