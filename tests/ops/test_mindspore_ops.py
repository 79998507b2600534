"""MindSpore's operators, as its dumps spell them, against formulas in NumPy. Gradients are checked numerically."""

import re

import numpy as np
import pytest
from scipy import signal, special

import gkviz
from gkviz.frontends.dump import write_dump
from gkviz.frontends.dump.values import spelled_dtype
from gkviz.frontends.files import read
from gkviz.ops import OPS
from gkviz.ops.expansion import Expanded
from gkviz.reference import match
from tests.support import assert_close, copies, need_device

RANDOM = np.random.default_rng(0)


def draw(*shape, low=-4, high=4):
    """float32 values, held as float64 so that the formulas lose nothing."""
    return RANDOM.uniform(low, high, shape).astype("float32").astype("float64")


x, y, d, v, u, s = draw(4, 6), draw(4, 6), draw(4, 6), draw(6), draw(6), draw(low=0.5, high=0.9)
p, q, t, w = draw(4, 6, low=0.5), draw(4, 6, low=0.1, high=0.9), draw(4, 6, low=0, high=1), draw(6, low=0.5)
image, filters, c = draw(2, 4, 6, 6), draw(6, 2, 3, 2), draw(4)
i, k = np.array([2, 0, 3, 2], "int32"), RANDOM.integers(0, 4, (4, 6), "int32")
z, mask = np.where(k == 0, 0, y), x > 0
NAMED = {name: value for name, value in globals().items() if isinstance(value, np.ndarray)}


@pytest.fixture(
    params=["cpu", pytest.param("cuda-sim", marks=pytest.mark.corpus), pytest.param("cuda", marks=pytest.mark.gpu)]
)
def device(request):
    need_device(request.param)
    return request.param


def narrowed(array):
    return np.array(array, "float32" if np.asarray(array).dtype.kind == "f" else None)


def type_text(array):
    return f"<Tensor[{spelled_dtype(array.dtype.name)}], ({', '.join(map(str, array.shape))})>"


def one_op_text(statement, extra=None):
    """A dump whose one node is `statement`, in which `$x` is an input; and the inputs. The node has no type line."""
    inputs = {name: narrowed((NAMED | (extra or {}))[name]) for name in re.findall(r"\$(\w+)", statement)}
    spelled = {name: f"%para{number}_{name}" for number, name in enumerate(inputs, 1)}
    *earlier, last = re.sub(r"\$(\w+)", lambda found: spelled[found[1]], statement).split("; ")
    header = [f"{spelled[name]} : {type_text(array)}" for name, array in inputs.items()]
    nodes = [f"  %{n}(n) = {text.replace(' {', ' primitive_attrs: {')}" for n, text in enumerate([*earlier, last])]
    lines = ["# IR entry: @g", *header, "subgraph @g() {", *nodes, f"  Return(%{len(earlier)})", "}"]
    return "\n".join(lines), inputs


def one_op(statement, extra=None):
    text, inputs = one_op_text(statement, extra)
    return read(text, "g"), inputs


def assert_gives(device, statement, expected, extra=None, stored=None):
    """`stored` holds what the op leaves in the inputs that it writes into."""
    program, inputs = one_op(statement, extra)
    compilation = gkviz.compile(program, verify=True)
    for run in (lambda given: gkviz.evaluate(program, given), lambda given: compilation.run(given, device)):
        outputs = run(after := copies(inputs))
        for actual, wanted in zip(outputs, expected if isinstance(expected, tuple | list) else [expected], strict=True):
            assert_close(actual, narrowed(wanted))
        for name, array in after.items():
            assert_close(array, narrowed((stored or {}).get(name, inputs[name])))
    assert match(program, inputs, outputs, after)


def softplus(x):
    return np.logaddexp(0, x)


def elu(x, alpha=1):
    return np.where(x > 0, x, alpha * (np.exp(x) - 1))


def tanh_gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def standardised(x, axis, epsilon=1e-5):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + epsilon)


def group_norm(image, gamma, beta):
    return standardised(image.reshape(2, 2, -1), 2).reshape(image.shape) * gamma[:, None, None] + beta[:, None, None]


def cross_entropy(p, t, positive=1):
    return -(positive * t * np.log(p) + (1 - t) * np.log(1 - p))


def nll(x):
    """Label 0 is ignored."""
    weights = w[i] * (i != 0)
    return -(x[range(4), i] * weights).sum() / weights.sum()


def convolution(image, filters):
    """Two groups, stride 2, and one row of padding on top."""
    padded = np.pad(image, [(0, 0), (0, 0), (1, 0), (0, 0)])
    planes = [[signal.correlate(one[o // 3 * 2 :][:2], filters[o], "valid")[0] for o in range(6)] for one in padded]
    return np.array(planes)[:, :, ::2, ::2]


def pooled(image, reduce):
    """Windows of 3, stride 2, and the padding of the mode `same`."""
    cells = [[reduce(image[:, :, r : r + 3, c : c + 3], axis=(2, 3)) for c in (0, 2, 4)] for r in (0, 2, 4)]
    return np.transpose(cells, (2, 3, 0, 1))


def updated(array, key, value, how=None):
    result = array.copy()
    if how:
        how.at(result, key, value)
    else:
        result[key] = value
    return result


COLUMNS, ROWS = np.arange(6), np.arange(4)[:, None]
MEAN, VARIANCE = x.mean(1, keepdims=True), x.var(1, keepdims=True)
INVERSE, RMS = (VARIANCE + 1e-5) ** -0.5, np.sqrt((x * x).mean(1, keepdims=True) + 1e-6)
GROUPS = image.reshape(2, 2, -1)
CONVOLUTION = "{kernel_size: (3, 2), stride: (1, 1, 2, 2), group: 2, pad_list: (1, 0, 0, 0), pad_mode: 0}"
POOL = "{kernel_size: (1, 1, 3, 3), strides: (1, 1, 2, 2), pad_mode: 1}"
EXTRA = {
    "mean": MEAN,
    "variance": VARIANCE,
    "inverse": INVERSE,
    "rms": 1 / RMS,
    "column_mean": x.mean(0),
    "column_variance": x.var(0),
    "group_mean": GROUPS.mean(2),
    "group_inverse": (GROUPS.var(2) + 1e-5) ** -0.5,
    "places": i[:, None],
    "order": np.argsort(y, 1).astype("int32"),
    "once": np.array([[3], [0], [1], [2]]),
    "total": (w[i] * (i != 0)).sum(),
    "part": y[:2, :3],
}

FORWARD = {
    "ReLU6($x)": np.clip(x, 0, 6),
    "Mul($x, $y); ReLU6(%0)": np.clip(x * y, 0, 6),
    "LeakyReLUExt($x, F32(0.25))": np.maximum(x, x / 4),
    "PReLU($image, $c)": np.maximum(image, 0) + np.minimum(image, 0) * c[:, None, None],
    "Elu($x) {alpha: 0.5}": elu(x, 0.5),
    "CeLU($x, F32(1.5))": 1.5 * elu(x / 1.5),
    "SeLU($x)": 1.05070098 * elu(x, 1.67326324),
    "Softplus($x)": softplus(x),
    "SoftplusExt($x, I64(2), I64(5))": np.where(x > 2.5, x, softplus(2 * x) / 2),
    "Softsign($x)": x / (1 + abs(x)),
    "SiLU($x)": x * special.expit(x),
    "Mish($x)": x * np.tanh(softplus(x)),
    "HSigmoid($x)": np.clip(x / 6 + 0.5, 0, 1),
    "HSwish($x)": x * np.clip(x / 6 + 0.5, 0, 1),
    "HShrink($x, F32(1))": x * (abs(x) > 1),
    "SoftShrink($x) {lambd: 1}": np.sign(x) * np.maximum(abs(x) - 1, 0),
    "GeluExt($x, I64(0))": x * special.ndtr(x),
    "GeluExt($x, I64(1))": tanh_gelu(x),
    "FastGeLU($x)": x / (1 + np.exp(-1.702 * x)),
    "LogSoftmaxExt($x, I64(0), None)": special.log_softmax(x, 0),
    # Arithmetic
    "AddExt($x, $y, I64(2))": x + 2 * y,
    "SubExt($x, $y, F32(0.5))": x - y / 2,
    "AddScalar($x, I64(3), I32(1))": x + 3,
    "SubScalar($x, F32(3), I32(2))": x - 6,
    "Addcmul($x, $y, $p, $s)": x + s * y * p,
    "Addcdiv($x, $y, $p, $s)": x + s * y / p,
    "Lerp($x, $y, 0.25)": 0.75 * x + 0.25 * y,
    "SquaredDifference($x, $v)": (x - v) ** 2,
    "SquareSumAll($x, $y)": ((x**2).sum(), (y**2).sum()),
    "DivNoNan($x, $z)": x / y * (z != 0),
    "Log($p); Div(%0, $z); MulNoNan(%1, $z)": np.log(p) * (z != 0),
    "Xdivy($z, $z)": (z != 0) * 1.0,
    "Abs($z); Xlogy($z, %0)": special.xlogy(z, abs(z)),
    "LogAddExp($x, $y)": np.logaddexp(x, y),
    "TruncateDiv($x, $p)": np.trunc(x / p),
    "DivMod($x, $p, I64(2))": x // p,
    "DivMods($k, I64(2), None)": k / 2,
    "Round($x)": np.round(x),
    "Round($x, I64(1))": np.round(x, 1),
    "ClampScalar($x, None, I64(1))": np.minimum(x, 1),
    "ClampScalar($x, F32(0.5), None)": np.maximum(x, 0.5),
    "ClipByValue($x, $q, $w)": np.clip(x, q, w),
    "BitwiseXor($k, I32(5))": k ^ 5,
    "Invert($k)": ~k,
    "Max($x)": x.max(),
    "ProdExt($x, I64(1), Bool(0), None)": x.prod(1),
    "MatMulExt($x, $v)": x @ v,
    "Dense($image, $x, $c)": image @ x.T + c,
    "Dense($x, $y, None)": x @ y.T,
    "BiasAdd($image, $v) {format: NHWC}": image + v,
    # Order
    "Argmax($k) {axis: 1, output_type: Int32}": k.argmax(1).astype("int32"),
    "Argmin($x, I64(0), I64(35))": x.argmin(0),
    "ArgMaxExt($x, None, Bool(0))": x.argmax(),
    "ArgMinExt($x, I64(-1), Bool(1))": x.argmin(1, keepdims=True),
    "ArgMaxWithValue($x) {axis: 1, keep_dims: false}": (x.argmax(1), x.max(1)),
    "ArgMinWithValue($x, I64(0), Bool(1))": (x.argmin(0)[None], x.min(0)[None]),
    "MaxDim($x, I64(1), Bool(0))": (x.max(1), x.argmax(1)),
    "MinDim($x, I64(1), Bool(0))": (x.min(1), x.argmin(1)),
    "Sort($k) {axis: 0, descending: true}": (-np.sort(-k, 0), np.argsort(-k, 0, kind="stable")),
    "Cast(Tensor(shape=[], dtype=Int64, value=2)) {dst_type: Int32}; TopK($x, %0)": (
        np.sort(x)[:, :-3:-1],
        np.argsort(-x)[:, :2],
    ),
    "CumSum($x, 1) {exclusive: true, reverse: true}": x.sum(1, keepdims=True) - x.cumsum(1),
    "CumsumExt($x, I64(0), None)": x.cumsum(0),
    "CumProd($x, I64(1), Bool(1), Bool(0))": x.cumprod(1) / x,
    # Cutting and joining
    "Split($x, I64(1), I64(3))": np.split(x, 3, 1),
    "Split($x) {axis: 0, output_num: 2}": np.split(x, 2),
    "SplitWithSize($x, (I64(1), I64(-1), I64(2)), I64(1))": np.split(x, [1, 4], 1),
    "SplitTensor($x, I64(4), I64(1))": np.split(x, [4], 1),
    "Chunk($x, I64(4), I64(1))": np.split(x, 3, 1),
    "MakeTuple($x, $y); Stack(%0) {axis: -1}": np.stack([x, y], -1),
    "MakeTuple($x, $y); StackExt(%0, I64(1))": np.stack([x, y], 1),
    "Pack($x, $y, $p) {axis: 0}": np.stack([x, y, p]),
    'MakeTuple($x, $y); Einsum(%0) {equation: "ij,kj->ki"}': y @ x.T,
    "Unstack($x) {axis: 1}": list(x.T),
    "Slice($x, (1, 2), (2, -1))": x[1:3, 2:],
    "SliceExt($x, I64(1), I64(1), I64(100), I64(2))": x[:, 1::2],
    "Narrow($x, I64(1), I64(-2), I64(2))": x[:, -2:],
    "SelectExtView($x, I64(1), I64(-1), UMonad[U])": x[:, -1],
    "ReverseV2($x) {axis: (1)}": x[:, ::-1],
    "Roll($x, (I64(1), I64(-2)), (I64(0), I64(1)))": np.roll(x, (1, -2), (0, 1)),
    "TransposeExtView($image, I64(1), I64(-1))": image.swapaxes(1, -1),
    "FlattenExt($image, I64(1), I64(2))": image.reshape(2, 24, 6),
    "MakeTuple(I64(3), I64(-1)); Reshape($x, %0)": x.reshape(3, 8),
    "Pad($x) {paddings: ((1, 2), (0, 1))}": np.pad(x, [(1, 2), (0, 1)]),
    "PadV3($x, (1, -2), $s) {mode: constant}": np.pad(x[:, :-2], [(0, 0), (1, 0)], constant_values=s),
    "PadV3($x, (1, 0, 2, 3), None) {mode: edge, paddings_contiguous: false}": np.pad(x, [(0, 3), (1, 2)], "edge"),
    "PadV3($x, (1, 2, 0, 3)) {mode: circular}": np.pad(x, [(0, 3), (1, 2)], "wrap"),
    "ConstantPadND($x, (I64(1), I64(0), I64(0), I64(2)), F32(7))": np.pad(x, [(0, 2), (1, 0)], constant_values=7),
    "MirrorPad($x, ((1, 0), (2, 5))) {mode: REFLECT}": np.pad(x, [(1, 0), (2, 5)], "reflect"),
    "TensorCopySlices($x, $part, (3, 0), (0, 6), (-2, 2))": updated(x, np.s_[3:0:-2, ::2], y[:2, :3]),
    # Making and choosing
    "Fill(Float32, (2, 3), 1.5)": np.full((2, 3), 1.5),
    "FillV2((I64(2), I64(3)), $s)": np.full((2, 3), s),
    "Zeros((I64(2)), I64(34))": np.zeros(2, "int32"),
    "Ones((I64(2), I64(1)), None)": np.ones((2, 1)),
    "ZerosLike($k)": k * 0,
    "Eye(I64(2), I64(3), I64(43))": np.eye(2, 3),
    "Arange(I64(7), I64(0), I64(-3), I64(35))": np.array([7, 4, 1]),
    "MaskedFill($x, $mask, $s)": np.where(mask, s, x),
    "Tril($image) {diagonal: -1}": np.tril(image, -1),
    "Triu($x, I64(1))": np.triu(x, 1),
    "GatherD($x, I64(0), $k)": x[k, COLUMNS],
    "GatherD($x, -1, $places)": x[ROWS, i[:, None]],
    "IndexSelect($x, I64(1), $i)": x[:, i],
    "Embedding($k, $x, None, None, F32(2), Bool(0))": x[k],
    "ScatterNd($places, $x, (5, 6))": updated(np.zeros((5, 6)), i, x, np.add),
    "TensorScatterUpdate($x, $once, $y)": updated(x, [3, 0, 1, 2], y),
    "Neg($x); InplaceScatterSrc(%0, I64(1), $order, $y)": updated(-x, (ROWS, np.argsort(y, 1)), y),
    "ScatterAddExt($x, I64(0), $k, $y)": updated(x, (k, COLUMNS), y, np.add),
    "IndexAddExt($x, I64(0), $i, $y, I64(2))": updated(x, i, 2 * y, np.add),
    # Norms, windows and losses
    "LayerNormExt($x, (I64(6)), $v, $u, F32(1e-05))": (standardised(x, 1) * v + u, MEAN, INVERSE),
    "LayerNormExt($x, (I64(6)), None, $u, F32(1e-05))": (standardised(x, 1) + u, MEAN, INVERSE),
    "RmsNorm($x, $v, F32(1e-06))": (x / RMS * v, 1 / RMS),
    "GroupNorm($image, I64(2), $c, $c, F32(1e-05))": (group_norm(image, c, c), GROUPS.mean(2), EXTRA["group_inverse"]),
    "L2Normalize($x) {axis: [1]}": x / np.linalg.norm(x, axis=1, keepdims=True),
    f"Conv2D($image, $filters) {CONVOLUTION}": convolution(image, filters),
    "AdaptiveAvgPool2D($image) {output_size: (1, 2)}": np.stack([h.mean((2, 3)) for h in np.split(image, 2, 3)], -1)[
        :, :, None
    ],
    "SparseSoftmaxCrossEntropyWithLogits($x, $i)": -special.log_softmax(x, 1)[range(4), i].mean(),
    "NLLLoss($x, $i, $w, I64(1), I64(0))": (nll(x), EXTRA["total"]),
    "SigmoidCrossEntropyWithLogits($x, $t)": cross_entropy(special.expit(x), t),
    "BCEWithLogitsLoss($x, $t, None, $w, I64(0))": cross_entropy(special.expit(x), t, w).sum(),
    "BinaryCrossEntropy($q, $t, $p) {reduction: mean}": (p * cross_entropy(q, t)).mean(),
    "KLDivLoss($x, $q) {reduction: batchmean}": special.rel_entr(q, np.exp(x)).sum() / 4,
    "SmoothL1Loss($x, $y, F32(2), I64(2))": special.huber(2, x - y) / 2,
    "MSELossExt($x, $y, I64(1))": np.mean((x - y) ** 2),
    "L1LossExt($x, $y, I64(0))": abs(x - y).sum(),
    "L2Loss($x)": (x**2).sum() / 2,
}


@pytest.mark.parametrize("statement", FORWARD)
def test_an_op_follows_its_formula(statement, device):
    assert_gives(device, statement, FORWARD[statement], EXTRA)


@pytest.mark.corpus
@pytest.mark.parametrize("statement", FORWARD)
def test_an_op_takes_half_types_and_dynamic_sizes_and_is_saved(statement):
    text, inputs = one_op_text(statement, EXTRA)
    program = read(text.replace("Tensor[Float32]", "Tensor[Float16]").replace("], (4, 6)>", "], (-1, 6)>"), "g")
    halves = {name: array.astype("float16") if array.dtype.kind == "f" else array for name, array in inputs.items()}
    assert match(program, halves, gkviz.compile(read(write_dump(program.module), "g")).run(halves, "cpu"))


# Each is given `$dy`, and the function's result as `$out`. It should give the gradient for each of the arrays.
GRADIENTS = {
    "ReLU6Grad($dy, $x)": (lambda x: np.clip(x, 0, 6), x),
    "LeakyReLUGradExt($dy, $x, F32(0.25), Bool(0))": (lambda x: np.maximum(x, x / 4), x),
    "PReLUGrad($dy, $x, $v)": (lambda x, v: np.where(x > 0, x, x * v), x, v),
    "EluGrad($dy, $out)": (elu, x),
    "EluGradExt($dy, $x, F32(0.5), Bool(0))": (lambda x: elu(x, 0.5), x),
    "SoftplusGrad($dy, $x)": (softplus, x),
    "SoftplusGradExt($dy, $x, I64(2), I64(5))": (lambda x: np.where(x > 2.5, x, softplus(2 * x) / 2), x),
    "SiLUGrad($dy, $x)": (lambda x: x * special.expit(x), x),
    "MishGradExt($dy, $x)": (lambda x: x * np.tanh(softplus(x)), x),
    "HSigmoidGrad($dy, $x)": (lambda x: np.clip(x / 6 + 0.5, 0, 1), x),
    "HSwishGrad($dy, $x)": (lambda x: x * np.clip(x / 6 + 0.5, 0, 1), x),
    "HShrinkGrad($dy, $x, F32(1))": (lambda x: x * (abs(x) > 1), x),
    "SoftShrinkGrad($dy, $x) {lambd: 1}": (lambda x: x - np.clip(x, -1, 1), x),
    "GeluGradExt($dy, $x, I64(0))": (lambda x: x * special.ndtr(x), x),
    "GeluGradExt($dy, $x, I64(1))": (tanh_gelu, x),
    "FastGeLUGrad($dy, $x)": (lambda x: x * special.expit(1.702 * x), x),
    "MaximumGrad($x, $v, $dy) {grad_x: true, grad_y: true}": (np.maximum, x, v),
    "MinimumGrad($s, $x, $dy, Bool(1), Bool(1))": (np.minimum, s, x),
    "AbsGrad($x, $dy)": (np.abs, x),
    "InvGrad($out, $dy)": (np.reciprocal, p),
    "AsinGrad($q, $dy)": (np.arcsin, q),
    "ACosGrad($q, $dy)": (np.arccos, q),
    "AtanGrad($x, $dy)": (np.arctan, x),
    "AsinhGrad($out, $dy)": (np.arcsinh, x),
    "AcoshGrad($out, $dy)": (np.arccosh, p + 1),
    "SliceGrad($dy, $x, (1, 2), (2, 3))": (lambda x: x[1:3, 2:5], x),
    "StridedSliceGrad($dy, (4, 6), (1, 5), (2, 0), (1, -2)) {shrink_axis_mask: 1}": (lambda x: x[1, 5:0:-2], x),
    "PadV3Grad($dy, (1, 2, 0, 3)) {mode: edge}": (lambda x: np.pad(x, [(0, 3), (1, 2)], "edge"), x),
    "MirrorPadGrad($dy, ((3, 4), (2, 0))) {mode: SYMMETRIC}": (lambda x: np.pad(x, [(3, 4), (2, 0)], "symmetric"), x),
    "GatherDGradV2($x, I64(0), $k, $dy)": (lambda x: x[k, COLUMNS], x),
    "EmbeddingDenseBackward($dy, $k, I64(4), I64(1), Bool(0))": (lambda x: x[k] * (k != 1)[..., None], x),
    "LayerNormGrad($x, $dy, $variance, $mean, $v, I64(-1), I64(-1)) {epsilon: F32(1e-05)}": (
        lambda x, v, u: standardised(x, 1) * v + u,
        x,
        v,
        u,
    ),
    "LayerNormGradExt($dy, $x, (I64(6)), $mean, $inverse, $v, $u)": (
        lambda x, v, u: standardised(x, 1) * v + u,
        x,
        v,
        u,
    ),
    "RmsNormGrad($dy, $x, $rms, $v)": (lambda x, v: x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6) * v, x, v),
    "GroupNormGrad($dy, $image, $group_mean, $group_inverse, $c, I64(2))": (group_norm, image, c, c),
    "BatchNormGrad($dy, $x, $v, $column_mean, $column_variance, $u, Bool(1), F32(1e-05), I64(0))": (
        lambda x, v, u: standardised(x, 0) * v + u,
        x,
        v,
        u,
    ),
    "BatchNormGrad($dy, $x, $v, $u, $w, $u) {is_training: false, epsilon: 0.5}": (
        lambda x, v, offset: (x - u) / np.sqrt(w + 0.5) * v + offset,
        x,
        v,
        u,
    ),
    "L2NormalizeGrad($x, $out, $dy) {axis: [0]}": (lambda x: x / np.linalg.norm(x, axis=0), x),
    f"Conv2DBackpropInput($dy, $filters, (2, 4, 6, 6)) {CONVOLUTION}": (
        lambda image: convolution(image, filters),
        image,
    ),
    f"Conv2DBackpropFilter($dy, $image, (6, 2, 3, 2)) {CONVOLUTION}": (
        lambda filters: convolution(image, filters),
        filters,
    ),
    f"MaxPoolGrad($image, $out, $dy) {POOL}": (lambda image: pooled(image, np.max), image),
    f"AvgPoolGrad($image, $out, $dy) {POOL}": (lambda image: pooled(image, np.mean), image),
    "AdaptiveAvgPool2DGrad($dy, (2, 4, 6, 6))": (lambda image: image.mean((2, 3), keepdims=True), image),
    "SparseSoftmaxCrossEntropyWithLogits($x, $i) {is_grad: true}; Mul(%0, $dy)": (
        lambda x: -special.log_softmax(x, 1)[range(4), i].mean(),
        x,
    ),
    "NLLLossGrad($x, $dy, $i, $w, $total, I64(1), I64(0))": (nll, x),
    "SigmoidCrossEntropyWithLogitsGrad($x, $t, $dy)": (lambda x: cross_entropy(special.expit(x), t), x),
    "BinaryCrossEntropyWithLogitsBackward($dy, $x, $t, $p, $w, I64(1))": (
        lambda x: (p * cross_entropy(special.expit(x), t, w)).mean(),
        x,
    ),
    "BinaryCrossEntropyGrad($q, $t, $dy, None, I64(0))": (lambda q: cross_entropy(q, t).sum(), q),
    "KLDivLossGrad($dy, $x, $q) {reduction: mean}": (lambda x: special.rel_entr(q, np.exp(x)).mean(), x),
    "SmoothL1LossGrad($x, $y, $dy) {beta: 2, reduction: none}": (lambda x: special.huber(2, x - y) / 2, x),
    "MSELossGradExt($dy, $x, $y, I64(1))": (lambda x: np.mean((x - y) ** 2), x),
    "L1LossBackwardExt($dy, $x, $y, I64(2))": (lambda x: abs(x - y), x),
}


def gradient(function, arrays, which, dy):
    slopes = np.zeros(arrays[which].shape)
    for at in np.ndindex(slopes.shape):
        for step in (1e-6, -1e-6):
            moved = [updated(a, at, a[at] + step) if n == which else a for n, a in enumerate(arrays)]
            slopes[at] += (function(*moved) * dy).sum() / (2 * step)
    return slopes


@pytest.mark.parametrize("statement", GRADIENTS)
def test_a_gradient_is_the_slope_of_its_function(statement, device):
    function, *arrays = GRADIENTS[statement]
    out = function(*arrays)
    dy = np.random.default_rng(1).normal(size=np.shape(out)).astype("float32")
    expected = [gradient(function, arrays, which, dy) for which in range(len(arrays))]
    assert_gives(device, statement, expected, EXTRA | {"dy": dy, "out": out})


M, V = 0.5 * y + 0.5 * d, 0.75 * p + 0.25 * d * d  # the moments of $y and $p after the gradient $d
UPDATES = {
    "AssignAdd($x, $y, U)": {"x": x + y},
    "AssignSub($x, $v, UMonad[U])": {"x": x - v},
    "ApplyGradientDescent($x, $s, $d, U)": {"x": x - s * d},
    "ApplyMomentum($x, $y, $s, $d, F32(0.5), U)": {"x": x - s * (y / 2 + d), "y": y / 2 + d},
    "ApplyMomentum($x, $y, $s, $d, 0.5, U) {use_nesterov: true}": {"x": x - s * (y / 4 + 1.5 * d), "y": y / 2 + d},
    "SGD($x, $d, $s, $y, 0.5, $z, U) {dampening: 0.25, weight_decay: 2}": {
        "y": (velocity := np.where(z > 0, d + 2 * x, y / 2 + 0.75 * (d + 2 * x))),
        "x": x - s * velocity,
        "z": np.minimum(z, 0),
    },
    "ApplyAdagrad($x, $p, $s, $d, U)": {"x": x - s * d / np.sqrt(p + d * d), "p": p + d * d},
    "ApplyRMSProp($x, $p, $y, $s, $d, 0.75, 0.5, 0.125, U)": {
        "y": (velocity := y / 2 + s * d / np.sqrt(V + 0.125)),
        "x": x - velocity,
        "p": V,
    },
    "Adam($x, $y, $p, 0.25, 0.75, $s, 0.5, 0.75, 0.125, $d, U)": {
        "x": x - s * 0.5 / 0.75 * M / (np.sqrt(V) + 0.125),
        "y": M,
        "p": V,
    },
    "AdamWeightDecay($x, $y, $p, $s, 0.5, 0.75, 0.125, 2.0, $d, Bool(0), UMonad[U])": {
        "x": x - s * (M / (np.sqrt(V) + 0.125) + 2 * x),
        "y": M,
        "p": V,
    },
    "BatchNorm($y, $v, $v, $u, $w, Bool(1), F32(1e-05), F32(0.25), I64(0), UMonad[U])": {
        "u": 0.75 * u + 0.25 * y.mean(0),
        "w": 0.75 * w + 0.25 * y.var(0, ddof=1),
    },
}


@pytest.mark.parametrize("statement", UPDATES)
def test_an_update_is_stored_after_earlier_reads_and_before_later_ones(statement, device):
    name, stored = next(iter(UPDATES[statement].items()))
    waiting = re.sub(r"U(Monad\[U\])?\)", "%1)", statement)
    sequence = f"Load(${name}, U); UpdateState(U, %0); {waiting}; UpdateState(%1, %2); Load(${name}, %3)"
    assert_gives(device, f"{sequence}; MakeTuple(%0, %4)", (NAMED[name], stored), stored=UPDATES[statement])


def test_batch_norm_in_training_uses_the_statistics_of_the_batch():
    program, inputs = one_op("BatchNorm($y, $v, $v, $u, $w, U) {is_training: true}; TupleGetItem(%0, 0)")
    assert_close(gkviz.compile(program).run(inputs, "cpu")[0], narrowed(standardised(y, 0) * v + v))


def test_every_expansion_has_a_test():
    """Here, or in the tests of traced functions, of expansions, or of the corpus."""
    elsewhere = """BiasAddGrad GeLU GeLUGrad LayerNorm LogSoftmaxGrad MatMulBiasAddFusion MatMulBiasAddReluFusion
        OnesLike ReLU ReduceMean ReluGrad RsqrtGrad Sigmoid SigmoidGrad Softmax SoftmaxBackward
        SoftmaxCrossEntropyWithLogits SoftmaxGradFusion SqrtGrad TanhGrad"""
    here = {
        node.op
        for text in (*FORWARD, *GRADIENTS, *UPDATES)
        for node in one_op(text, EXTRA | {"dy": s, "out": s})[0].module.nodes.values()
    }
    assert {name for name, op in OPS.items() if isinstance(op, Expanded)} - here == set(elsewhere.split())


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("InplaceScatterSrc($x, I64(1), $order, $y)", "a tensor that other nodes can see"),
        ("Neg($x); InplaceScatterSrc(%0, I64(1), $order, $y); Add(%0, %1)", "a tensor that other nodes can see"),
        ("Split($x, I64(1), I64(4))", "does not add up to 6"),
        ("Slice($x, (1, 2), (4, 1))", "does not lie inside"),
        ("MirrorPad($x, ((4, 0), (0, 0)))", "cannot reflect-pad by that much"),
        ("Add($k, $k); GatherD($x, I64(0), %0)", "the index 6 is out of range"),
        ("LayerNormExt($x, $i, $v, $u, F32(1e-05))", "constant settings"),
        ("GatherNd($x, $k)", "more coordinates than"),
        ("Elu($x, None)", "where a number is needed"),
        ("BitwiseAnd($x, $y)", "not on floats"),
        ("AdaptiveAvgPool2D($image) {output_size: (4, 4)}", "does not divide"),
    ],
)
def test_what_an_op_cannot_do_is_refused_when_it_runs(statement, cause):
    program, inputs = one_op(statement, EXTRA)
    compilation = gkviz.compile(program)
    for run in (lambda: gkviz.evaluate(program, inputs), lambda: compilation.run(inputs, "cpu")):
        with pytest.raises(gkviz.InputError, match=cause):
            run()
