"""ONNX operators: the onnx package's own cases, and the forms that those lack against ONNX Runtime."""

import functools
import itertools
import re
import warnings
from collections import Counter

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

import gkviz
from gkviz.frontends.onnx.dispatch import CLAIMED
from gkviz.ir.types import FLOATS
from tests.onnx_support import assert_matches_onnx_runtime, model, node, read, run_in_onnx_runtime, value
from tests.support import ROOT, assert_close

# Everything that a case may be refused for. Each message names what is not supported.
REFUSALS = {
    "dtype": r"(dtype |to=)(float[48]_|u?int[24]\b|object)",
    "sequence": r"has the dtype (sequence|optional)",
    "attribute": r"training_mode=true|mode=tf_crop_and_resize|reduction=(max|min|mul|mean)|the output Indices",
    "opset": r"Scan of opset [89]",
    "shape": r"leaves its shape unknown",
}
# These ask for more digits than the operator's formula has in its dtype.
LAST_DIGITS = r"logsoftmax_small_log_probability_float(32|64|16.*expanded)|sce_small_loss_float(32|64)|4d_causal_fp16"
# This one counts the part of a window that overhangs the padding, and ONNX Runtime does not.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def operators(graph):
    for one in graph.node:
        yield f"{one.domain}.{one.op_type}".lstrip(".")
        for attribute in one.attribute:
            yield from operators(attribute.g)


@functools.cache
def all_cases():
    with warnings.catch_warnings(action="ignore"):
        return load_model_tests(kind="node")


def claimed_cases():
    return [case for case in all_cases() if CLAIMED.issuperset(operators(case.model.graph))]


def arrays(values):
    for one in values:
        if isinstance(one, list):
            yield from arrays(one)
        else:
            yield numpy_helper.to_array(one) if isinstance(one, onnx.TensorProto) else np.asarray(one)


def with_defaults(case):
    """The case's model with its inputs as initializers, so that those that are shapes or axes are known."""
    copy = onnx.ModelProto.FromString(case.model.SerializeToString())
    others = {}
    for declared, given in zip(copy.graph.input, case.data_sets[0][0], strict=True):
        if declared.type.HasField("tensor_type"):
            copy.graph.initializer.append(numpy_helper.from_array(*arrays([given]), declared.name))
        else:
            others[declared.name] = given
    return copy, others


def agrees(actual, expected, case):
    """By the tolerances of the onnx package's own runner."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), case.name
    if actual.dtype.name not in FLOATS:
        return np.array_equal(actual, expected)
    rtol = max(case.rtol, 2**-6) if actual.dtype.name == "bfloat16" else case.rtol
    return np.allclose(actual.astype(float), expected.astype(float), rtol, case.atol, equal_nan=True)


def refusal(message):
    reasons = [reason for reason, pattern in REFUSALS.items() if re.search(pattern, message)]
    assert reasons, message
    return reasons[0]


def outcome(case, run):
    source, others = with_defaults(case)
    program = read(source)
    try:
        results = run(program, others)
    except gkviz.InputError as error:
        return refusal(str(error))
    pairs = list(zip(results, arrays(case.data_sets[0][1]), strict=True))
    if all(agrees(*pair, case) for pair in pairs):
        return "passed"
    if case.name == DISPUTED:
        assert_close(results[0], run_in_onnx_runtime(case.model, program.defaults)[0])
        return "disputed"
    assert re.search(LAST_DIGITS, case.name), f"{case.name} gives a wrong answer"
    for actual, expected in pairs:  # the sums that cancel are of size 1
        epsilon = np.finfo(actual.dtype).eps
        np.testing.assert_allclose(actual, expected, rtol=2 * epsilon, atol=2 * epsilon, err_msg=case.name)
    return "digits"


def on_cpu(program, inputs):
    return gkviz.compile(program, verify=True).run(inputs, "cpu")


@pytest.mark.parametrize("run", [gkviz.evaluate, pytest.param(on_cpu, marks=pytest.mark.corpus)])
def test_the_node_cases_end_as_the_docs_say(run):
    outcomes = Counter(outcome(case, run) for case in claimed_cases())
    page = (ROOT / "docs/onnx.md").read_text(encoding="utf-8")
    published = [int(number.replace(",", "")) for number in re.findall(r"^\| ([\d,]+) \|", page, re.MULTILINE)]
    unclaimed = len(all_cases()) - outcomes.total()
    assert published == [*(outcomes[name] for name in ["passed", *REFUSALS, "digits", "disputed"]), unclaimed]


def test_each_operator_passes_a_case_on_the_cpu():
    # These have no case whose inputs are all tensors. test_onnx.py holds them to ONNX Runtime.
    waiting = set(CLAIMED) - {
        "ConcatFromSequence",
        *(f"Sequence{one}" for one in ["At", "Empty", "Erase", "Insert", "Length"]),
    }
    for case in sorted(claimed_cases(), key=lambda case: len(case.model.graph.node)):
        used = set(operators(case.model.graph))
        if used & waiting and outcome(case, on_cpu) == "passed":
            waiting -= used
    assert not waiting


def test_the_docs_list_the_operators():
    page = (ROOT / "docs/onnx.md").read_text(encoding="utf-8")
    table = page.partition("## Operators")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| [^|]+ \| (.*) \|$", table, re.MULTILINE)[1:]
    assert sorted(name for row in rows for name in row.split(", ")) == sorted(CLAIMED)


def test_a_case_of_any_other_operator_opens_and_fails_by_name():
    for case in all_cases():
        (name, *others) = operators(case.model.graph)
        dims = (dim for one in case.model.graph.input for dim in one.type.tensor_type.shape.dim)
        if name not in CLAIMED and not others:
            program = read(case.model, {dim.dim_param: 1 for dim in dims if dim.dim_param})
            causes = [step.attrs["cause"] for step in gkviz.compile(program).module.steps.values() if step.attrs]
            assert any(name in cause for cause in causes), case.name


def check(op, opset, *operands, outputs=1, **attributes):
    """A tuple is the shape of a random input, None is left out, and anything else is an initializer."""
    names = [f"x{i}" if operand is not None else "_" for i, operand in enumerate(operands)]
    named = list(zip(names, operands, strict=True))
    results = [f"y{i}" for i in range(outputs)]
    source = model(
        [node(op, " ".join(names), " ".join(results), **attributes)],
        [value(name, operand) for name, operand in named if isinstance(operand, tuple)],
        results,
        {name: operand for name, operand in named if not isinstance(operand, tuple | None)},
        opset,
    )
    assert_matches_onnx_runtime(source, read(source))


def floats(values):
    return np.array(values, "float32")


X, IMAGE, EMPTY = (2, 3, 4), (2, 4, 7, 6), floats([])
POSITIVE = floats(np.arange(1, 25).reshape(X) / 8)
REDUCTIONS = [name for name in sorted(CLAIMED) if name.startswith("Reduce")]

# An operator, the opsets at which this form of it began, its operands and its attributes.
OLDER_FORMS = [
    *(
        (name, [11, 12, 13], [X], given)
        for name in ("Softmax", "LogSoftmax", "Hardmax")
        for given in ({}, {"axis": -3})
    ),
    *(
        (name, [11, 12] if name == "ReduceSum" else [11, 13, 17], [POSITIVE], given)
        for name in REDUCTIONS
        for given in ({}, {"axes": [0, -1], "keepdims": 0})
    ),
    *((name, [11, 13], [X], {}) for name in ("Elu", "Selu", "Softplus", "LeakyRelu", "HardSigmoid", "Erf", "Round")),
    ("ArgMax", [11, 12], [X], {"axis": -2, "keepdims": 0}),
    ("BatchNormalization", [11, 14], [X, (3,), (3,), (3,), floats([1, 2, 3])], {"epsilon": 0.1}),
    ("Cast", [11, 13, 19], [X], {"to": onnx.TensorProto.INT32}),
    ("Clip", [11, 12], [X, None, floats(0.5)], {}),
    ("CumSum", [11], [X, -2], {"reverse": 1, "exclusive": 1}),
    ("DepthToSpace", [11, 13], [IMAGE], {"blocksize": 2, "mode": "CRD"}),
    ("DequantizeLinear", [11, 13], [np.arange(5, dtype="int8"), floats(0.5), np.int8(2)], {}),
    ("Dropout", [11], [X], {"ratio": 0.3}),
    ("Flatten", [11, 13], [X], {"axis": -1}),
    ("Gemm", [11, 13], [(3, 2), (4, 3), (4,)], {"transA": 1, "transB": 1, "alpha": 0.5, "beta": 2.0}),
    ("GroupNormalization", [21], [IMAGE, (4,), (4,)], {"num_groups": 2}),
    ("InstanceNormalization", [11], [IMAGE, (4,), (4,)], {}),
    ("LayerNormalization", [17], [X, (3, 4)], {"axis": 1}),
    ("LRN", [11], [IMAGE], {"size": 3, "alpha": 0.5}),
    ("MeanVarianceNormalization", [11, 13, 18], [IMAGE], {}),
    ("Mod", [11, 13], [np.arange(-30, 30), -7], {}),
    ("OneHot", [11], [[[0, -1], [5, 2]], 3, floats([2, 7])], {"axis": 1}),
    ("Pad", [11, 13], [X, [0, 1, -1, 1, 0, 2], floats(1.5)], {}),
    ("Pad", [11, 13], [X, [0, 2, 0, 0, 1, 3]], {"mode": "reflect"}),
    ("Pow", [12, 13], [X, 3], {}),
    ("QuantizeLinear", [11, 13], [X, floats(0.01), np.int8(3)], {}),
    ("Reshape", [11, 13], [X, [0, -1]], {}),
    (
        "Resize",
        [11],
        [IMAGE, EMPTY, floats([1, 1, 2, 1.5])],
        {"coordinate_transformation_mode": "tf_half_pixel_for_nn"},
    ),
    ("Resize", [11], [IMAGE, EMPTY, EMPTY, [2, 4, 5, 9]], {"mode": "linear"}),
    ("Shape", [11, 13], [X], {}),
    ("SpaceToDepth", [11, 13], [(1, 2, 4, 6)], {"blocksize": 2}),
    ("Split", [11], [X], {"axis": -1, "split": [1, 3], "outputs": 2}),
    ("Split", [11, 13], [X], {"axis": 1, "outputs": 3}),
    ("Squeeze", [11], [(1, 3, 1)], {"axes": [-1]}),
    ("Squeeze", [11, 13], [(1, 3, 1)], {}),
    ("TopK", [11], [X, [2]], {"largest": 0, "outputs": 2}),
    ("Unsqueeze", [11], [X], {"axes": [-1, 1]}),
]


@pytest.mark.parametrize(("op", "opsets", "operands", "attributes"), OLDER_FORMS, ids=[form[0] for form in OLDER_FORMS])
def test_older_forms_match_onnx_runtime(op, opsets, operands, attributes):
    for opset in opsets:
        check(op, opset, *operands, **attributes)


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose", "MaxPool", "AveragePool", "LpPool"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_random_windows_match_onnx_runtime(op, rank):
    generator = np.random.default_rng(rank)

    def draw(low, high, count=rank):
        return generator.integers(low, high + 1, count).tolist()

    for opset, padding in itertools.product([11, 19], ["pads", "SAME_UPPER", "SAME_LOWER"]):
        kernel, given = draw(2, 3), {"strides": draw(1, 2)}
        given |= {"pads": draw(0, 1, 2 * rank)} if padding == "pads" else {"auto_pad": padding}
        if padding == "pads" and opset == 19:
            given["dilations"] = draw(1, 2)
        if "Conv" in op:
            weights = [(6, 2, *kernel) if op == "Conv" else (4, 3, *kernel), (6,)]
            given["group"] = 2
        else:
            weights, given["kernel_shape"] = [], kernel
            if padding == "pads" and (op, opset) != ("LpPool", 11):
                given["ceil_mode"] = 1
            if op == "AveragePool":
                given["count_include_pad"] = draw(0, 1, count=1)[0]
        check(op, opset, (2, 4, *draw(5, 8)), *weights, **given)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("places", ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"])
def test_resizing_matches_onnx_runtime(mode, places):
    for target in ([floats([1, 1, 0.7, 2.5])], [None, [1, 2, 13, 4]], [floats([1, 1, 1.05, 1.1])]):
        check("Resize", 13, (1, 2, 10, 6), None, *target, mode=mode, coordinate_transformation_mode=places)


def test_slices_at_and_past_the_ends_match_onnx_runtime():
    ends = [-(2**63), -6, -1, 0, 2, 5]
    spans = [*itertools.product([*ends, 2**63 - 1], ends, [-2, -1, 1, 3]), (1, 2**63 - 1, 1)]
    weights = {f"n{number}": [number] for span in spans for number in span}
    nodes = [node("Slice", f"x n{a} n{b} n0 n{step}", f"y{i}") for i, (a, b, step) in enumerate(spans)]
    source = model(nodes, [value("x", (5,))], [one.output[0] for one in nodes], weights, 11)
    assert_matches_onnx_runtime(source, read(source))


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("ij,jk,kl", [(2, 3), (3, 4), (4, 5)]),
        ("...ij,...j->...i", [(2, 1, 3, 4), (1, 5, 4)]),
        ("iij,kj->ki", [(3, 3, 2), (4, 2)]),
        ("Ba,aA->AB", [(2, 3), (3, 4)]),
    ],
)
def test_einsum_matches_onnx_runtime(equation, shapes):
    check("Einsum", 12, *shapes, equation=equation)


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize(("direction", "ways"), [("reverse", 1), ("bidirectional", 2)])
def test_recurrent_layers_match_onnx_runtime(op, gates, direction, ways):
    state = (ways, 2, 3)
    operands = [(4, 2, 5), (ways, 3 * gates, 5), (ways, 3 * gates, 3), (ways, 6 * gates), None, state]
    more = {"RNN": {"activations": ["Relu"] * ways}, "GRU": {"linear_before_reset": ways - 1}, "LSTM": {}}[op]
    outputs = 2
    if op == "LSTM":  # it also has a cell state, and peepholes
        operands += [state, (ways, 9)]
        outputs = 3
    check(op, 11, *operands, outputs=outputs, hidden_size=3, direction=direction, **more)


def test_the_norm_of_integers_is_not_rounded_to_float32():
    x = np.array([2**24 + 1, 0], "int64")
    program = read(model([node("ReduceL2", "x", "y")], [value("x", [2], "int64")], [value("y", [1], "int64")]))
    assert gkviz.evaluate(program, {"x": x})[0] == 2**24 + 1
