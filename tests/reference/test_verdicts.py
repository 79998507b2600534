"""Results that look right and are not, and results that look wrong and are not."""

import numpy as np
import pytest

import gkviz
from gkviz.ops import OPS
from gkviz.ops.library import MAX_INNER_SIZE, blocked_matmul
from gkviz.reference import Reference
from tests.support import f32, softmax

PLANNERS = ["unfused", "mindspore", "traffic"]


def normal(*shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def traced(function, **inputs):
    """The program, a function that matches outputs against it, and its true outputs."""
    program = gkviz.trace(function, **inputs)
    return program, lambda *outputs: gkviz.match(program, inputs, outputs), gkviz.compile(program).run(inputs, "cpu")


def assert_right_under_each_planner(function, **inputs):
    program = gkviz.trace(function, **inputs)
    for planner in PLANNERS:
        verdict = gkviz.check(gkviz.compile(program, planner), inputs, "cpu")
        assert verdict, verdict


# Faults


@pytest.mark.parametrize("layers", [8, 40])
@pytest.mark.parametrize("activation", [np.tanh, lambda h: np.where(h > 0, h * 1.4, 0)], ids=["tanh", "relu"])
def test_depth_hides_no_fault(layers, activation):
    def network(x, w):
        for _ in range(layers):
            x = activation(x @ w)
        return x

    _, match, (y,) = traced(network, x=normal(2, 64), w=normal(64, 64, seed=1) / 8)
    assert match(y)
    assert 0 < match(y).error < 1e-5
    assert [match(wrong).outcome for wrong in (np.zeros_like(y), y * np.float32(1.005), y[::-1])] == ["wrong"] * 3


@pytest.mark.parametrize(("dtype", "scale"), [("float16", 1.05), ("bfloat16", 1.4), ("float32", 1.0005)])
def test_attention_that_is_a_little_off_is_wrong(dtype, scale):
    inputs = {name: normal(1024, 64, dtype=dtype, seed=seed) for seed, name in enumerate("qkv")}
    _, match, (y,) = traced(lambda q, k, v: softmax(q @ k.T / 8) @ v, **inputs)
    assert match(y)
    assert match((y.astype("float64") * scale).astype(y.dtype)).outcome == "wrong"


def test_each_output_has_its_own_verdict():
    _, match, (e, places) = traced(lambda x: (np.exp(x), np.exp(x).argmax(-1)), x=normal(8, 64))
    assert match(e, places)
    off_by_one = places + (np.arange(8) == 5)
    for wrong in (np.full_like(places, -999), off_by_one):
        found = match(e, wrong)
        assert [(one.name, one.outcome) for one in found.outputs] == [("output 0", "right"), ("output 1", "wrong")]
        assert [bool(found), bool(found.outcome), *map(bool, found.outputs)] == [False, False, True, False]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.exp(x * 10),
        lambda x: softmax(x * 8),
        lambda x: (x @ x.T) * (10.0 ** -np.arange(0, 16, 0.25)).astype("float32")[:, None],
        lambda x: (x @ x.T) * (10.0 ** -np.arange(0, 16, 0.25)).astype("float32"),
    ],
    ids=["exp", "softmax", "rows", "columns"],
)
def test_a_small_element_beside_large_ones_is_judged_by_its_own_size(function):
    _, match, (y,) = traced(function, x=normal(64, 64))
    assert match(y)
    y.flat[np.abs(y).argmin()] *= 1.05
    assert match(y).outcome == "wrong"


def test_an_element_gets_no_large_excuse_from_neighbours_near_a_pole():
    x = normal(700, 64, dtype="float16")
    _, match, (y,) = traced(lambda x: np.tan(np.exp(x)), x=x)
    assert match(y)
    y.flat[np.abs(x).argmin()] *= 1.1
    assert not match(y)


def test_exact_ops_that_drift_far_from_float64_hide_no_fault():
    def logistic(x):
        return np.exp(gkviz.while_loop(lambda i, x: i < 60, lambda i, x: (i + 1, x * (1 - x) * 4), 0, x)[1])

    x = np.linspace(0.1, 0.9, 2000, dtype="float32")
    _, match, (y,) = traced(logistic, x=x)
    exact = logistic(x.astype("float64"))
    assert match(y)
    assert match(y).error > 0.1
    farthest = np.abs(y - exact).argmax()
    y[farthest] = (y[farthest] + exact[farthest]) / 2  # nearer to float64, but no plan may give it
    assert match(y).outcome == "undecided"


def test_a_float32_result_of_half_arithmetic_is_decided():
    _, match, (y,) = traced(lambda x: np.exp(np.tanh(x).astype("float32")), x=normal(64, 64, dtype="bfloat16"))
    assert match(y)
    assert not match(y * np.float32(1.005))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_exact_ops_must_give_every_bit(dtype):
    x = np.array([0, 1, 3, 7], dtype)
    _, match, (y,) = traced(lambda x: -(np.sqrt(x) / (x + x.max())), x=x)
    assert match(y)
    for place, bit in ((0, 8 * y.itemsize - 1), (2, 0)):  # the sign of a zero, and a last bit
        wrong = y.copy()
        wrong.view(f"uint{8 * y.itemsize}")[place] ^= 1 << bit
        assert match(wrong).outcome == "wrong"


def test_float64_is_held_to_its_own_precision():
    _, match, (y,) = traced(lambda x: softmax(x @ x.T / 8), x=normal(32, 64, dtype="float64"))
    assert match(y)
    assert match(y * (1 + 1e-11)).outcome == "wrong"


def test_the_verdict_goes_from_right_through_undecided_to_wrong():
    x = normal(64, 256)
    _, match, (y,) = traced(lambda x: x @ x.T, x=x)
    exact = x.astype("float64") @ x.T.astype("float64")
    outcomes = [match((exact + (y - exact) * 1.5**power).astype("float32")).outcome for power in range(14)]
    assert (outcomes[0], outcomes[-1]) == ("right", "wrong")
    assert outcomes == sorted(outcomes)
    assert "undecided" in outcomes
    assert "right" not in outcomes[7:]  # 17 times the error


def test_the_error_is_the_one_that_was_measured():
    x = normal(16, 64)
    verdict = gkviz.check(compilation := gkviz.compile(gkviz.trace(softmax, x)), {"x": x}, "cpu")
    exact = softmax(x.astype("float64"))
    assert verdict.error == pytest.approx(np.abs(compilation.run({"x": x}, "cpu")[0] - exact).max() / exact.max())


# True results


@pytest.mark.parametrize("values", [normal(2_000_000), np.full(2_000_000, 0.1, "float32")], ids=["normal", "equal"])
def test_a_long_product_is_accurate_and_right(values):
    verdict = gkviz.check(gkviz.compile(gkviz.trace(lambda x: x @ x, values)), {"x": values}, "cpu")
    assert verdict, verdict
    assert verdict.error < 1e-6


@pytest.mark.parametrize(("left", "right"), [((), ()), ((3,), ()), ((), (2,)), ((2, 1, 3), (4,))])
def test_a_product_in_blocks_is_the_product(left, right):
    inner = 2 * MAX_INNER_SIZE + 3
    a, b = normal(*left, inner, dtype="float64"), normal(inner, *right, dtype="float64", seed=1)
    np.testing.assert_allclose(blocked_matmul(np.matmul, a, b), a @ b, rtol=1e-10, strict=True)


def test_only_a_plan_that_asks_for_atomic_adds_may_have_their_error():
    x = normal(16_000, 128)
    program, match, _ = traced(lambda x: np.exp(x).sum(0), x=x)
    assert gkviz.check(gkviz.compile(program).set_stitch("ReduceSum_1", "atomic"), {"x": x}, "cpu")
    assert not match(np.exp(x).cumsum(0)[-1])


def test_the_float64_run_takes_the_turns_that_the_program_takes():
    def grow(x, t):
        return gkviz.while_loop(lambda t, x: t < 1, lambda t, x: (t + np.float32(0.04), np.tanh(x) * 1.5), t, x)[1]

    assert_right_under_each_planner(grow, x=normal(8), t=np.zeros((), "float32"))


def test_the_float64_run_takes_the_branch_that_the_program_takes():
    def choose(x, t):
        return gkviz.cond(t * np.float32(10) > 3, np.exp, np.negative, x)

    assert_right_under_each_planner(choose, x=normal(8), t=np.array(0.3, "float32"))


def test_a_series_that_ends_only_by_rounding_gets_a_verdict():
    def series(s, k):
        return gkviz.while_loop(lambda s, k: s + 1 / k != s, lambda s, k: (s + 1 / k, k + 1), s, k)[0]

    assert_right_under_each_planner(series, s=np.zeros((), "float16"), k=np.ones((), "float16"))


def test_a_nan_that_only_float64_makes_does_not_count():
    x, y = np.array([-2], "float32"), np.array([0.3], "float32")
    assert_right_under_each_planner(lambda x, y: x ** (y * 10), x=x, y=y)
    assert traced(lambda x, y: x ** (y * 10), x=x, y=y)[1](np.array([np.nan], "float32")).outcome == "wrong"


def test_a_function_that_is_always_a_few_ulp_high_is_allowed_in_a_loop():
    def compound(rate):
        return gkviz.while_loop(lambda i, x: i < 300, lambda i, x: (i + 1, x * np.exp(rate)), 0, rate * 0 + 1)[1]

    rate = normal(40) / 100
    _, match, _ = traced(compound, rate=rate)
    factor, total = np.exp(rate.astype("float64")).astype("float32"), np.ones_like(rate)
    factor.view("int32")[:] += 2
    for _ in range(300):
        total *= factor
    assert match(total)
    assert match(total * np.float32(1.005)).outcome == "wrong"


# Near ties, and what is left open


DISCRETE = {
    "argmax": lambda e: e.argmax(-1),
    "a comparison": lambda e: e[:, :1] > e[:, 1:],
    "equality": lambda e: e[:, :1] == e[:, 1:],
    "floor": lambda e: np.floor(e * 2**18),
    "a cast": lambda e: (e * 2**18).astype("int32"),
    "a remainder": lambda e: e % np.float32(2**-12),
    "a sort": lambda e: np.argsort(e, -1, kind="stable")[:, :2],
    "a count": lambda e: (e > np.float32(2.71829)).sum(-1),
    "a choice": lambda e: np.where(e > np.float32(2.71829), np.sin(e), -e),
}


@pytest.mark.parametrize("name", DISCRETE)
def test_a_near_tie_may_fall_either_way(name):
    x, then = 1 + normal(500, 4) * np.float32(1e-5), DISCRETE[name]
    _, match, (y,) = traced(lambda x: then(np.exp(x)), x=x)
    e = np.exp(x.astype("float64")).astype("float32")
    e.view("int32")[:] += np.random.default_rng(1).integers(-3, 4, x.shape, "int32")  # another device's exp
    assert not np.array_equal(then(e), then(np.exp(x)))
    assert not match(y).fault
    assert not match(then(e)).fault
    assert match(np.roll(y, 1, 0)).outcome == "wrong"


def test_any_of_many_tied_values_may_win():
    def choose(x, table):
        places = np.tanh(x).argmax(-1)  # which is 1, or nearly, for many values of each row
        return places, np.exp(np.take(table, places, 0))

    x, table = normal(2000, 100) * 6, normal(100, 4, seed=1)
    _, match, outputs = traced(choose, x=x, table=table)
    places = np.tanh(x.astype("float64")).astype("float32").argmax(-1)
    assert not match(*outputs).fault
    assert not match(places, np.exp(table[places])).fault
    assert match(np.full_like(places, -999), outputs[1]).outcome == "wrong"


def test_a_branch_at_its_threshold_may_go_either_way():
    def choose(x, limit):
        return gkviz.cond(x.sum() > limit, np.abs, np.negative, x)

    x = normal(1000)
    _, match, _ = traced(choose, x=x, limit=np.array(x.sum()))
    assert sorted(match(y).outcome for y in (np.abs(x), -x)) == ["right", "undecided"]
    _, match, _ = traced(choose, x=x, limit=np.array(x.sum() + 1))
    assert [match(y).outcome for y in (np.abs(x), -x)] == ["wrong", "right"]


def test_the_sign_of_the_larger_of_two_zeros_is_open_and_no_other():
    a, b = np.array([0.0, -0.0, -0.0, 1], "float32"), np.array([-0.0, 0.0, -1, 0], "float32")
    _, match, _ = traced(lambda a, b: np.maximum(a, b), a=a, b=b)
    assert match(np.array([0.0, 0.0, -0.0, 1], "float32"))
    assert match(np.array([-0.0, -0.0, -0.0, 1], "float32"))
    assert match(np.array([0.0, 0.0, 0.0, 1], "float32")).outcome == "wrong"


def test_a_cast_out_of_range_is_open_and_no_other():
    _, match, _ = traced(lambda x: x.astype("int8"), x=np.array([300, np.nan, 127.5], "float32"))
    assert not match(np.array([5, 6, 127], "int8")).fault
    assert match(np.array([5, 6, 126], "int8")).outcome == "wrong"


def test_chaos_is_undecided():
    def logistic(x):
        return gkviz.while_loop(lambda i, x: i < 100, lambda i, x: (i + 1, np.sin(x * np.float32(np.pi))), 0, x)[1]

    _, match, (y,) = traced(logistic, x=np.linspace(0.1, 0.9, 200, dtype="float32"))
    assert [match(one).outcome for one in (y, np.zeros_like(y))] == ["undecided", "undecided"]
    assert match(y + 1000).outcome == "wrong"


def test_exactness_is_a_trait_of_the_op():
    names = ["Add", "RealDiv", "Sqrt", "Cast", "ReduceMax", "Exp", "Pow", "Log2", "ReduceSum", "MatMul"]
    assert [name for name in names if OPS[name].is_exact] == names[:5]


def test_empty_results_are_right():
    assert gkviz.check(gkviz.compile(gkviz.trace(lambda x: (np.exp(x), x.sum(0)), f32(0, 3))))


def check_on(function, x):
    return gkviz.check(gkviz.compile(gkviz.trace(function, x)), {"x": x}, device="cpu")


@pytest.mark.parametrize("seed", range(6))
def test_noise_that_the_first_runs_round_away_is_not_taken_for_none(seed):
    x = np.repeat(np.random.default_rng(seed).normal(size=(32, 1)).astype("float32"), 768, 1)
    assert check_on(lambda x: x - x.mean(-1, keepdims=True), x).outcome != "wrong"


@pytest.mark.parametrize(
    ("reduce", "pair"), [(np.prod, np.float32([2, 0.5])), (np.prod, [2, 0.5]), (np.sum, np.float32([1e37, -1e37]))]
)
def test_an_overflow_in_only_some_orders_is_undecided(reduce, pair):
    program = gkviz.trace(lambda x: reduce(x), x := np.tile(pair, 8192))
    assert gkviz.match(program, {"x": x}, [np.array(np.nan, x.dtype)]).outcome == "undecided"
    assert gkviz.match(program, {"x": np.ones_like(x)}, [np.array(np.nan, x.dtype)]).outcome == "wrong"


def test_a_large_error_in_an_ill_conditioned_element_is_never_right():
    x = np.random.default_rng(0).normal(size=(16, 64)).astype("float16")
    program = gkviz.trace(lambda x: np.cos(np.exp(x) * 100), x)
    (result,), reference = gkviz.evaluate(program, {"x": x}), Reference(program, {"x": x})
    for at in range(0, x.size, 4):
        faulty = result.copy()
        faulty.flat[at] += 0.5
        is_nearer_the_truth = abs(faulty.flat[at] - reference.in_float64(0).flat[at]) < 0.05
        assert is_nearer_the_truth or not reference.match([faulty])
