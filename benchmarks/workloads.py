"""The workloads, each written once over a small set of array functions, with the peers' own fused forms beside."""

import math
from typing import Any, NamedTuple


class Workload(NamedTuple):
    function: Any  # of an `xp` from `peers.py`, and the inputs
    inputs: str  # a letter each: m for a matrix, r for a row vector, c for a column, p for a positive matrix
    torch: Any = None  # what a PyTorch user would write instead, given torch.nn.functional
    onnx: Any = None  # the same, as one ONNX operator and its attributes


def gelu_tanh(xp, x, bias):
    x = x + bias
    return 0.5 * x * (1 + xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def gelu_erf(xp, x):
    return 0.5 * x * (1 + xp.erf(x * math.sqrt(0.5)))


def softmax(xp, x):
    e = xp.exp(x - xp.max(x, 1))
    return e / xp.sum(e, 1)


def softmax_backward(xp, y, dy):
    return y * (dy - xp.sum(y * dy, 1))


def layernorm(xp, x, gamma, beta):
    centred = x - xp.mean(x, 1)
    return centred * (1 / xp.sqrt(xp.mean(centred * centred, 1) + 1e-5)) * gamma + beta


def layernorm_backward(xp, x, dy, gamma, mean, scale):
    normal, dn = (x - mean) * scale, dy * gamma
    dx = (dn - xp.mean(dn, 1) - normal * xp.mean(dn * normal, 1)) * scale
    return dx, xp.sum(dy * normal, 0), xp.sum(dy, 0)


def rmsnorm(xp, x, gamma):
    return x * (1 / xp.sqrt(xp.mean(x * x, 1) + 1e-6)) * gamma


def cross_entropy(xp, x, labels):
    shifted = x - xp.max(x, 1)
    return -xp.sum(labels * (shifted - xp.log(xp.sum(xp.exp(shifted), 1))), 1)


def residual_dropout_layernorm(xp, x, keep, residual, gamma, beta):
    return layernorm(xp, x * keep * (1 / 0.9) + residual, gamma, beta)


def batchnorm(xp, x, gamma, beta):
    centred = x - xp.mean(x, 0)
    return centred * (gamma / xp.sqrt(xp.mean(centred * centred, 0) + 1e-5)) + beta


def adam(xp, w, m, v, grad):
    m, v = 0.9 * m + 0.1 * grad, 0.999 * v + 0.001 * grad * grad
    return w - 0.001 * m / (xp.sqrt(v) + 1e-8), m, v


def transposes(xp, x, y):
    return xp.transpose(x * 2 + y) + 1


WORKLOADS = {
    "gelu, tanh": Workload(gelu_tanh, "mr", lambda f, x, b: f.gelu(x + b, approximate="tanh")),
    "gelu, erf": Workload(gelu_erf, "m", lambda f, x: f.gelu(x), ("Gelu", {})),
    "softmax": Workload(softmax, "m", lambda f, x: f.softmax(x, 1), ("Softmax", {"axis": 1})),
    "softmax backward": Workload(softmax_backward, "pm"),
    "layernorm": Workload(
        layernorm, "mrr", lambda f, x, g, b: f.layer_norm(x, g.shape, g, b), ("LayerNormalization", {})
    ),
    "layernorm backward": Workload(layernorm_backward, "mmrcc"),
    "rmsnorm": Workload(
        rmsnorm, "mr", lambda f, x, g: f.rms_norm(x, g.shape, g, 1e-6), ("RMSNormalization", {"epsilon": 1e-6})
    ),
    "cross-entropy": Workload(cross_entropy, "mp", lambda f, x, y: f.cross_entropy(x, y, reduction="none")[:, None]),
    "residual, dropout, layernorm": Workload(
        residual_dropout_layernorm, "mpmrr", lambda f, x, k, r, g, b: f.layer_norm(x * k * (1 / 0.9) + r, g.shape, g, b)
    ),
    "batchnorm": Workload(batchnorm, "mrr", lambda f, x, g, b: f.batch_norm(x, None, None, g, b, training=True)),
    "Adam": Workload(adam, "mmpm"),
    "transposes": Workload(transposes, "mm"),
}
SHAPES = {"small": (256, 768), "large": (4096, 1024), "odd": (1001, 1531)}
HUGE = {"huge": (16384, 2048)}  # larger than any GPU's cache
