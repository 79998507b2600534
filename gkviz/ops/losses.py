"""Loss functions and their gradients."""

from __future__ import annotations

from typing import Any

from gkviz.ir import Attrs
from gkviz.ops.activations import log_softmax, sigmoid, softplus
from gkviz.ops.arithmetic import squared_difference, xlogy
from gkviz.ops.expansion import Term, expands, where
from gkviz.ops.fills import positions
from gkviz.ops.table import Types, require

_EPSILON = 1e-12  # keeps a probability of 0 or 1 out of a logarithm or a divisor
_REDUCTIONS = {0: "sum", 1: "mean", 2: "none"}  # by MindSpore's numbers


def _reduction(setting: Any) -> str:
    name = _REDUCTIONS.get(setting, setting)
    require(name in ("sum", "mean", "none", "batchmean"), f"reduction={setting} is not supported")
    return str(name)


def _averaged(value: Term, losses: Term, reduction: Any) -> Term:
    """`value` over the count that the reduction of `losses` divides by."""
    name = _reduction(reduction)
    if name in ("sum", "none"):
        return value
    return value / float(losses.type.size if name == "mean" else losses.shape[0])


def _reduced(losses: Term, reduction: Any) -> Term:
    return losses if _reduction(reduction) == "none" else _averaged(losses.sum_to(()), losses, reduction)


def _reduced_grad(dy: Term, slopes: Term, reduction: Any) -> Term:
    return slopes * _averaged(dy, slopes, reduction)


def _weighted(losses: Term, weight: Term | None) -> Term:
    return losses if weight is None else losses * weight


def _class_count(types: Types, attrs: Attrs) -> int:
    return types[0].shape[-1]


def _is_label(scores: Term, labels: Term) -> Term:
    """A one-hot mask of the shape of `scores`."""
    return positions(scores.shape, -1).equals(labels.reshape((*scores.shape[:-1], 1)))


@expands("SoftmaxCrossEntropyWithLogits")
def cross_entropy(logits: Term, labels: Term) -> tuple[Term, Term]:
    logs = log_softmax(logits)
    return -(labels * logs).sum([-1], keep_dims=False), logs.then("Exp") - labels


@expands("SparseSoftmaxCrossEntropyWithLogits", index_limit=_class_count)
def sparse_cross_entropy(logits: Term, labels: Term, is_grad: bool = False) -> Term:
    logs = log_softmax(logits)
    losses = -logs.then("GatherD", labels.reshape((*logits.shape[:-1], 1)), axis=-1)
    if is_grad:
        return _averaged(logs.then("Exp") - _is_label(logits, labels).cast(logs.dtype), losses, "mean")
    return _reduced(losses, "mean")


def _label_weights(labels: Term, weight: Term, ignore_index: int) -> tuple[Term, Term]:
    """The labels, with class 0 for those that are ignored, and the weight of each."""
    ignored = labels.equals(ignore_index)
    labels = where(ignored, 0, labels)
    return labels, where(ignored, 0, weight.then("Gather", labels))


@expands("NLLLoss", index_limit=_class_count, positive=(2,))
def nll_loss(
    logs: Term, labels: Term, weight: Term, reduction: Any = "mean", ignore_index: int = -100
) -> tuple[Term, Term]:
    labels, weights = _label_weights(labels, weight, ignore_index)
    picked = logs.then("GatherD", labels.reshape((*logs.shape[:-1], 1)), axis=-1).reshape(labels.shape)
    losses = where(weights.equals(0), 0, -picked * weights)
    total_weight = weights.sum_to(())
    if _reduction(reduction) == "mean":
        return losses.sum_to(()) / total_weight, total_weight
    return _reduced(losses, reduction), total_weight


@expands("NLLLossGrad", index_operand=2, index_limit=_class_count, positive=(4,))
def nll_loss_grad(
    logs: Term, dy: Term, labels: Term, weight: Term, total: Term, reduction: Any = "mean", ignore_index: int = -100
) -> Term:
    labels, weights = _label_weights(labels, weight, ignore_index)
    slopes = -weights * (dy / total if _reduction(reduction) == "mean" else dy)
    return where(_is_label(logs, labels), slopes.reshape((*logs.shape[:-1], 1)), 0)


@expands("SigmoidCrossEntropyWithLogits")
def sigmoid_cross_entropy(logits: Term, labels: Term) -> Term:
    return logits.then("Maximum", 0) - logits * labels + (-logits.then("Abs")).then("Exp").then("Log1p")


@expands("SigmoidCrossEntropyWithLogitsGrad")
def sigmoid_cross_entropy_grad(logits: Term, labels: Term, dy: Term) -> Term:
    return (sigmoid(logits) - labels) * dy


@expands("BCEWithLogitsLoss")
def bce_with_logits(
    logits: Term, labels: Term, weight: Term | None, pos_weight: Term | None, reduction: Any = "mean"
) -> Term:
    losses = (1 - labels) * softplus(logits) + _weighted(labels, pos_weight) * softplus(-logits)
    return _reduced(_weighted(losses, weight), reduction)


@expands("BinaryCrossEntropyWithLogitsBackward")
def bce_with_logits_grad(
    dy: Term, logits: Term, labels: Term, weight: Term | None, pos_weight: Term | None, reduction: Any = "mean"
) -> Term:
    slopes = (1 - labels) * sigmoid(logits) - _weighted(labels, pos_weight) * sigmoid(-logits)
    return _reduced_grad(dy, _weighted(slopes, weight), reduction)


@expands("BinaryCrossEntropy", domain=(0.05, 0.95))
def bce(p: Term, labels: Term, weight: Term | None, reduction: Any = "mean") -> Term:
    logs = labels * (p + _EPSILON).then("Log") + (1 - labels) * (1 - p + _EPSILON).then("Log")
    return _reduced(_weighted(-logs, weight), reduction)


@expands("BinaryCrossEntropyGrad", domain=(0.05, 0.95))
def bce_grad(p: Term, labels: Term, dy: Term, weight: Term | None, reduction: Any = "mean") -> Term:
    return _reduced_grad(dy, _weighted((p - labels) / (p * (1 - p)).then("Maximum", _EPSILON), weight), reduction)


@expands("KLDivLoss", positive=(1,))
def kl_divergence(logs: Term, target: Term, reduction: Any = "mean") -> Term:
    return _reduced(where(target > 0, xlogy(target, target) - target * logs, 0), reduction)


@expands("KLDivLossGrad")
def kl_divergence_grad(dy: Term, logs: Term, target: Term, reduction: Any = "mean") -> Term:
    return _reduced_grad(dy, -target.then("Maximum", 0), reduction)


@expands("SmoothL1Loss")
def smooth_l1(x: Term, target: Term, beta: float = 1.0, reduction: Any = "none") -> Term:
    gap = (x - target).then("Abs")
    return _reduced(where(gap < beta, gap * gap / beta * 0.5, gap - beta / 2), reduction)


@expands("SmoothL1LossGrad")
def smooth_l1_grad(x: Term, target: Term, dy: Term, beta: float = 1.0, reduction: Any = "none") -> Term:
    gap = x - target
    return _reduced_grad(dy, where(gap.then("Abs") < beta, gap / beta, gap.then("Sign")), reduction)


@expands("MSELossExt")
def mse(x: Term, target: Term, reduction: Any = "mean") -> Term:
    return _reduced(squared_difference(x, target), reduction)


@expands("MSELossGradExt")
def mse_grad(dy: Term, x: Term, target: Term, reduction: Any = "mean") -> Term:
    return _reduced_grad(dy, (x - target) * 2, reduction)


@expands("L1LossExt")
def l1(x: Term, target: Term, reduction: Any = "mean") -> Term:
    return _reduced((x - target).then("Abs"), reduction)


@expands("L1LossBackwardExt")
def l1_grad(dy: Term, x: Term, target: Term, reduction: Any = "mean") -> Term:
    return _reduced_grad(dy, (x - target).then("Sign"), reduction)


@expands("L2Loss")
def l2(x: Term) -> Term:
    return (x * x).sum_to(()) * 0.5
