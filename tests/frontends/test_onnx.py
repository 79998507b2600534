"""Reading ONNX models: weights, sizes, functions, control flow, and what PyTorch and Hugging Face export."""

import subprocess
import sys

import huggingface_hub
import numpy as np
import onnx
import pytest
from onnx import AttributeProto, helper, numpy_helper

import gkviz
from gkviz import InputError, TensorType
from tests.onnx_support import assert_matches_onnx_runtime, graph, model, node, ops, opsets, read, value
from tests.support import ROOT, assert_close, f32, need

MODELS = ROOT / "tests/onnx_models"
W = np.arange(12, dtype="float32").reshape(4, 3)


def dense(**more):
    nodes = [node("MatMul", "x w", "p"), node("Mul", "p half", "y")]
    weights = {"w": W, "half": np.float32(0.5), "unused": W}
    return model(nodes, [value("x", ("batch", 4))], ["y"], weights, **more)


def test_weights_are_inputs_with_defaults_and_scalars_are_constants():
    program, x = read(dense(), {"batch": 2}), np.ones((2, 4), "float32")
    assert dict(program.inputs) == {"x": f32(2, 4), "w": f32(4, 3)}
    assert_close(gkviz.evaluate(program, {"x": x})[0], x @ W / 2)
    assert_close(gkviz.compile(program).run({"x": x, "w": -W}, "cpu")[0], x @ W / -2)


def test_a_scalar_that_the_model_lists_as_an_input_stays_one():
    source = dense()
    source.graph.input.append(value("half", ()))
    assert read(source, {"batch": 2}).defaults.keys() == {"w", "half"}


def test_a_weight_that_a_setting_is_computed_from_is_a_constant_everywhere():
    nodes = [node("Abs", "s", "scales"), node("Resize", "x _ scales", "big"), node("Mul", "big s", "y")]
    source = model(nodes, [value("x", (2, 1))], ["y"], {"s": np.array([-1.0, 2.0], "float32")})
    program = read(source)
    assert list(program.inputs) == ["x"]
    assert_matches_onnx_runtime(source, program)


def test_shape_arithmetic_folds_away():
    nodes = [
        node("Shape", "x", "shape"),
        node("Gather", "shape one", "rows"),
        node("Mul", "rows rows", "area"),
        node("Concat", "rest area", "flat", axis=0),
        node("Reshape", "x flat", "row"),
        node("Cast", "rows", "count", to=onnx.TensorProto.FLOAT),
        node("Div", "row count", "y"),
    ]
    source = model(nodes, [value("x", (2, "n", "n"))], ["y"], {"one": [1], "rest": [-1]})
    program = read(source, {"n": 3})
    assert list(program.module.steps) == ["Reshape_1", "RealDiv_1"]
    assert_matches_onnx_runtime(source, program)


def two_inputs():
    return model([node("Add", "a b", "y")], [value("a", ("batch", None, 4)), value("b", ("batch", 1, 1))], ["y"])


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        (None, r"model.onnx: give a size for batch and a\[1\], as in .*sizes=\{'batch': 1, 'a\[1\]': 1\}"),
        ({"batch": 8}, r"give a size for a\[1\], as in .*'batch': 8"),
        ({"bach": 8}, r"no symbolic dimension 'bach'; the model has batch, a\[1\]"),
        ({"batch": -1}, "the size of batch is a whole number"),
        ({"batch": 2.0}, "the size of batch is a whole number"),
        ([2, 3], "sizes is a dict"),
    ],
)
def test_bad_sizes_are_explained(sizes, message):
    with pytest.raises(InputError, match=message):
        read(two_inputs(), sizes)


def test_sizes_that_the_model_cannot_take_name_the_node():
    source = model([node("Add", "a b", "y", name="sum")], [value("a", ("n",)), value("b", (4,))], ["y"])
    with pytest.raises(InputError, match=r"model.onnx: node sum, Add: float32\[3\] and float32\[4\] do not broadcast"):
        read(source, {"n": 3})


def test_a_model_is_made_again_at_other_sizes_without_its_file():
    program = read(dense(), {"batch": 2})
    larger = program.remake({**program.inputs, "x": f32(5, 4)})
    assert larger.output == f32(5, 3)
    assert larger.defaults["w"] is program.defaults["w"]
    assert_matches_onnx_runtime(dense(), larger)
    for change in ({"x": f32(2, 5)}, {"x": f32(2)}, {"w": f32(4, 7)}, {"x": TensorType((2, 4), "float64")}):
        with pytest.raises(InputError, match="the model fixes"):
            program.remake({**program.inputs, **change})
    with pytest.raises(InputError, match="batch cannot be both 3 and 2; a and b share it"):
        read(two_inputs(), {"batch": 2, "a[1]": 1}).remake({"a": f32(3, 1, 4), "b": f32(2, 1, 1)})


def test_layers_become_the_ops_that_the_expander_expands():
    nodes = [
        node("LayerNormalization", "x g", "n"),
        node("Gelu", "n", "a", approximate="tanh"),
        node("Softmax", "a", "y"),
    ]
    program = read(model(nodes, [value("x", (2, 4)), value("g", (4,))], ["y"], opset=20))
    decisions = gkviz.compile(program).decisions
    assert ops(program) == ["LayerNorm", "TupleGetItem", "GeLU", "Softmax"]
    assert (decisions.outcome == "expanded").sum() == 3


def test_an_unknown_op_is_drawn_and_planned_around():
    nodes = [node("Exp", "x", "e"), node("Det", "e", "d"), node("Neg", "d", "n"), node("Tanh", "n", "y")]
    program = read(model(nodes, [value("x", (5, 3, 3))], ["y"]))
    compilation = gkviz.compile(program, verify=True)
    assert program.module.steps["Det_1"].type == f32(5)
    assert compilation.plan.home["Neg_1"] == compilation.plan.home["Tanh_1"]
    gkviz.explore(compilation)
    for run in (lambda inputs: gkviz.evaluate(program, inputs), compilation.run):
        with pytest.raises(InputError, match="cannot run Det_1: gkviz has no definition of the ONNX operator Det"):
            run(program.random_inputs())


def test_a_custom_op_has_its_declared_type_and_is_not_taken_for_a_standard_one():
    source = model([node("Relu", "x", "a b", domain="local"), node("Neg", "a", "y")], [value("x", ("n",))], ["y", "b"])
    source.graph.value_info.append(value("a", (2, "n")))
    program = read(source, {"n": 3})
    assert program.module.steps["Neg_1"].type == f32(2, 3)
    with pytest.raises(InputError, match=r"ONNX operator local\.Relu"):
        gkviz.evaluate(program, program.random_inputs())


@pytest.mark.parametrize(
    ("one", "opset", "message"),
    [
        (node("Softmax", "x", "y", beta=2.0), 18, "the attribute beta is not supported"),
        (node("LpNormalization", "x", "y", p=3), 18, "p=3 is not supported"),
        (node("LSTM", "x x x", "y", clip=1.0), 18, "the attribute clip is not supported"),
        (node("Reshape", "x s", "y"), 18, "its input shape must be known before the model runs"),
        (node("Softmax", "x", "y"), 9, "Softmax of opset 9, which onnx.version_converter can bring to 11"),
        (node("Gelu", "x", "y"), 18, "opset 18 has no operator Gelu"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(one, opset, message):
    program = read(model([one], [value("x", (1, 2, 3)), value("s", (2,), "int64")], ["y"], opset=opset))
    with pytest.raises(InputError, match=message):
        gkviz.compile(program).run(program.random_inputs(), "cpu")


# Functions


def function(name, inputs, outputs, nodes, **more):
    return helper.make_function("local", name, inputs.split(), outputs.split(), nodes, opsets(18), **more)


def call(name, inputs, outputs, **attributes):
    return node(name, inputs, outputs, domain="local", **attributes)


def test_a_function_is_a_subgraph_that_the_inliner_decides_on():
    leaky = node("LeakyRelu", "s", "y")
    leaky.attribute.append(AttributeProto(name="alpha", ref_attr_name="slope", type=AttributeProto.FLOAT))
    block = function(
        "Block", "a b", "y s", [node("Add", "a b", "s"), leaky], attribute_protos=[helper.make_attribute("slope", 0.5)]
    )
    calls = [call("Block", "x x", "p q"), call("Block", "p q", "r t"), call("Block", "r t", "y z", slope=0.25)]
    source = model(calls, [value("x", (8,))], ["y", "z"], functions=[block])
    program = read(source)
    assert [one.name for one in program.module.functions] == ["model", "Block", "Block.1"]
    outcomes = gkviz.compile(program).decisions.query("decider == 'inliner'").outcome
    assert list(outcomes) == ["cloned", "moved", "moved"]
    assert_matches_onnx_runtime(source, program)


def test_settings_pass_into_and_out_of_nested_functions():
    functions = [
        function("Sizes", "a", "s", [node("Shape", "a", "s")]),
        function("Grow", "a scales", "y", [node("Resize", "a _ scales", "y")]),
        function("Cap", "a scales high", "y", [call("Grow", "a scales", "g"), node("Clip", "g _ high", "y")]),
    ]
    nodes = [call("Cap", "x two", "a"), call("Cap", "x three", "b"), call("Cap", "x two high", "c")]
    nodes += [call("Sizes", "b", "sizes"), node("Expand", "high sizes", "d")]
    weights = {"two": np.array([1, 2], "float32"), "three": np.array([1, 3], "float32")}
    source = model(nodes, [value("x", (2, 3)), value("high", ())], list("abcd"), weights, functions=functions)
    assert_matches_onnx_runtime(source, read(source))


def test_a_function_is_read_once_however_often_it_is_called():
    levels = [function("F0", "a", "y", [node("Neg", "a", "y")])]
    levels += [function(f"F{i + 1}", "a", "y", [call(f"F{i}", "a", "b"), call(f"F{i}", "b", "y")]) for i in range(40)]
    assert len(ops(read(model([call("F40", "x", "y")], [value("x", (2,))], ["y"], functions=levels)))) == 82


def test_a_function_that_calls_itself_is_an_error():
    source = model(
        [call("F", "x", "y")], [value("x", (2,))], ["y"], functions=[function("F", "a", "y", [call("F", "a", "y")])]
    )
    with pytest.raises(InputError, match="a function calls itself"):
        read(source)


# Control flow and sequences


def branching(condition, otherwise):
    branches = {
        "then_branch": graph([node("Mul", "e x", "t")], [], ["t"]),
        "else_branch": graph([otherwise], [], ["f"]),
    }
    nodes = [node("Exp", "x", "e"), node("Size", "x", "size"), node("Greater", "size zero", "filled")]
    nodes += [node("If", condition, "chosen", **branches), node("Neg", "chosen", "y")]
    return model(nodes, [value("x", (4,)), value("flag", (), "bool")], ["y"], {"zero": 0, "five": [5]})


@pytest.mark.parametrize("flag", [True, False])
def test_if_chooses_when_the_model_runs(flag):
    source = branching("flag", node("Sub", "e x", "f"))
    program = read(source)
    assert_matches_onnx_runtime(source, program, {**program.random_inputs(), "flag": np.array(flag)})


def test_if_on_a_shape_is_decided_while_reading():
    assert ops(read(branching("filled", node("Sub", "e x", "f")))) == ["Exp", "Mul", "Neg"]


def test_a_branch_that_does_not_fit_fails_only_if_it_is_taken():
    source = branching("flag", node("Reshape", "x five", "f"))
    source.graph.output[0].name = "chosen"
    program, x = read(source), np.ones(4, "float32")
    assert_close(gkviz.evaluate(program, {"x": x, "flag": True})[0], np.exp(x))
    with pytest.raises(InputError, match=r"\[4\] cannot be reshaped to \[5\]"):
        gkviz.evaluate(program, {"x": x, "flag": False})


def looping(inputs, outputs):
    nodes = [node("Cast", "i", "step", to=1), node("Add", "total step", "more"), node("Add", "more x", "next")]
    nodes += [node("Less", "next cap", "again"), node("Neg", "next", "seen")]
    params = [value("i", (), "int64"), value("go", (), "bool"), value("total", ())]
    results = [value("again", (), "bool"), value("next", ()), value("seen", ())][: 1 + len(outputs.split())]
    loop = node("Loop", inputs, outputs, body=graph(nodes, params, results))
    given = [value("x", ()), value("cap", ()), value("n", (), "int64"), value("flag", (), "bool")]
    return model([loop], given, outputs.split(), {"five": 5, "many": 100, "yes": True})


@pytest.mark.parametrize("inputs", ["n flag x", "_ flag x", "n _ x", "five _ x", "five yes x", "many yes x"])
@pytest.mark.parametrize(("n", "flag"), [(0, True), (3, False), (3, True), (50, True)])
def test_loops_match_onnx_runtime(inputs, n, flag):
    cap = 1e9 if inputs.endswith("_ x") else 8  # ONNX Runtime obeys a condition that the loop was not given
    given = {"x": np.array(1, "float32"), "cap": np.array(cap, "float32"), "n": np.array(n), "flag": np.array(flag)}
    source = looping(inputs, "y")
    assert_matches_onnx_runtime(source, read(source), given)


def test_scan_outputs_need_a_known_number_of_turns():
    source = looping("many _ x", "y all")
    program = read(source)
    assert_matches_onnx_runtime(source, program, {**program.random_inputs(), "cap": np.array(1e9, "float32")})
    with pytest.raises(InputError, match="must take a known number of turns"):
        gkviz.evaluate(read(looping("n _ x", "y all")), program.random_inputs())


def test_scan_matches_onnx_runtime():
    nodes = [node("Add", "total item", "next"), node("Mul", "next item", "seen")]
    body = graph(nodes, [value("total", (2,)), value("item", (2,))], [value("next", (2,)), value("seen", (2,))])
    layout = {
        "scan_input_axes": [-1],
        "scan_input_directions": [1],
        "scan_output_axes": [1],
        "scan_output_directions": [1],
    }
    scan = node("Scan", "start x", "y all", body=body, num_scan_inputs=1, **layout)
    source = model([scan], [value("start", (2,)), value("x", (2, 5))], ["y", "all"], opset=11)
    assert_matches_onnx_runtime(source, read(source))


def test_sequences_leave_no_trace():
    nodes = [
        node("SplitToSequence", "x", "rows", keepdims=0),
        node("SequenceAt", "rows back", "row"),
        node("SequenceErase", "rows", "fewer"),
        node("SequenceInsert", "fewer row zero", "moved"),
        node("ConcatFromSequence", "moved", "y", axis=-1, new_axis=1),
    ]
    source = model(nodes, [value("x", (4, 3))], ["y"], {"back": -2, "zero": 0}, opset=11)
    program = read(source)
    assert set(ops(program)) == {"StridedSlice", "Stack"}
    assert_matches_onnx_runtime(source, program)


def test_a_sequence_grows_in_an_unrolled_loop():
    steps = [node("SequenceAt", "parts i", "part"), node("Neg", "part", "n"), node("SequenceInsert", "done n", "more")]
    sequences = [
        helper.make_tensor_sequence_value_info(name, onnx.TensorProto.FLOAT, None) for name in ("done", "more")
    ]
    going = value("go", (), "bool")
    body = graph(steps, [value("i", (), "int64"), going, sequences[0]], [going, sequences[1]])
    nodes = [
        node("SplitToSequence", "x two", "parts"),
        node("SequenceLength", "parts", "count"),
        node("SequenceEmpty", "", "nothing"),
        node("Loop", "count yes nothing", "all", body=body),
        node("ConcatFromSequence", "all", "y", axis=0),
    ]
    source = model(nodes, [value("x", (5, 3))], ["y"], {"two": 2, "yes": True})
    assert_matches_onnx_runtime(source, read(source))


def test_a_sparse_weight_is_made_dense():
    source = model([node("Add", "x w", "y")], [value("x", (2, 3))], ["y"])
    values, places = (
        numpy_helper.from_array(np.array([5, 7], "float32"), "w"),
        numpy_helper.from_array(np.array([[0, 1], [1, 2]])),
    )
    source.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2, 3]))
    assert read(source).defaults["w"].tolist() == [[0, 5, 0], [0, 0, 7]]


def test_a_long_chain_needs_no_recursion():
    nodes = [node("Neg", f"x{i}", f"x{i + 1}") for i in range(2000)]
    nodes.append(node("Max", " ".join(f"x{i}" for i in range(2001)), "y"))
    assert len(ops(read(model(nodes, [value("x0", (2,))], ["y"])))) == 4000


# Whole models

EXPORTED = {"transformer": {"batch": 3, "tokens": 7}, "resnet": {"batch": 2}}


@pytest.mark.parametrize("name", EXPORTED)
def test_pytorch_exports_match_onnx_runtime(name, device):
    program = gkviz.load(MODELS / f"{name}.onnx", EXPORTED[name])
    assert_matches_onnx_runtime(MODELS / f"{name}.onnx", program, device=device)


@pytest.mark.parametrize("name", EXPORTED)
def test_pytorch_exports_open_plan_and_save(name, tmp_path):
    program = gkviz.load(MODELS / f"{name}.onnx", EXPORTED[name])
    inputs = program.random_inputs()
    (expected,) = gkviz.evaluate(program, inputs)
    gkviz.explore(program)
    assert_close(gkviz.compile(program, "mindspore", verify=True).run(inputs, "cpu")[0], expected)
    gkviz.save(program, tmp_path / "saved.ir")
    assert_close(gkviz.evaluate(gkviz.load(tmp_path / "saved.ir"), inputs)[0], expected)


def test_ops_keep_their_source_line_scope_and_onnx_operator():
    steps = gkviz.load(MODELS / "transformer.onnx", EXPORTED["transformer"]).module.steps
    source = steps["Sigmoid_1"].source
    assert (source.file, source.text) == ("./tests/onnx_models/export.py", "return functional.silu(gate) * value")
    assert steps["LayerNorm_1"].written.op == "LayerNormalization"
    assert steps["LayerNorm_1"].source.text.startswith("x = self.encoder(")
    assert steps["LayerNorm_1"].written.attrs["scope"] == "encoder.norm1/node_layer_norm"
    convolution = gkviz.load(MODELS / "resnet.onnx", EXPORTED["resnet"]).module.steps["Conv2D_2"]
    assert convolution.written.attrs["scope"] == "/3/main/main.0/main.0.0/Conv"


@pytest.mark.corpus
def test_minilm_matches_onnx_runtime_and_opens():
    try:
        path = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except OSError:
        path = None
    need(path, "Xenova/all-MiniLM-L6-v2 from Hugging Face")
    program = gkviz.load(path, {"batch_size": 2, "sequence_length": 16})
    inputs = {**program.random_inputs(), "attention_mask": (np.arange(16) < [[16], [11]]).astype("int64")}
    assert_matches_onnx_runtime(path, program, inputs)
    gkviz.explore(program)


def test_onnx_is_optional():
    script = """
import sys, gkviz
assert "onnx" not in sys.modules
sys.modules["onnx"] = None
gkviz.load("model.onnx")
"""
    errors = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True).stderr
    assert "InputError: model.onnx: reading ONNX needs the onnx package (pip install onnx)" in errors
