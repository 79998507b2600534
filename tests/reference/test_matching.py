"""The function that decides whether a result is right, tried both ways; and finding where a wrong one begins."""

import dataclasses

import numpy as np
import pytest

import gkviz
from gkviz.ops import OPS
from tests.support import copies, f32, softmax


def layernorm(x):
    centred = x - x.mean(1, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(1, keepdims=True) + 1e-5)


def normal(shape, dtype="float32"):
    return np.random.default_rng(0).normal(size=shape).astype(dtype)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (softmax, lambda x: softmax(x) * np.float32(1.0001)),
        (softmax, lambda x: np.where(softmax(x) < 1e-4, 0, softmax(x))),
        (layernorm, lambda x: layernorm(x) * np.float32(1023 / 1024) ** 0.5),
        (lambda x: x.sum(1), lambda x: x[:, 1:].sum(1)),
        (lambda x: x.sum(1), lambda x: x.sum(1, dtype="float16").astype("float32")),
        (np.tanh, lambda x: np.tanh(x) * np.float32(1 + 2**-19)),
        (lambda x: x @ x.T, lambda x: (h := x.astype("float16").astype("float32")) @ h.T),
        (lambda x: x > 0, lambda x: x > 1e-3),
        (lambda x: x.max(1), lambda x: np.nextafter(x.max(1), 9)),
        (np.exp, lambda x: np.where(x == x.max(), np.float32("nan"), np.exp(x))),
    ],
)
def test_it_passes_numpys_result_and_catches_one_that_is_slightly_off(right, wrong):
    x = normal((64, 1024))
    program = gkviz.trace(lambda x: right(x), x)
    assert gkviz.match(program, {"x": x}, [right(x)])
    assert "should be" in gkviz.match(program, {"x": x}, [wrong(x)]).fault


def test_a_sum_that_cancels_to_noise_is_undecided_in_any_order():
    half = normal(50_000) * 1000
    x = np.concatenate([half, -half, [1e-3]]).astype("float32")
    program = gkviz.trace(lambda x: x.sum(), x)
    totals = [np.random.default_rng(seed).permutation(x).sum() for seed in range(5)]
    assert max(abs(total - 1e-3) for total in totals) > 1e-3  # no digit is left
    found = [gkviz.match(program, {"x": x}, [np.array(total, "float32")]) for total in (*totals, 1e-3, 100)]
    assert [one.outcome for one in found] == ["undecided"] * 6 + ["wrong"]
    assert "zeros would pass" in repr(found[0])


@pytest.mark.parametrize(
    ("function", "dtype"),
    [
        (lambda x: (x * 1.1 == (x * 1.1).max(-1, keepdims=True)).astype("float32"), "float32"),
        (lambda x: (x + 100).var(-1), "bfloat16"),
        (lambda x: (1 + x / 100).prod(-1), "bfloat16"),
        (lambda x: np.clip(np.round(x * 50), -128, 127).astype("int8") * np.int8(3), "float16"),
        (lambda x: np.clip(np.round(x * 50), -128, 127).astype("int8") * np.int8(3), "bfloat16"),
        (lambda x: np.where(x > 0.9, x * 2, -np.inf), "float32"),
    ],
)
def test_where_rounding_could_explain_anything_zeros_still_fail_and_the_kernel_passes(function, dtype):
    program = gkviz.trace(function, gkviz.TensorType((64, 257), dtype))
    assert gkviz.check(gkviz.compile(program))
    assert not gkviz.match(program, program.random_inputs(), [np.zeros(program.output.shape, program.output.dtype)])


def test_an_input_that_is_written_into_is_matched_too():
    def step(x, g):
        x -= g * 0.1
        return g + 1

    program, inputs = gkviz.trace(step, f32(9), f32(9)), {"x": normal(9), "g": normal(9) * 2}
    outputs = [step(**(after := copies(inputs)))]
    assert gkviz.match(program, inputs, outputs, after)
    assert "the input x is" in gkviz.match(program, inputs, outputs, inputs).fault
    with pytest.raises(gkviz.InputError, match="writes into x"):
        gkviz.match(program, inputs, outputs)


def test_a_share_is_never_rounded_up_to_all():
    x = np.arange(-1, 9999, dtype="float32")
    assert "the 99% of the values" in repr(gkviz.check(gkviz.compile(gkviz.trace(lambda x: np.sqrt(x), x)), {"x": x}))


def test_an_output_with_nothing_finite_is_undecided_beside_a_right_one():
    verdict = gkviz.check(gkviz.compile(gkviz.trace(lambda x: (x + 1, np.log(x - 100).sum()), f32(64, 257))))
    assert [verdict.outcome, *(output.outcome for output in verdict.outputs)] == ["undecided", "right", "undecided"]


def test_a_half_that_should_overflow_must():
    x = np.array([300, 2, 3], "float16")
    program = gkviz.trace(lambda x: x * x / x, x)
    assert gkviz.match(program, {"x": x}, [np.array([np.inf, 2, 3], "float16")])
    assert not gkviz.match(program, {"x": x}, [x])


def test_mostly_nan_proves_nothing():
    x = np.array([-1, -2, -3, 4], "float32")
    program = gkviz.trace(lambda x: np.sqrt(x), x)
    match = gkviz.match(program, {"x": x}, gkviz.evaluate(program, {"x": x}))
    assert (bool(match), match.fault, match.compared) == (False, "", 0.25)


def test_types_counts_and_large_integers_must_be_exact():
    x = np.array([2**62])
    program = gkviz.trace(lambda x: x + 1, x)
    assert gkviz.match(program, {"x": x}, [x + 1])
    assert not any(gkviz.match(program, {"x": x}, wrong) for wrong in ([x], [], [x[None] + 1], [x + 1.0]))
    assert f"should be {2**62 + 1} " in gkviz.match(program, {"x": x}, [x]).fault
    with pytest.raises(gkviz.InputError, match="a tuple of arrays"):
        gkviz.match(program, {"x": x}, x + 1)


@pytest.fixture
def faulty_exp(monkeypatch):
    exp = OPS["Exp"]
    monkeypatch.setitem(OPS, "Exp", exp)  # put back afterwards
    monkeypatch.setattr("gkviz.ops.table._SPELLINGS", {})
    monkeypatch.setattr("gkviz.runtime.lowered._SHARED", {})
    dataclasses.replace(exp, formula=lambda x: exp.formula(x * 1.001))


@pytest.mark.parametrize("planner", ["unfused", "mindspore", "traffic"])
def test_the_first_wrong_op_and_its_kernel_are_named(faulty_exp, planner, device):
    compilation = gkviz.compile(gkviz.trace(softmax, f32(9, 70)), planner)
    verdict = gkviz.check(compilation, device=device)
    assert (bool(verdict), verdict.op) == (False, "Exp_1")
    assert "Exp_1" in compilation.kernels.set_index("name").ops[verdict.kernel]
    table = gkviz.compare({"one": compilation}, device="cpu")
    assert (table.correct[0], table.outcome[0]) == (False, "wrong")
    assert "The first op to diverge is Exp_1" in table.problem[0]


def deep(x, w):
    for _ in range(12):
        x = layernorm(x + softmax(x @ w) @ w)
    return x


def test_a_fault_in_a_deep_graph_is_found_and_named(request):
    program = gkviz.trace(deep, f32(16, 32), f32(32, 32))
    inputs = {"x": normal((16, 32)), "w": normal((32, 32))}
    assert gkviz.check(gkviz.compile(program), inputs)
    request.getfixturevalue("faulty_exp")
    assert gkviz.check(gkviz.compile(program), inputs).op == "Exp_1"


@pytest.mark.parametrize(
    ("value", "origin"), [(100, "Exp_1"), (-100, "Log_1"), (np.nan, "the input x"), (np.inf, "the input x"), (1, "")]
)
def test_the_first_nan_or_infinity_is_named(value, origin):
    x = np.array([1, 2, 3, value], "float32")
    compilation = gkviz.compile(gkviz.trace(lambda x: np.log(np.exp(x * 2)) + 1, x))
    assert gkviz.check(compilation, {"x": x}).first_non_finite == origin
