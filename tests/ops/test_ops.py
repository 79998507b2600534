"""Each op's formula, on each device, agrees with its NumPy meaning."""

import itertools
import math

import numpy as np
import pytest
import scipy.special

import gkviz
from gkviz.ir.types import FLOATS, ITEMSIZE
from gkviz.ops import OPS
from gkviz.ops.elementwise import ARITHMETIC, BITS, COMPARISON, LOGIC, SCALING, Elementwise, _maths
from tests.nvrtc import assert_compiles_for_gpu
from tests.support import assert_close, f32, in_one_area

ELEMENTWISE = [op for op in OPS.values() if isinstance(op, Elementwise) and op.name not in ("Assign", "Cast")]


def awkward(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype in FLOATS:
        values = [0, -0.0, 0.1, -0.3, 0.5, 1, -1, 1.5, 2.5, 3, -7, 30, 300, -60000, np.inf, -np.inf, np.nan]
        return np.array(values).astype(dtype)
    limits = np.iinfo(dtype)
    return (
        np.array([0, 1, 2, 3, 7, -1, -2, -7]).astype(dtype).tolist()
        + np.array([limits.min, limits.max], dtype).tolist()
    )


def assert_same(actual, expected, ulps, label):
    assert actual.dtype == expected.dtype, label
    if actual.dtype.name not in FLOATS:
        np.testing.assert_array_equal(actual, expected, label)
        return
    epsilon = {"float16": 2**-10, "bfloat16": 2**-7}.get(actual.dtype.name) or np.finfo(actual.dtype).eps
    actual, expected = actual.astype("float64"), expected.astype("float64")
    np.testing.assert_allclose(actual, expected, rtol=ulps * epsilon, atol=1e-37, err_msg=label)
    if label not in ("Maximum", "Minimum"):  # the sign of max(0, -0) is left open
        zeros = (expected == 0) & (actual == 0)
        np.testing.assert_array_equal(np.signbit(actual[zeros]), np.signbit(expected[zeros]), label)


def every_op(dtype):
    ops = [op for op in ELEMENTWISE if dtype in FLOATS or op.typing in (COMPARISON, LOGIC) or op.name == "Select"]
    ops = [op for op in ops if op.typing is not BITS]
    if dtype not in FLOATS:
        ops += [op for op in ELEMENTWISE if op.typing is BITS and not (dtype == "bool" and "Shift" in op.name)]
        arithmetic = [op for op in ELEMENTWISE if op.typing in (ARITHMETIC, SCALING)]
        ops += [op for op in arithmetic if dtype != "bool" or op.name in ("Add", "Mul", "Maximum", "Minimum")]
    a, b = (np.array(column, dtype) for column in zip(*itertools.product(awkward(dtype), repeat=2), strict=True))
    program = gkviz.trace(lambda a, b: [a.then(op.name, *[b, a][: (op.arity or 3) - 1]) for op in ops], a, b)
    return ops, in_one_area(program), {"a": a, "b": b}


@pytest.mark.parametrize("dtype", ITEMSIZE)
def test_elementwise_ops_follow_numpy(dtype, device):
    ops, compilation, inputs = every_op(dtype)
    results = zip(compilation.run(inputs, device), gkviz.evaluate(compilation.program, inputs), strict=True)
    for op, (actual, expected) in zip(ops, results, strict=True):
        exact = op.typing is not OPS["Exp"].typing and op.name != "Pow"
        # Erfc's far tail is where SciPy itself is a few ulp out.
        assert_same(actual, expected, 0 if exact else 40 if op.name == "Erfc" else 4, op.name)


@pytest.mark.parametrize("dtype", ITEMSIZE)
def test_elementwise_ops_compile_for_sm_90(dtype):
    assert_compiles_for_gpu(every_op(dtype)[1])


@pytest.mark.parametrize("dtype", ITEMSIZE)
def test_casts_follow_numpy(dtype, device):
    x = np.array([0, 1, 2.7, 100, 127, 1 + 2**-11 + 2**-30]).astype(dtype)
    results = in_one_area(gkviz.trace(lambda x: [x.astype(other) for other in ITEMSIZE], x)).run({"x": x}, device)
    for other, result in zip(ITEMSIZE, results, strict=True):
        assert_same(result, x.astype(other), 0, other)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_half_result_is_rounded_inside_a_kernel_too(dtype, device):
    x = np.array([300, 1.001, 3e-3]).astype(dtype)
    (result,) = in_one_area(gkviz.trace(lambda x: (x * x + x) / x - x, x)).run({"x": x}, device)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(result, (x * x + x) / x - x)


def test_a_multiply_and_an_add_are_not_contracted(device):
    x = np.random.default_rng(0).normal(size=1000).astype("float32")
    (result,) = in_one_area(gkviz.trace(lambda x, y: x * x - y, x, x)).run({"x": x, "y": x * x}, device)
    assert not result.any()


def assert_within_4_ulp(function, *operands, wide="float64"):
    program = gkviz.trace(lambda x: function(*x), operands)
    (result,) = gkviz.compile(program).run(dict(zip(program.inputs, operands, strict=True)), "cpu")
    with np.errstate(all="ignore"):
        exact = function(*(x.astype(wide) for x in operands))
        rounded = exact.astype(result.dtype)
        finite = np.isfinite(rounded)
        errors = np.abs(result - exact)[finite] / np.spacing(np.abs(rounded[finite]))
    np.testing.assert_array_equal(result[~finite], rounded[~finite])
    assert errors.max() <= 4


IN_BOTH_WIDTHS = [np.exp, np.expm1, np.log, np.log1p, np.tanh]


@pytest.mark.parametrize("function", [*IN_BOTH_WIDTHS, np.sin, np.cos, scipy.special.erf], ids=lambda f: f.__name__)
def test_vector_maths_is_within_4_ulp_everywhere(function):
    near_zeros = (np.arange(2**18) * np.pi / 2).astype("float32")  # of the sine and the cosine
    spread = np.arange(0, 2**32, 1021, dtype="uint64").astype("uint32").view("float32")
    assert_within_4_ulp(function, np.concatenate([spread, near_zeros]))


@pytest.mark.parametrize("function", IN_BOTH_WIDTHS, ids=lambda f: f.__name__)
def test_vector_maths_in_float64_is_within_4_ulp(function):
    generator = np.random.default_rng(0)
    spread = generator.integers(2**64, size=200_000, dtype="uint64").view("float64")
    usual = (generator.uniform(-reach, reach, 200_000) for reach in (2, 40, 750))
    assert_within_4_ulp(function, np.concatenate([spread, *usual]), wide="longdouble")


def test_a_power_is_within_4_ulp_and_does_not_depend_on_its_neighbours():
    generator = np.random.default_rng(0)
    x = np.concatenate(
        [
            generator.integers(2**32, size=10**5, dtype="uint32").view("float32"),
            np.linspace(0, 2, 10**5, dtype="float32"),
        ]
    )
    y = (generator.normal(size=x.size) * generator.choice([1, 100], x.size)).astype("float32")
    y[::3] = y[::3].round()
    x[np.isnan(x)] = np.nan  # a signalling one to the power 0 is NaN, until a cast quiets it
    assert_within_4_ulp(np.power, x, y)
    compiled, order = gkviz.compile(gkviz.trace(lambda x, y: x**y, x, y)), generator.permutation(x.size)
    (whole,), (shuffled,) = (compiled.run({"x": x[key], "y": y[key]}, "cpu") for key in (..., order))
    np.testing.assert_array_equal(whole[order], shuffled)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float64"])
@pytest.mark.parametrize("axis", [0, 1])
def test_reductions_follow_numpy(dtype, axis, device):
    x = np.random.default_rng(1).integers(-2, 3, (37, 70)).astype(dtype)
    if dtype in FLOATS:
        x[3, 69] = x[36, 5] = np.nan

    def reduce(x):
        return x.sum(axis), x.max(axis), x.min(axis), x.any(axis), x.all(axis), np.sign(x * 1).prod(axis)

    compilation = in_one_area(gkviz.trace(reduce, x))
    for actual, expected in zip(compilation.run({"x": x}, device), reduce(x), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)
    assert_compiles_for_gpu(compilation)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(2_000_000, 1), (1_000_000, 2)])
def test_a_long_sum_stays_accurate(shape, dtype, device):
    x = np.full(shape, 0.1, dtype)
    program = gkviz.trace(lambda x: x.sum(0), x)
    for (total,) in (gkviz.compile(program).run({"x": x}, device), gkviz.evaluate(program, {"x": x})):
        np.testing.assert_allclose(total, math.fsum(x[:, 0]), rtol=8 * np.finfo(dtype).eps)
    x[5] = np.inf
    assert (gkviz.compile(program).run({"x": x}, device)[0] == np.inf).all()


def test_scatters_sum_repeats_and_refuse_a_negative_segment(device):
    x, ids = np.arange(200, dtype="float32").reshape(100, 2), np.arange(100) ** 2 % 7
    compilation = gkviz.compile(gkviz.trace(lambda x, ids: x.then("UnsortedSegmentSum", ids, num_segments=7), x, ids))
    np.testing.assert_array_equal(
        compilation.run({"x": x, "ids": ids}, device)[0], [x[ids == i].sum(0) for i in range(7)]
    )
    with pytest.raises(gkviz.InputError, match="the index -1 is out of range"):
        compilation.run({"x": x, "ids": ids - 1}, device)


def slope(function, x):
    return (function(x.astype("float64") + 1e-6) - function(x.astype("float64") - 1e-6)) / 2e-6


def gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


EXPANSIONS = {
    "Softmax": (1, lambda x: scipy.special.softmax(x, -1)),
    "LogSoftmax": (1, lambda x: scipy.special.log_softmax(x, -1)),
    "Sigmoid": (1, scipy.special.expit),
    "GeLU": (1, gelu),
    "GeLUGrad": (3, lambda dy, x, y: dy * slope(gelu, x)),
    "LogSoftmaxGrad": (2, lambda y, dy: dy - np.exp(y) * dy.sum(-1, keepdims=True)),
    "RsqrtGrad": (2, lambda y, dy: dy * slope(lambda x: x**-0.5, y**-2.0)),
    "OnesLike": (1, np.ones_like),
}


@pytest.mark.parametrize("name", EXPANSIONS)
def test_an_expansion_is_the_textbook_function(name):
    arity, textbook = EXPANSIONS[name]
    program = gkviz.trace(lambda first, *others: first.then(name, *others), *[f32(4, 9)] * arity)
    inputs = {key: np.abs(x) / 2 + np.float32(0.5) for key, x in program.random_inputs().items()}
    expected = textbook(*inputs.values()).astype("float32")
    assert_close(gkviz.evaluate(program, inputs)[0], expected)
    assert_close(gkviz.compile(program).run(inputs, "cpu")[0], expected)


@pytest.mark.parametrize("index", [5, -6])
def test_an_index_out_of_range_is_an_error(index, device):
    compilation = gkviz.compile(gkviz.trace(lambda x, i: x[i], f32(5), gkviz.TensorType((1,), "int64")))
    with pytest.raises(gkviz.InputError, match=f"Gather_1: the index {index} is out of range"):
        compilation.run({"x": np.zeros(5, "float32"), "i": np.array([index])}, device)


def test_one_definition_makes_an_elementwise_op(device, monkeypatch):
    monkeypatch.setattr("gkviz.ops.table._SPELLINGS", dict(gkviz.ops.table._SPELLINGS))
    monkeypatch.setitem(OPS, "Cube", None)  # taken out afterwards
    Elementwise(name="Cube", numpy=lambda x: x * x * x, formula=lambda x: x * x * x, work=2)
    monkeypatch.setitem(OPS, "Cbrt", None)
    _maths("Cbrt", np.cbrt, "cbrt")
    compilation = gkviz.compile(gkviz.trace(lambda x: x.then("Cube").then("Cbrt").sum(1), f32(9, 40)))
    assert compilation.cost.launches == 1
    assert gkviz.check(compilation, device=device)
