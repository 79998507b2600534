"""Ops that update weights. Each formula gives the new values, and `updates` says where they are stored."""

from __future__ import annotations

from collections.abc import Callable

from gkviz.ir import Attrs
from gkviz.ops.expansion import Term, expands, where


def _stored_in(*operands: int) -> Callable[[Attrs], dict[int, int]]:
    """The `updates` of an op whose results overwrite the operands at these positions, in order."""
    return lambda attrs: {operand: result for result, operand in enumerate(operands)}


def _decayed(average: Term, value: Term, rate: Term) -> Term:
    """The next step of an exponential moving average."""
    return average + (value - average) * (1 - rate)


@expands("AssignAdd", updates=_stored_in(0), widens=False)
def assign_add(w: Term, value: Term) -> Term:
    return w + value.cast(w.dtype)


@expands("AssignSub", updates=_stored_in(0), widens=False)
def assign_sub(w: Term, value: Term) -> Term:
    return w - value.cast(w.dtype)


@expands("ApplyGradientDescent", updates=_stored_in(0))
def gradient_descent(w: Term, rate: Term, grad: Term) -> Term:
    return w - grad * rate


@expands("ApplyMomentum", updates=_stored_in(0, 1))
def momentum(
    w: Term, velocity: Term, rate: Term, grad: Term, decay: Term, use_nesterov: bool = False
) -> tuple[Term, Term]:
    velocity = velocity * decay + grad
    step = velocity * decay + grad if use_nesterov else velocity
    return w - step * rate, velocity


@expands("SGD", updates=_stored_in(0, 3, 5))
def sgd(
    w: Term,
    grad: Term,
    rate: Term,
    velocity: Term,
    decay: Term,
    is_first: Term,
    dampening: float = 0.0,
    weight_decay: float = 0.0,
    nesterov: bool = False,
) -> tuple[Term, Term, Term]:
    if weight_decay:
        grad = grad + w * weight_decay
    has_momentum = decay > 0
    moved = where(is_first > 0, grad, velocity * decay + grad * (1 - dampening))
    step = where(has_momentum, moved * decay + grad if nesterov else moved, grad)
    next_velocity = where(has_momentum, moved, velocity)
    next_is_first = where(has_momentum & (is_first > 0), 0, is_first)
    return w - step * rate, next_velocity, next_is_first


@expands("ApplyAdagrad", updates=_stored_in(0, 1), positive=(1,))
def adagrad(w: Term, total: Term, rate: Term, grad: Term, update_slots: bool = True) -> tuple[Term, Term]:
    total = total + grad * grad if update_slots else total
    return w - grad * rate * total.then("Rsqrt"), total


@expands("ApplyRMSProp", updates=_stored_in(0, 1, 2), positive=(1,))
def rms_prop(
    w: Term, square: Term, velocity: Term, rate: Term, grad: Term, rho: Term, decay: Term, epsilon: Term
) -> tuple[Term, Term, Term]:
    square = _decayed(square, grad * grad, rho)
    velocity = velocity * decay + grad * rate * (square + epsilon).then("Rsqrt")
    return w - velocity, square, velocity


@expands("Adam", updates=_stored_in(0, 1, 2), domain=(0.05, 0.95))
def adam(
    w: Term,
    m: Term,
    v: Term,
    beta1_power: Term,
    beta2_power: Term,
    rate: Term,
    beta1: Term,
    beta2: Term,
    epsilon: Term,
    grad: Term,
    use_locking: bool = False,
    use_nesterov: bool = False,
) -> tuple[Term, Term, Term]:
    m, v = _decayed(m, grad, beta1), _decayed(v, grad * grad, beta2)
    corrected = rate * (1 - beta2_power).then("Sqrt") / (1 - beta1_power)
    direction = _decayed(m, grad, beta1) if use_nesterov else m
    return w - direction * corrected / (v.then("Sqrt") + epsilon), m, v


@expands("AdamWeightDecay", updates=_stored_in(0, 1, 2), positive=(2,))
def adam_weight_decay(
    w: Term,
    m: Term,
    v: Term,
    rate: Term,
    beta1: Term,
    beta2: Term,
    epsilon: Term,
    decay: Term,
    grad: Term,
    use_locking: bool = False,
) -> tuple[Term, Term, Term]:
    m, v = _decayed(m, grad, beta1), _decayed(v, grad * grad, beta2)
    return w - (m / (v.then("Sqrt") + epsilon) + w * decay) * rate, m, v
