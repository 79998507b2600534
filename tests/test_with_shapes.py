"""A program at other sizes. The maths never changes silently."""

import numpy as np
import pytest

import gkviz
from tests.support import assert_close, corpus, f32


def as_file(function, *types):
    """A traced program, which has lost its function."""
    program = gkviz.trace(function, *types)
    return gkviz.Program(program.module, program.name)


def assert_computes(program, function):
    inputs = program.random_inputs()
    (actual,) = gkviz.compile(program, verify=True).run(inputs)
    assert_close(actual, function(*inputs.values()))


@pytest.mark.parametrize("name", ["layernorm", "softmax", "gelu", "adam", "attention", "control_flow"])
def test_a_sample_is_traced_again(name):
    program = gkviz.sample(name)
    largest = max(program.inputs, key=lambda name: program.inputs[name].size)
    shape = (3, 24, 40)[-len(program.inputs[largest].shape) :]
    smaller = program.with_shapes(shape)
    assert smaller.inputs[largest].shape == shape
    assert not gkviz.check(gkviz.compile(smaller, verify=True)).match.fault


def test_a_mean_is_over_the_new_size_and_other_inputs_follow_only_if_they_must():
    def function(x, gain, w):
        return (x - x.mean(1, keepdims=True)) * gain @ w

    program = gkviz.trace(function, f32(6, 8), f32(8), f32(8, 6))
    assert [t.shape for t in program.with_shapes(x=(3, 8)).inputs.values()] == [(3, 8), (8,), (8, 6)]
    assert_computes(wider := program.with_shapes(x=(6, 20)), function)
    assert [t.shape for t in wider.inputs.values()] == [(6, 20), (20,), (20, 6)]


@pytest.mark.parametrize(
    ("function", "op", "value"),
    [
        (lambda x: x.sum(1) * (1 / x.shape[1]), "Mul_1", 1 / 20),
        (lambda x: x.sum(1) / (x.shape[1] - 1), "RealDiv_1", 19),
        (lambda x: -x.sum(1)[:, None] * (0.3 / x.shape[1]), "Mul_1", 0.3 / 20),
        (lambda x: x * (1 / x.shape[1]), "Mul_1", 1 / 20),
        (lambda x: x * x.shape[1] ** -0.5, "Mul_1", 20**-0.5),
        (lambda x: x * (2 / x.size), "Mul_1", 2 / 140),
        (lambda x: (x * x * (3 / x.shape[1])).sum(1), "Mul_2", 3 / 20),
        (lambda x: (x.sum(1) + np.exp(x).sum(1)) * (0.1 / x.shape[1]), "Mul_1", 0.1 / 20),
        (lambda x: x * 0.9 + 0.1 / x.shape[1], "Add_1", 0.1 / 20),
        (lambda x: x - float(np.log(x.shape[1])), "Sub_1", np.log(20)),
        (lambda x: x * (1 + x.shape[1]) ** -1.5, "Mul_1", 21**-1.5),
        (lambda x: x.sum(1) * np.full(7, 1 / x.shape[1], "f"), "Mul_1", 1 / 20),
        (lambda x: x[:2].max(1) * np.array([1 / 7, 1 / x.shape[1]], "f"), "Mul_1", [1 / 7, 1 / 20]),
        (lambda x: np.take(x, np.arange(x.shape[1])[::-1], axis=1), "Gather_1", np.arange(20)[::-1]),
        (lambda x: x.reshape(7, 2, -1) + 1, "Reshape_1", (7, 2, 10)),
        (lambda x: x[:, : x.shape[1] // 2] + 1, "StridedSlice_1", {"end": (0, 10)}),
        (lambda x: np.broadcast_to(x[:1], x.shape) + 1, "BroadcastTo_1", (7, 20)),
    ],
)
def test_a_baked_size_is_refused_by_name_until_it_is_given(function, op, value):
    program = as_file(function, f32(7, 12))
    with pytest.raises(gkviz.InputError, match=f"may depend on a size that changes: {op} has"):
        program.with_shapes(x=(7, 20))
    assert_computes(program.with_shapes(x=(7, 20), values={op: value}), function)


@pytest.mark.parametrize(
    ("function", "old", "new"),
    [
        (lambda x: x * (1 / (x.shape[0] * x.shape[1])), (6, 10, 7), (3, 10, 7)),
        (lambda x: x / (x.shape[2] * x.shape[3]), (2, 3, 7, 7), (2, 3, 5, 5)),
        (lambda x: x.sum(2).sum(1) / (x.shape[1] * x.shape[2]), (6, 10, 7), (6, 10, 3)),
        (lambda x: x * 0.9 + 0.1 / x.shape[1], (6, 100), (6, 50)),
        (lambda x: x / x.shape[0], (1, 100), (6, 100)),
        (lambda x: gkviz.function(lambda a, b: a * b)(x, np.array(1 / x.shape[0], "f")), (24, 5), (6, 5)),
    ],
)
def test_a_size_is_found_in_a_product_of_axes_a_round_number_or_an_argument(function, old, new):
    with pytest.raises(gkviz.InputError, match="may depend on a size that changes"):
        as_file(function, f32(*old)).with_shapes(new)


@pytest.mark.parametrize("shape", [(8, 16), (64, 128), (4096, 1024), (32, 197, 768)])
def test_the_constants_of_common_formulas_are_no_sizes(shape):
    def function(x):
        gelu = 0.5 * x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x * x * x)))
        return gelu / 0.9 * (1 - 0.999) / np.sqrt(x * x + 1e-5) * 0.5**0.5

    assert_computes(as_file(function, f32(*shape)).with_shapes((3, 5, 7)[: len(shape)]), function)


def test_other_inputs_stay_if_they_cannot_follow_and_follow_to_a_size_of_1():
    product = gkviz.trace(lambda x, w: x @ w, f32(64, 64), f32(64, 32))
    assert [t.shape for t in product.with_shapes((128, 64)).inputs.values()] == [(128, 64), (64, 32)]
    total = gkviz.trace(lambda x, y: x + y, f32(8, 16), f32(8, 16))
    assert total.with_shapes(x=(1, 16)).inputs["y"].shape == (1, 16)


def test_what_depends_on_no_changed_axis_is_kept():
    def function(x):
        return (x[:, 2:] - (x.sum(1) * (1 / 12))[:, None]).T * 0.7

    assert_computes(as_file(function, f32(24, 12)).with_shapes((5, 12)), function)


def test_sizes_flow_through_calls_loops_and_branches():
    def function(x):
        x = gkviz.while_loop(lambda v: abs(v).max() > 0.3, gkviz.function(lambda v: v * 0.75), x)
        return gkviz.cond(x.max() > 0, lambda v: v + x, np.negative, x)

    assert_computes(as_file(function, f32(7, 12)).with_shapes((5, 9)), function)


def test_a_composite_kernel_and_a_dump():
    kernel = gkviz.load(corpus("split/generated/layernorm_fwd_64x128.json"))
    with pytest.raises(gkviz.InputError, match=r"output_0_1 has the constant 0\.0078125; Mul output_0_5"):
        kernel.with_shapes((4096, 1024))
    large = kernel.with_shapes((4096, 1024), values={"output_0_1": 1 / 1024, "output_0_5": 1 / 1024})
    real = gkviz.load(corpus("split/generated/layernorm_fwd_4096x1024.json"))
    assert gkviz.compile(large, "mindspore").with_plan(gkviz.compile(real, "mindspore").plan)  # the very same ops
    assert gkviz.compile(large, "mindspore").plan == gkviz.compile(real, "mindspore").plan
    dump = gkviz.load(next(corpus("ir/2.10.0/softmax").glob("*_auto_monad_*.ir")))
    assert_computes(dump.with_shapes((3, 50)), lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": (2, 2)}, "there is no input 'y'"),
        ({"x": (2,)}, "needs 2 sizes"),
        ({"x": (2, -1)}, "needs 2 sizes"),
        ({"x": (2, 3), "w": (5, 3)}, "inner sizes"),
        ({"x": (2, 4), "values": {"Nothing_1": 1}}, "no op of that name"),
        ({"x": (2, 4), "values": [1]}, "values is a dict"),
    ],
)
def test_bad_shapes(arguments, message):
    with pytest.raises(gkviz.InputError, match=message):
        as_file(lambda x, w: x @ w, f32(3, 4), f32(4, 5)).with_shapes(**arguments)
