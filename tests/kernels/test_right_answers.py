"""The ways in which fusers go wrong. Each kind is tried over dtypes and schedules, on every device."""

import functools
import random

import numpy as np
import psutil
import pytest

import gkviz
from gkviz.ir.types import FLOATS, INTEGERS, ITEMSIZE
from tests.nvrtc import assert_compiles_for_gpu
from tests.random_programs import random_function, random_plan
from tests.support import assert_runs_right, copies, f32, in_one_area, softmax

# One for each way in which a reduction is shared out.
REDUCTIONS = [((5, 37), 1), ((3, 1100), 1), ((37, 5), 0), ((140_001,), 0), ((1031, 130), 0), ((28_001, 5), 0)]


def assert_as_numpy(function, device, *arrays):
    """Exactly, fused into one area."""
    program = gkviz.trace(function, *arrays)
    inputs = dict(zip(program.inputs, arrays, strict=True))
    mine, theirs = copies(inputs), copies(inputs)
    with np.errstate(all="ignore"):
        expected = function(*theirs.values()) or ()
    actual = in_one_area(program).run(mine, device)
    for one, other in zip((*actual, *mine.values()), (*expected, *theirs.values()), strict=True):
        assert one.dtype == other.dtype
        wide = "float64" if one.dtype.name in FLOATS else one.dtype
        np.testing.assert_array_equal(one.astype(wide), np.asarray(other).astype(wide), strict=True)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("shape", "axis"), REDUCTIONS)
def test_nan_survives_max_and_min_wherever_it_lies(shape, axis, dtype, device):
    for place in (0, np.prod(shape) // 2, -1):
        x = np.random.default_rng(0).normal(size=shape).astype(dtype)
        x.reshape(-1)[place] = np.nan
        assert_as_numpy(lambda x: (x.max(axis), x.min(axis), np.maximum(x[:1] * 0, x).min(axis)), device, x)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_values_are_rounded_before_and_after_a_reduction(dtype, device):
    x = (np.random.default_rng(0).normal(size=(9, 70)) * 200).astype(dtype)

    def function(x):
        squares = x * x  # float16 overflows here
        return (squares / x).max(1), (squares.max(1, keepdims=True) / x).astype("float32"), (x * x).astype("float64")

    assert_as_numpy(function, device, x)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(("shape", "axis"), REDUCTIONS)
def test_half_sums_accumulate_in_float32(shape, axis, dtype, device):
    x = np.full(shape, 0.25, dtype)
    (total,) = gkviz.compile(gkviz.trace(lambda x: x.sum(axis), x)).run({"x": x}, device)
    assert (total == np.array(shape[axis] / 4).astype(dtype)).all()


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_recomputed_value_is_its_original(dtype, device):
    """If the scaled scores differed by one bit from those that the maximum saw, this would overflow."""
    large = {"float16": 3e3, "float64": 1e200}.get(dtype, 1e30)
    x = (np.random.default_rng(0).normal(size=(9, 70)) * large).astype(dtype)
    apart = gkviz.compile(gkviz.trace(lambda x: softmax(x * x.dtype.type(0.37) + x), x), "unfused")
    copied = apart.merge("Mul_1", "Add_1", "ReduceMax_1").merge("Sub_1", "Exp_1")
    copied = copied.recompute("Add_1", "Sub_1").recompute("Mul_1", "Sub_1")
    assert copied.plan.area_of("Sub_1").recomputed == ("Mul_1", "Add_1")
    (result,) = copied.run({"x": x}, device)
    assert np.isfinite(result).all()
    np.testing.assert_array_equal(result, apart.run({"x": x}, device)[0])


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)], indirect=True)
def test_more_than_2_to_the_31_elements_that_are_never_stored(device):
    x, y = np.arange(70_001, dtype="int32")[:, None], np.arange(40_003, dtype="int32")
    compilation = gkviz.compile(gkviz.trace(lambda x, y: ((x - y).max(1), (x - y).min(0), (x + y).max()), x, y))
    rows, columns, whole = compilation.run({"x": x, "y": y}, device)
    assert (rows == x[:, 0]).all()
    assert (columns == -y).all()
    assert whole == 110_002
    assert_compiles_for_gpu(compilation)


@pytest.mark.corpus
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)], indirect=True)
def test_more_than_2_to_the_31_elements_in_memory(device):
    if psutil.virtual_memory().available < 6e9:
        pytest.skip("needs 6 GB of free memory")
    x = np.zeros((32_771, 65_537), "int8")
    x[-1, -2] = 7
    result, most = gkviz.compile(gkviz.trace(lambda x: (x[::-1] + 1, x.max()), x)).run({"x": x}, device)
    assert (most, result[0, -2], result[-1, -1], result.min()) == (7, 8, 1, 1)


def _transposed(x):
    x[...] = x.T + x


def _first_row(x):
    x -= x[:1] * 2


def _first_column(x):
    x += x[:, :1] * 2


def _reversed(x):
    x[...] = x[::-1, ::-1] * 2


def _column_maxima(x):
    x -= x.max(0)


def _read_after(x):
    old = x.T * 2
    x += 1
    return old, x.T.copy(), x.max(1)


@pytest.mark.parametrize("size", [5, 400])
@pytest.mark.parametrize("update", [_transposed, _first_row, _first_column, _reversed, _column_maxima, _read_after])
def test_a_write_in_place_races_no_read(update, size, device):
    assert_as_numpy(update, device, np.random.default_rng(0).integers(-99, 99, (size, size)).astype("float32"))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "float16", "float64"])
def test_empty_tensors_and_rank_0(dtype, device):
    def function(x, scalar):
        return x.sum(1), x.prod(1), x.any(1), x.all(), x.max(0), x.T * scalar, scalar.max(), np.concatenate([x, x])

    assert_as_numpy(function, device, np.zeros((3, 0), dtype), np.ones((), dtype))


def test_the_largest_of_nothing_is_an_error():
    with pytest.raises(gkviz.InputError, match="an empty axis has no largest"):
        gkviz.trace(lambda x: x.max(1), f32(3, 0))


@pytest.mark.parametrize("dtype", ["int32", "float32"])
@pytest.mark.parametrize(("shape", "axis"), REDUCTIONS)
def test_a_reduction_over_a_broadcast_axis_counts_every_copy(shape, axis, dtype, device):
    x = np.full([1 if i == axis else size for i, size in enumerate(shape)], 3, dtype)
    assert_as_numpy(lambda x: (np.broadcast_to(x, shape).sum(axis), np.broadcast_to(x + 1, shape).sum()), device, x)


@pytest.mark.parametrize("dtype", [*INTEGERS[:4], "float32", "float64"])
def test_division_by_constants_floors_and_never_traps(dtype, device):
    x = np.array([-128, -7, -6, -1, 0, 1, 6, 7, 127], dtype)
    x[0] = np.iinfo(dtype).min if dtype in INTEGERS else x[0]
    assert_as_numpy(lambda x: [f(x, k) for f in (np.floor_divide, np.remainder) for k in (3, -3, 4, -1, 0)], device, x)


@pytest.mark.parametrize("dtype", ITEMSIZE)
def test_inputs_in_any_layout(dtype, device):
    base = np.random.default_rng(0).integers(0, 5, (12, 18)).astype(dtype)
    views = [base[::2, ::3], base[:6, :6].T, base[5::-1, 5::-1], np.broadcast_to(base[0, :6], (6, 6))]
    compilation = gkviz.compile(gkviz.trace(lambda x: np.maximum(x, x.T), views[0]))
    for x in views:
        assert (compilation.run({"x": x}, device)[0] == np.maximum(x, x.T)).all()


@pytest.mark.parametrize("how", ["a chain", "one op", "a concatenation", "outputs"])
def test_hundreds_of_operands(how, device):
    function = {
        "a chain": lambda *x: functools.reduce(np.add, x),
        "one op": lambda *x: x[0].then("AddN", *x[1:]),
        "a concatenation": lambda *x: np.concatenate(x),
        "outputs": lambda *x: [one + 1 for one in x],
    }[how]
    compilation = in_one_area(gkviz.trace(function, *[gkviz.TensorType((5,), "int32")] * 600))
    assert_runs_right(compilation, device)
    assert_compiles_for_gpu(compilation, "sm_75", may_spill=True)  # which refuses parameters past its limit


@pytest.mark.parametrize(("shape", "axis"), REDUCTIONS)
def test_results_repeat_whatever_the_threads(shape, axis):
    compilation = gkviz.compile(gkviz.trace(lambda x: x.sum(axis), f32(*shape)))
    inputs = compilation.program.random_inputs()
    assert len({compilation.run(inputs, "cpu", threads)[0].tobytes() for threads in (1, 2, 2, 5)}) == 1


@pytest.mark.parametrize("seed", range(2000, 2060))
def test_random_graphs_shapes_dtypes_and_plans(seed):
    _differential(seed, "cpu", [1, 3, 64, 130, 700, 1031, 5000], 400_000)


@pytest.mark.corpus
@pytest.mark.parametrize("seed", range(3000, 3040))
def test_random_graphs_shapes_dtypes_and_plans_on_each_device(seed, device):
    _differential(seed, device, [1, 3, 33, 130, 1031], 150_000)


def _differential(seed, device, sizes, most):
    function, inputs = random_function(seed, depth=0, sizes=sizes, most=most)
    dtypes = random.Random(seed).choices(FLOATS[::2] + FLOATS[2:], k=2)
    inputs = {name: x.astype(dtypes[name == "c"]) for name, x in inputs.items()}
    planned = gkviz.compile(gkviz.trace(function, **inputs), verify=True)
    for compilation in (planned, planned.with_plan(random_plan(planned, seed))):
        verdict = gkviz.check(compilation, inputs, device)
        assert verdict, verdict
