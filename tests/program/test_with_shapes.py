"""A program at other sizes. The maths never changes silently."""

import copy
import json
import pickle
import re
import sys

import numpy as np
import pytest

import gkviz
from gkviz.program import verify
from tests.support import assert_close, assert_right_but_for_noise, corpus, corpus_files, f32, softmax

SLICE = "StridedSlice_1"


def as_file(function, *types):
    """A traced program, which has lost its function."""
    program = gkviz.trace(function, *types)
    return gkviz.Program(program.module, program.name)


def assert_computes(program, function):
    inputs = program.random_inputs()
    (actual,) = gkviz.compile(program, verify=True).run(inputs)
    assert_close(actual, function(*inputs.values()))


def assert_refuses(program, text=""):
    with pytest.raises(gkviz.InputError, match=f"unconfirmed constant.*{re.escape(text)}"):
        gkviz.evaluate(program, program.random_inputs())


def scaled(x):
    return x * (len(x) + 1)


@gkviz.function
def decorated(x):
    return x * (len(x) + 1)


def pickled(value):
    return pickle.loads(pickle.dumps(value))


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
    ("function", "values"),
    [
        (lambda x: x.sum(1) * (1 / x.shape[1]), {"Mul_1": 1 / 20}),
        (lambda x: x.sum(1) / (x.shape[1] - 1), {"RealDiv_1": 19}),
        (lambda x: -x.sum(1)[:, None] * (0.3 / x.shape[1]), {"Mul_1": 0.3 / 20}),
        (lambda x: x * (x.shape[1] + 1), {"Mul_1": 21}),
        (lambda x: x * (3 * x.shape[1]), {"Mul_1": 60}),
        (lambda x: x / (x.shape[1] * (x.shape[1] - 1)), {"RealDiv_1": 380}),
        (lambda x: x * (2 / x.shape[1]) ** 0.5, {"Mul_1": 0.1**0.5}),
        (lambda x: x * x.shape[1] ** -0.25, {"Mul_1": 20**-0.25}),
        (lambda x: x * (x.shape[1] - 11), {"Mul_1": 9}),
        (lambda x: x + (x.shape[1] - 12), {"Add_1": 8}),
        (lambda x: x * (2 / x.size), {"Mul_1": 2 / 140}),
        (lambda x: (x * x * (3 / x.shape[1])).sum(1), {"Mul_2": 3 / 20}),
        (lambda x: x * 0.9 + 0.1 / x.shape[1], {"Mul_1": "keep", "Add_1": 0.1 / 20}),
        (lambda x: x - float(np.log(x.shape[1])), {"Sub_1": np.log(20)}),
        (lambda x: x.sum(1) * np.full(7, 1 / x.shape[1], "f"), {"Mul_1": 1 / 20}),
        (lambda x: x * np.full(x.shape[1], 1 / x.shape[1], "f"), {"Mul_1": 1 / 20}),
        (lambda x: x[:2].max(1) * np.array([1 / 7, 1 / x.shape[1]], "f"), {SLICE: "keep", "Mul_1": [1 / 7, 1 / 20]}),
        (lambda x: x + np.arange(x.shape[1], dtype="f"), {"Add_1": np.arange(20)}),
        (lambda x: x.sum() * np.linspace(0, x.shape[1], 50, dtype="f"), {"Mul_1": np.linspace(0, 20, 50)}),
        (lambda x: np.where(np.arange(7) < x.shape[1] // 4, x.T, -x.T), {"Select_1": np.arange(7) < 5}),
        (lambda x: np.where(x > x.mean(), np.float32(x.shape[1]), np.float32(2)), {"Select_1": {1: 20, 2: "keep"}}),
        (lambda x: np.take(x, np.arange(x.shape[1])[::-1], axis=1), {"Gather_1": np.arange(20)[::-1]}),
        (lambda x: x.reshape(7, 2, -1), {"Reshape_1": (7, 2, 10)}),
        (lambda x: x.reshape(7, -1, 4), {"Reshape_1": (7, -1, 4)}),
        (lambda x: x[:, : x.shape[1] // 2], {SLICE: {"end": (0, 10)}}),
        (
            lambda x: x[:, : x.shape[1] // 2] * x[:, x.shape[1] // 2 :],
            {SLICE: {"end": (0, 10)}, "StridedSlice_2": {"begin": (0, 10)}},
        ),
        (lambda x: x[: x.shape[1] // 4], {SLICE: {"end": [5]}}),
        (lambda x: x[:, :: x.shape[1] // 10], {SLICE: (1, 2)}),
        (lambda x: np.broadcast_to(x[:1], x.shape), {SLICE: "keep", "BroadcastTo_1": (7, 20)}),
        (lambda x: np.full_like(x, x.shape[1]) + x, {"BroadcastTo_1:0": 20, "BroadcastTo_1:shape": "keep"}),
        (lambda x: np.tile(x, (x.shape[1] // 10, 1)), {"Tile_1": (2, 1)}),
        (lambda x: np.roll(x, x.shape[1] // 2, 0), {"Roll_1": (10,)}),
        (lambda x: np.tril(x, x.shape[1] - 12), {"Tril_1": 8}),
        (lambda x: np.pad(x, 1, constant_values=x.shape[1]), {"ConstantPadND_1": {"value": 20, "paddings": "keep"}}),
        (lambda x: gkviz.function(lambda a, b: a * b)(x, np.full((), 1 / x.shape[1], "f", like=x)), {"call_1": 1 / 20}),
        (lambda x: gkviz.function(lambda a: a * a.shape[1])(x), {"Mul_1": 20}),
        (lambda x: np.float32(x.shape[1]), {"@lambda": 20}),
    ],
)
def test_any_number_is_asked_for_by_name_and_the_program_is_checked_meanwhile(function, values):
    program = as_file(function, f32(7, 12))
    resized = program.with_shapes(x=(7, 20))
    assert {number.op for number in resized.unconfirmed} == {name.partition(":")[0] for name in values}
    assert_refuses(resized, next(iter(values)))
    assert gkviz.check(gkviz.compile(resized, verify=True))
    assert_computes(program.with_shapes(x=(7, 20), values=values), function)
    assert_computes(resized.with_shapes(values=values), function)


@pytest.mark.parametrize(
    ("function", "old", "new", "value"),
    [
        (lambda x: x * (1 / (x.shape[0] * x.shape[1])), (6, 10, 7), (3, 10, 7), 1 / 30),
        (lambda x: x / (x.shape[2] * x.shape[3]), (2, 3, 7, 7), (2, 3, 5, 5), 25),
        (lambda x: x.sum(2).sum(1) / (x.shape[1] * x.shape[2]), (6, 10, 7), (6, 10, 3), 30),
        (lambda x: x / x.shape[0], (1, 100), (6, 100), 6),
        (lambda x: x * x.shape[2] ** -0.25, (2, 8, 64), (2, 8, 100), 100**-0.25),
    ],
)
def test_a_number_may_come_from_any_axis(function, old, new, value):
    resized = as_file(function, f32(*old)).with_shapes(new)
    (number,) = resized.unconfirmed
    assert_computes(resized.with_shapes(values={number.name: value}), function)


def test_a_constant_is_asked_for_on_a_tensor_that_keeps_its_size():
    program = as_file(lambda x, y: (-x, y * x.shape[0]), f32(5), f32(3))
    assert_refuses(program.with_shapes(x=(6,)), "Mul_1 = 5.0")


def test_a_loop_bound_is_asked_for():
    def function(x):
        return gkviz.while_loop(lambda i, v: i < x.shape[0], lambda i, v: (i + 1, v + x), 0, x)[1]

    resized = as_file(function, f32(3)).with_shapes((5,))
    assert_refuses(resized, "Less_1 = 3")
    assert_computes(resized.with_shapes(values={"Less_1": 5}).with_shapes(values="keep"), function)


def test_an_epsilon_is_asked_for_and_an_axis_is_not():
    dump = gkviz.load(corpus("ir/2.10.0/layernorm_op/21_validate_0076.ir")).with_shapes(x=(6, 8))
    assert [number.name for number in dump.unconfirmed] == ["LayerNorm_1"]
    inputs = dump.random_inputs()
    x = inputs["x"] + inputs["r"]
    normalised = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 0.5)
    (actual, *_) = gkviz.evaluate(dump.with_shapes(values={"LayerNorm_1": {"epsilon": 0.5}}), inputs)
    assert_close(actual, normalised * inputs["gamma"] + inputs["beta"])


def test_keep_confirms_the_constants_of_a_formula():
    def function(x):
        gelu = 0.5 * x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x * x * x)))
        return gelu / 0.9 * (1 - 0.999) / np.sqrt(x * x + 1e-5) * 0.5**0.5

    assert_computes(as_file(function, f32(8, 16)).with_shapes((3, 5), values="keep"), function)


@pytest.mark.parametrize(
    "function",
    [softmax, lambda x: x - x.max(1)[:, None], lambda x: x.mean(0), lambda x: np.exp(x.T).ravel(), lambda x: x @ x.T],
)
def test_a_graph_without_numbers_asks_nothing(function):
    assert_computes(as_file(function, f32(7, 12)).with_shapes((5, 20)), function)


def test_the_same_sizes_and_a_dynamic_size_ask_nothing():
    assert_computes(as_file(scaled, f32(64)).with_shapes((64,)), scaled)
    dynamic = gkviz.load(corpus("ir/2.10.0/dynamic_shape/21_validate_0076.ir"))
    bound = dynamic.with_shapes(x=(12, 8))
    inputs = bound.random_inputs()
    assert_close(gkviz.evaluate(bound, inputs)[0], gkviz.evaluate(dynamic, inputs)[0])


@pytest.mark.parametrize(
    ("function", "old", "new"),
    [
        (lambda x: x.reshape(7, 2, -1), (7, 12), (7, 20)),
        (lambda x: x.reshape(-1, 3, 4).max(1), (4, 12), (6, 12)),
        (lambda x: x.reshape(len(x), -1), (1, 4, 8), (6, 4, 8)),
        (lambda x: np.broadcast_to(x[:1], x.shape), (7, 12), (9, 20)),
        (lambda x: x + np.broadcast_to(x.sum(), x.shape), (4, 4), (9, 4)),
        (lambda x: x * np.tile(x.max(0), (len(x), 1)), (4, 4), (9, 4)),
        (lambda x: x * np.ones(x.shape, "f"), (4, 4), (9, 4)),
        (lambda x: np.repeat(x, 4, axis=0), (4, 3), (9, 3)),
        (lambda x: x[:, 1 : x.shape[1]] - x[:, :-1], (3, 8), (3, 11)),
        (lambda x: np.outer(x, x[0]), (1, 4), (5, 4)),
        (lambda x: np.concatenate([x, np.ones((len(x), 1), "f")], 1), (1, 4), (5, 4)),
        (lambda x: x[:, :8], (3, 8), (3, 11)),
        (lambda x: x[:, :100], (3, 8), (3, 200)),
        (lambda x: np.concatenate([x, -x]) * np.ones((2 * len(x), 1), "f"), (3, 8), (5, 8)),
        (lambda x: gkviz.while_loop(lambda s: s.max() < 9, lambda s: s + x * x, np.zeros(x.shape, "f")), (4,), (6,)),
    ],
)
def test_a_baked_shape_is_inferred_and_still_asked_for(function, old, new):
    resized = as_file(function, f32(*old)).with_shapes(new)
    assert_refuses(resized)
    assert_computes(resized.with_shapes(values="keep"), function)


def test_a_reshape_into_one_head_is_not_taken_for_a_new_axis():
    resized = as_file(lambda x: x.reshape(4, -1, 64).sum(2), f32(4, 64)).with_shapes((4, 128))
    assert_refuses(resized, "Reshape_1")


@pytest.mark.parametrize(
    ("function", "new", "values"),
    [
        (lambda x: x * np.arange(x.shape[1], dtype="f"), (7, 20), {"Mul_1": np.arange(20)}),
        (lambda x: x * np.arange(x.shape[1], dtype="f")[::-1], (7, 5), {"Mul_1": np.arange(5)[::-1]}),
        (lambda x: np.take(x, [0, x.shape[1] - 1], axis=1), (7, 5), {"Gather_1": [0, 4]}),
        (lambda x: x[[0, 1], [x.shape[1] - 1, 0]], (7, 8), {"Reshape_2:0": [7, 0]}),
        (lambda x: x[:, x.shape[1] - 1], (7, 5), {SLICE: {"begin": (0, 4)}}),
        (lambda x: x.reshape(7, 2, -1), (7, 24), {"Reshape_1": (7, 2, 12)}),
        (lambda x: x.reshape(7, x.shape[1] // 4, -1), (7, 10), {"Reshape_1": (7, 2, 5)}),
    ],
)
def test_a_placeholder_can_be_checked_but_not_kept(function, new, values):
    program = as_file(function, f32(7, 12))
    kept = program.with_shapes(new, values="keep")
    assert gkviz.check(gkviz.compile(kept, verify=True))
    assert_refuses(kept, "A placeholder cannot be kept")
    assert_refuses(kept.with_shapes(values="keep"), "A placeholder cannot be kept")
    assert_computes(kept.with_shapes(values=values).with_shapes(values="keep"), function)


def test_the_listed_values_can_be_given_back():
    resized = as_file(lambda x: x.reshape(-1, 3, 8) * 2, f32(6, 8)).with_shapes((12, 8))
    accepted = resized.with_shapes(values={number.name: number.value for number in resized.unconfirmed})
    assert_computes(accepted, lambda x: x.reshape(4, 3, 8) * 2)


def test_inputs_follow_the_graph_and_not_a_size_that_is_equal_by_chance():
    dump = gkviz.load(corpus("ir/2.10.0/mlp_grad/21_validate_0076.ir"))
    changed = {name: t.shape for name, t in dump.with_shapes(a=(12, 8)).inputs.items() if t != dump.inputs[name]}
    assert changed == {"a": (12, 8), "b": (12, 4)}


def test_a_larger_batch_of_attention_repeats_the_smaller():
    dump = gkviz.load(corpus("ir/2.10.0/attention/21_validate_0076.ir"))  # of 2 sequences, and 2 heads
    inputs = dump.random_inputs()
    (expected,) = gkviz.evaluate(dump, inputs)
    tripled = gkviz.compile(dump.with_shapes(x=(18, 8), values="keep"))
    assert_close(tripled.run(inputs | {"x": np.tile(inputs["x"], (3, 1))})[0], np.tile(expected, (3, 1)))


def test_the_padding_of_a_same_convolution_is_worked_out_again(tmp_path):
    def convolution(size):
        image = f"<Tensor[Float32], (1, 1, {size}, {size})>"
        weight, result = "<Tensor[Float32], (1, 1, 3, 3)>", f"<Tensor[Float32], (1, 1, {(size + 1) // 2}, 4)>"
        (tmp_path / "conv.ir").write_text(
            f"# IR entry: @main\n%para1_x: {image}\n%para2_w: {weight}\nsubgraph attr:\nsubgraph @main() {{\n"
            '  %0(y) = Conv2D(%para1_x, %para2_w) primitive_attrs: {kernel_size: 3, stride: 2, pad_mode: "same"}\n'
            f"      : ({image}, {weight}) -> ({result})\n  Return(%0)\n}}\n"
        )
        return gkviz.load(tmp_path / "conv.ir")

    resized, written = convolution(8).with_shapes(x=(1, 1, 7, 7), values="keep"), convolution(7)
    inputs = written.random_inputs()
    assert_close(gkviz.evaluate(resized, inputs)[0], gkviz.evaluate(written, inputs)[0])


def test_other_inputs_stay_if_they_cannot_follow_and_follow_to_a_size_of_1():
    product = gkviz.trace(lambda x, w: x @ w, f32(64, 64), f32(64, 32))
    assert [t.shape for t in product.with_shapes((128, 64)).inputs.values()] == [(128, 64), (64, 32)]
    total = gkviz.trace(lambda x, y: x + y, f32(8, 16), f32(8, 16))
    assert total.with_shapes(x=(1, 16)).inputs["y"].shape == (1, 16)


def test_what_depends_on_no_changed_axis_is_kept():
    def function(x):
        return (x[:, 2:] - (x.sum(1) * (1 / 12))[:, None]).T * 0.7

    assert_computes(as_file(function, f32(24, 12)).with_shapes((5, 12), values="keep"), function)


def test_sizes_flow_through_calls_loops_and_branches():
    def function(x):
        x = gkviz.while_loop(lambda v: abs(v).max() > 0.3, gkviz.function(lambda v: v * 0.75), x)
        return gkviz.cond(x.max() > 0, lambda v: v + x, np.negative, x)

    assert_computes(as_file(function, f32(7, 12)).with_shapes((5, 9), values="keep"), function)


def test_a_composite_kernel_and_a_dump():
    kernel = gkviz.load(corpus("split/generated/layernorm_fwd_64x128.json"))
    assert_refuses(kernel.with_shapes((4096, 1024)), "output_0_1 = 0.0078125; output_0_5 = 0.0078125")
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
        ({"x": (2, 4), "values": "kept"}, 'or "keep"'),
        ({"x": (2, 4), "values": {"MatMul_1": 1}}, "holds no constant"),
        ({"x": (2, 4), "values": {"MatMul_1": {"scale": 1}}}, "has no setting or constant operand 'scale'"),
    ],
)
def test_bad_shapes(arguments, message):
    with pytest.raises(gkviz.InputError, match=message):
        as_file(lambda x, w: x @ w, f32(3, 4), f32(4, 5)).with_shapes(**arguments)


@pytest.mark.parametrize("value", [0.5, 2**40, "7", None, [1, 2, 3], [[1], [2, 3]]])
def test_a_value_must_fit_its_constant(value):
    program = as_file(lambda x: x * 3, gkviz.TensorType((4,), "int32"))
    with pytest.raises(gkviz.InputError, match=r"the value for Mul_1 should be a int32\[\]"):
        program.with_shapes((5,), values={"Mul_1": value})


def test_a_table_of_the_wrong_length_does_not_resize_the_input():
    program = as_file(lambda x: x + np.arange(4, dtype="f"), f32(4)).with_shapes((6,))
    with pytest.raises(gkviz.InputError, match="do not broadcast"):
        program.with_shapes(values={"Add_1": np.arange(5)})


def test_sizes_that_no_program_has_are_refused():
    with pytest.raises(gkviz.InputError, match=r"axis 0 of x and axis 1 of x must have one size\..*`values`"):
        as_file(lambda x: x + x.T, f32(4, 4)).with_shapes((6, 4))


# The unconfirmed state


@pytest.fixture
def resized():
    return as_file(scaled, f32(64)).with_shapes((100,))


def saved(program, folder):
    gkviz.save(program, folder / "saved.ir")
    return gkviz.load(folder / "saved.ir")


def kernel_of(program):
    compilation = gkviz.compile(program)
    return compilation.extract(compilation.kernels.name[0])


@pytest.mark.parametrize(
    "carry",
    [
        lambda program, folder: copy.copy(program),
        lambda program, folder: copy.deepcopy(program),
        lambda program, folder: pickled(program),
        lambda program, folder: gkviz.Program(program.module, "rebuilt"),
        lambda program, folder: program.with_shapes((100,)),
        lambda program, folder: program.with_shapes((30,)).with_shapes((100,), values={}),
        lambda program, folder: gkviz.compile(program).extract(["Mul_1"]),
        lambda program, folder: kernel_of(program),
        lambda program, folder: saved(kernel_of(program), folder),
        saved,
    ],
)
def test_a_constant_stays_unconfirmed_until_it_is_answered(resized, carry, tmp_path):
    carried = carry(resized, tmp_path)
    assert_refuses(carried, "Mul_1 = 65.0")
    assert_computes(carried.with_shapes(values={"Mul_1": 101}), scaled)
    assert_computes(saved(carried.with_shapes(values="keep"), tmp_path), lambda x: x * 65)


def test_a_confirmed_constant_is_asked_for_again_at_the_next_size(resized):
    assert_refuses(resized.with_shapes(values={"Mul_1": 101}).with_shapes((128,)), "Mul_1 = 101.0")


def test_an_answer_for_one_constant_leaves_the_others():
    program = as_file(lambda x: x * len(x) + len(x), f32(4)).with_shapes((6,), values={"Mul_1": 6})
    assert [(one.name, one.value, one.status) for one in program.unconfirmed] == [("Add_1", 4, "unchanged")]


def test_the_dump_of_a_pass_asks_for_each_copy_of_a_constant(tmp_path):
    program = as_file(lambda x: decorated(decorated(x)), f32(4)).with_shapes((6,))
    gkviz.compile(program, dump=tmp_path)
    dump = gkviz.load(max(tmp_path.rglob("*split*.ir")))
    first, second = (number.name for number in dump.unconfirmed if number.value == 5)
    assert_refuses(dump.with_shapes(values={first: 7}), f"{second} = 5.0")
    answered = dump.with_shapes(values={first: 7, second: 7}).with_shapes(values="keep")
    assert_computes(answered, lambda x: x * 49)


def test_a_placeholder_that_was_folded_cannot_be_kept():
    program = as_file(lambda x: x * np.exp(np.arange(len(x), dtype="f", like=x)), f32(4)).with_shapes((6,))
    assert_refuses(gkviz.compile(program).extract(["Mul_1"]).with_shapes(values="keep"), "placeholder")


def test_a_damaged_record_is_no_confirmation(resized, tmp_path):
    gkviz.save(resized, path := tmp_path / "saved.ir")
    path.write_text(path.read_text().replace("unchanged", "fine"))
    with pytest.raises(gkviz.InputError, match="flag is damaged"):
        gkviz.evaluate(gkviz.load(path), resized.random_inputs())


@pytest.mark.parametrize(
    "use",
    [
        lambda c, inputs: c.run(inputs),
        lambda c, inputs: c.run_async(inputs).result(),
        lambda c, inputs: c.session().run(inputs),
        lambda c, inputs: c.with_planner("unfused").run(inputs),
        lambda c, inputs: c.move("Mul_1").run(inputs),
        lambda c, inputs: copy.deepcopy(c).run(inputs),
    ],
)
def test_a_compilation_gives_no_results(use):
    program = as_file(lambda x: np.exp(scaled(x)), f32(64)).with_shapes((100,))
    with pytest.raises(gkviz.InputError, match=r"Mul_1 = 65\.0.*values=\"keep\""):
        use(gkviz.compile(program), program.random_inputs())


def test_checking_and_timing_need_no_values(resized):
    compilation, settings = gkviz.compile(resized), {"device": "cpu", "threads": 1, "cache": "warm"}
    inputs = resized.random_inputs()
    assert gkviz.match(resized, inputs, [inputs["x"] * 65])
    assert gkviz.check(compilation, {"x": np.full(100, 1e38, "f")}).first_non_finite == "Mul_1"
    assert (compilation.time(**settings).time_us > 0).all()
    assert gkviz.compare({"plan": compilation}, **settings).correct.all()
    assert len(gkviz.tune(compilation, budget=0.1, **settings).trials)
    assert gkviz.sweep(resized, [(8,), (9,)], ["traffic"], progress=False, **settings).correct.tolist() == [True, True]
    assert "Mul_1" in gkviz.explore(resized).compilation.plan.home


def test_the_error_for_a_large_model_is_short_and_the_list_is_whole():
    def chain(x):
        for step in range(500):
            x = x + step
        return x * np.arange(len(x), dtype="f")

    program = as_file(chain, f32(4)).with_shapes((6,))
    assert len(program.unconfirmed) == 501
    with pytest.raises(gkviz.InputError, match=r": Mul_1 = a float32\[6\] \(placeholder\);.* 493 more") as raised:
        gkviz.evaluate(program, program.random_inputs())
    assert len(str(raised.value)) < 600


# Sources


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickled])
@pytest.mark.parametrize("function", [scaled, decorated])
def test_a_copy_is_traced_again(duplicate, function):
    assert_computes(duplicate(gkviz.trace(function, f32(32))).with_shapes((64,)), lambda x: x * 65)


def test_a_lambda_survives_a_copy_but_not_a_pickle():
    program = gkviz.trace(lambda x: x / (len(x) * (len(x) - 1)), f32(32))
    assert_computes(copy.deepcopy(copy.copy(program)).with_shapes((64,)), lambda x: x / 4032)
    assert_refuses(pickled(program).with_shapes((64,)), "RealDiv_1 = 992.0")


def test_a_function_that_the_reader_lacks_is_lost_and_its_program_is_not(monkeypatch):
    data = pickle.dumps(gkviz.trace(scaled, f32(32)))
    monkeypatch.delattr(sys.modules[__name__], "scaled")
    assert_refuses(pickle.loads(data).with_shapes((64,)), "Mul_1 = 33.0")


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickled])
def test_a_copy_of_a_sample_is_traced_again(duplicate):
    sample = gkviz.sample("attention")
    shapes = {name: (2, 8, 16)[-len(type_.shape) :] for name, type_ in sample.inputs.items() if name in "qkv"}
    expected = sample.with_shapes(shapes)
    actual = duplicate(duplicate(sample).with_shapes(dict.fromkeys(shapes, sample.inputs["q"]))).with_shapes(shapes)
    inputs = expected.random_inputs()
    assert_close(gkviz.evaluate(actual, inputs)[0], gkviz.evaluate(expected, inputs)[0])
    assert duplicate(sample).options == sample.options


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickled])
def test_a_copy_of_a_model_is_read_again_without_its_file(duplicate, tmp_path):
    onnx = pytest.importorskip("onnx")
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 18]>
        counted (float[n, 500] x) => (float[n, 500] y) {
            count = Size(x)
            factor = Cast<to = 1>(count)
            product = MatMul(x, w)
            y = Mul(product, factor)
        }""")
    weight = np.eye(500, dtype="f")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    onnx.save(model, tmp_path / "model.onnx")
    program = gkviz.load(tmp_path / "model.onnx", sizes={"n": 2})
    (tmp_path / "model.onnx").unlink()
    assert_computes(duplicate(program).with_shapes(x=(3, 500)), lambda x, w: x * 1500)
    assert len(pickle.dumps(program)) < 1.1 * weight.nbytes


def test_a_program_with_a_source_takes_only_values_that_agree_with_it():
    program = gkviz.trace(scaled, f32(32))
    for values in ("keep", {"Mul_1": 65}):
        assert_computes(program.with_shapes((64,), values=values), scaled)
    with pytest.raises(gkviz.InputError, match="needs no values"):
        program.with_shapes((64,), values={"Mul_1": 33})


# The corpus


def with_larger_batch(program):
    """None if no input has an axis."""
    for name, type_ in program.inputs.items():
        if type_.shape:
            return program.with_shapes({name: (3 * abs(type_.shape[0]), *type_.shape[1:])})
    return None


def test_a_dump_with_branches_is_timed_at_another_batch_size():
    dump = gkviz.load(corpus("ir/2.10.0/if_else/21_validate_0076.ir")).with_shapes(x=(12, 8))
    table = gkviz.compare({"plan": gkviz.compile(dump)}, device="cpu", threads=1, cache="warm")
    assert (table.correct[0], table.time_us[0] > 0) == (True, True)
    assert_refuses(dump, "Mul_3 = 2.0")


@pytest.mark.corpus
@pytest.mark.parametrize("case", corpus_files("ir/*/*/"))
def test_every_dump_is_checked_at_another_batch_size(case):
    manifest = json.loads(corpus("ir/MANIFEST.json").read_text())
    names = [name for name in manifest if f"ir/{name}".startswith(f"{case}/") and "actor_set" not in name]
    for name in names:
        program = with_larger_batch(gkviz.load(corpus(f"ir/{name}")))
        if program and manifest[name].get("numeric") == "ok":
            verify(program.module)
            assert_right_but_for_noise(gkviz.check(gkviz.compile(program), device="cpu"), name)


def test_a_closure_that_has_changed_is_not_used():
    programs = [gkviz.trace(lambda x: x * k, f32(4)) for k in (1.5, 2.0, 3.0)]  # noqa: B023
    resized = programs[0].with_shapes((2,))
    assert_refuses(resized, "Mul_1 = 1.5")
    assert_refuses(resized.with_shapes((3,)), "a closure or a global has changed")
    assert_computes(resized.with_shapes(values="keep"), lambda x: x * 1.5)
    assert_computes(programs[2].with_shapes((2,)), lambda x: x * 3)


@pytest.mark.parametrize("later", [np.cos, None])
def test_a_function_that_now_has_other_ops_or_fails_keeps_its_graph(later):
    activation = np.sin
    program = gkviz.trace(lambda x: activation(x), f32(4))
    activation = later
    assert_computes(copy.deepcopy(program).with_shapes((2,)), np.sin)


def test_a_table_that_was_changed_in_place_is_not_used():
    table = np.ones(6, "float32")
    program = gkviz.trace(lambda x: x + table, f32(4, 6))
    table[3] = 7
    assert_computes(program.with_shapes((2, 6)).with_shapes(values="keep"), lambda x: x + 1)


@pytest.mark.parametrize("mix", [lambda y: y, lambda y: y[:, : y.shape[0]] + y[:, : y.shape[0]].T, lambda y: sum(y)])
def test_a_function_that_draws_random_weights_is_traced_again(mix):
    random = np.random.default_rng(0)
    program = gkviz.trace(lambda x: mix(x @ random.random((x.shape[1], 8), "float32")), f32(4, 6))
    resized = program.with_shapes((2, 5))
    (result,) = gkviz.evaluate(resized, resized.random_inputs())
    assert result.shape == mix(np.zeros((2, 8))).shape


def test_a_sample_is_built_once_for_a_new_size():
    program, builds = gkviz.sample("softmax"), []
    remake = program.remake
    program.remake = lambda types: builds.append(types) or remake(types)
    program.with_shapes((2, 8))
    assert len(builds) == 1


def sum_of_rows(x):
    return gkviz.while_loop(lambda i, total: i < len(x), lambda i, total: (i + 1, total + x[i]), 0, x[0] * 0)[1]


def sum_of_later_rows(x):
    return gkviz.while_loop(lambda i, total: i < len(x) - 1, lambda i, total: (i + 1, total + x[i + 1]), 0, x[0])[1]


@pytest.mark.parametrize(("function", "bound"), [(sum_of_rows, 2), (sum_of_later_rows, 1)])
def test_a_loop_over_an_axis_that_has_shrunk_is_checked_and_timed(function, bound, tmp_path):
    gkviz.save(gkviz.trace(function, f32(4, 6)), tmp_path / "loop.ir")
    resized = gkviz.load(tmp_path / "loop.ir").with_shapes((2, 6))
    assert gkviz.check(gkviz.compile(resized))
    assert gkviz.compare({"plan": gkviz.compile(resized)}).time_us[0] > 0
    assert_refuses(resized.with_shapes(values="keep"), f"Less_1 = {bound} (placeholder)")
    assert_computes(resized.with_shapes(values={"Less_1": bound}).with_shapes(values="keep"), function)


@pytest.mark.parametrize(
    "use",
    [
        gkviz.check,
        gkviz.tune,
        lambda compilation: gkviz.compare({"plan": compilation}),
        lambda compilation: gkviz.compare({"plan": compilation}, check=False),
    ],
)
def test_an_index_that_stays_out_of_range_names_the_unconfirmed_constants(use):
    def backwards(x):
        return gkviz.while_loop(lambda i, y: i >= 0, lambda i, y: (i - 1, y + x[i]), len(x) - 1, x[0])[1]

    compilation = gkviz.compile(as_file(backwards, f32(4, 6)).with_shapes((2, 6)))
    with pytest.raises(gkviz.InputError, match=r"index 3 is out of range.*unconfirmed constants.* = 3.*values="):
        use(compilation)
