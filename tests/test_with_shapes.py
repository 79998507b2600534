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
    ],
)
def test_bad_shapes(arguments, message):
    with pytest.raises(gkviz.InputError, match=message):
        as_file(lambda x, w: x @ w, f32(3, 4), f32(4, 5)).with_shapes(**arguments)
