"""What sets each dialect of dump apart, and each variation of composite JSON, on files small enough to read."""

import json

import numpy as np
import pytest

import gkviz
from gkviz.frontends.dump import scope_of
from gkviz.frontends.files import read
from tests.support import corpus

X = np.array([[1, -2, 3], [4, 5, -6]], "float32")
OLD, NEW = "<Tensor[Float32]x[const vector][2, 3]>", "<Tensor[Float32], (2, 3)>"


def results(text, **inputs):
    """The outputs, which must be the same op by op and compiled."""
    program = read(text, "graph")
    expected = gkviz.evaluate(program, inputs)
    for actual, wanted in zip(gkviz.compile(program, verify=True).run(inputs, "cpu"), expected, strict=True):
        np.testing.assert_array_equal(actual, wanted, strict=True)
    return expected


def first_dialect(*blocks):
    """A 1.0 dump. A block is a header and its nodes, of which the last is returned; every value is a 2×3 tensor."""
    lines = ["#IR entry      : @main.1", "#attrs         :", f"%para1 = x : {OLD}"]
    for header, *nodes in blocks:
        lines += ["subgraph attr:", f"subgraph @{header} {{"]
        for number, node in enumerate(nodes):
            lines += [f"  %{number}(n) = {node}", f"      : ({', '.join([OLD] * node.count('%'))}) -> ({OLD})"]
        lines += [f"  return(%{len(nodes) - 1})", f"      : ({OLD})", "}"]
    return "\n".join(lines)


FIRST = first_dialect(
    ["main.1()", "call @outer.2(%para1)"],
    ["outer.2(%para_y)", "Neg(%para_y)", "call @inner.3(%0)"],
    ["inner.3(%para_y)", "call @4_✓inner.4()"],
    ["4_✓inner.4()", "TensorAdd(%para_y, %para_y) {instance name: add} {input_names: [x, y]}"],
)


def test_a_branch_of_1_0_sees_the_parameter_of_its_own_function():
    np.testing.assert_array_equal(results(FIRST, x=X)[0], -2 * X)
    with pytest.raises(gkviz.InputError, match=r"2 parameters of inner\.3 and outer\.2 are named y"):
        results(FIRST.replace("4_✓inner", "nested"), x=X)


def test_1_0_leaves_open_whether_a_second_use_of_node_0_is_captured():
    branch = ["✓f.3()", "Abs(%para_y)", "Mul(%0, %0)"]
    text = first_dialect(["main.1()", "call @f.2(%para1)"], ["f.2(%para_y)", "call @✓f.3()"], branch)
    np.testing.assert_array_equal(results(text, x=X)[0], X * X)
    text = first_dialect(["main.1()", "call @f.2(%para1)"], ["f.2(%para_y)", "Neg(%para_y)", "call @✓f.3()"], branch)
    assert "Neg_1" in read(text, "graph").module.steps
    with pytest.raises(gkviz.InputError, match=r"whether %0 in ✓f\.3 is its own or a node of f\.2"):
        results(text, x=X)


LITE = f"""#IR entry      : @main
#attrs         :
#Total params  : 1

%para1_x : {NEW}

#Total subgraph : 3

subgraph attr:
subgraph @main() {{
  %0(shift) = Abs(%para1_x)
      : ({NEW}) -> ({NEW})
      : (OutputFormats:DefaultFormat)
      : (Default/block-1/Abs-op3)
  %1(result) = call @apply(@inner, %para1_x)
      : (<Func>, {NEW}) -> ({NEW})
  Return(%1)
      : ({NEW})
}}

subgraph attr:
core :
subgraph @apply(%para2_f, %para3_y) {{
  %0(applied) = f(%para3_y)
      : ({NEW}) -> ({NEW})
  Return(%0)
}}

subgraph attr:
subgraph @inner(%para4_z) {{
  %0(sum) = Add(%para4_z, $(main:shift)) primitive_attrs: {{input_names: [x, y]}}
      : ({NEW}, {NEW}) -> ({NEW})
  %1(product) = Mul(%0, %para1_x)
      : ({NEW}, {NEW}) -> ({NEW})
  Return(%1)
}}
"""


@pytest.mark.parametrize(
    "text", [LITE, LITE.replace("#IR", "# IR").replace("= f(", "= f[@Partial(@inner)](")], ids=["Lite", "2.0"]
)
def test_a_parameter_is_called_by_its_bare_name(text):
    np.testing.assert_array_equal(results(text, x=X)[0], (X + abs(X)) * X)


def test_lite_gives_the_scope_on_a_type_line():
    assert scope_of(read(LITE, "graph").module.steps["Abs_1"]) == "Default/block-1/Abs-op3"


def test_a_type_of_2_0_can_quote_a_tensor_over_several_lines():
    tensor = "Tensor(shape=[2, 3], dtype=Float32, value=\n[[ 1 1 1]\n [ 2 2 2]])"
    pair = f"<List[Tensor[Float32]*2], ListShape[(2, 3), (2, 3)], sequence_nodes={{[1]: Node<Tensor> {tensor}}}>"
    text = f"""# IR entry: @g
%para1_x : {NEW}
subgraph @g() {{
  %0(n) = make_list(%para1_x, {tensor})
      : ({NEW}, {NEW}) -> ({pair})
  %1(n) = Stack(%0) primitive_attrs: {{axis: 0}}
      : ({pair}) -> (<Tensor[Float32], (2, 2, 3)>)
      # inlined:In file net.py:7/    return ops.stack([x, ones])/
  Return(%1)
}}"""
    np.testing.assert_array_equal(results(text, x=X)[0], [X, [[1, 1, 1], [2, 2, 2]]])
    assert read(text, "graph").module.steps["Stack_1"].source == ("net.py", 7, "return ops.stack([x, ones])")


def tensor(name, shape, dtype="float32", /, **more):
    return {"tensor_name": name, "shape": shape, "data_type": dtype, **more}


INPUT = tensor("x", [2, 3], format="DefaultFormat", name="input_0")


def kernel(name, operands, shape, attr=None, inputs=((INPUT,),), **more):
    op = {"name": name, "input_desc": operands, "output_desc": [tensor("out", shape)], "attr": attr}
    return json.dumps({"input_desc": inputs, "op_desc": [op], "output_desc": op["output_desc"], **more})


def summed(shape, axis):
    return kernel("ReduceSum", [[INPUT]], shape, [{"name": "axis", "value": axis, "data_type": "listInt"}])


VARIATIONS = {
    "no inputs": (kernel("BroadcastTo", [[tensor("c", [1], value=2.5)]], [2], inputs=None), [2.5, 2.5]),
    "attr is empty": (kernel("Neg", [[INPUT]], [2, 3], {}), -X),
    "attr is one object": (kernel("ReduceSum", [[INPUT]], [3], {"name": "axis", "value": [0]}), X.sum(0)),
    "operands share a list": (kernel("AddN", [[INPUT, INPUT, INPUT]], [2, 3]), 3 * X),
    "concat": (kernel("Concat", [[INPUT, INPUT]], [2, 6], [{"name": "axis", "value": 1}]), np.hstack([X, X])),
    "axis is a number": (summed([3], 0), X.sum(0)),
    "axis is negative": (summed([2], [-1]), X.sum(1)),
    "axis is empty": (summed([1], []), [X.sum()]),
    "axis is an operand": (kernel("ReduceSum", [[INPUT], [tensor("c", [2], "int64", value=[0, 1])]], [1]), [X.sum()]),
    "perm is an operand": (kernel("Transpose", [[INPUT], [tensor("c", [2], "int64", value=[1, 0])]], [3, 2]), X.T),
    "junk in an empty constant": (
        kernel("ReduceSum", [[INPUT], [tensor("c", [0], "int64", value=[7, 1e300])]], []),
        [X.sum()],
    ),
    "scalar has no axes": (kernel("Mul", [[INPUT], [tensor("c", [], value=2)]], [2, 3]), 2 * X),
    "reshape has no shape": (kernel("Reshape", [[INPUT]], [6]), X.ravel()),
    "reshape has a stale shape": (
        kernel("Reshape", [[INPUT]], [3, 2], [{"name": "shape", "value": [-1]}]),
        X.reshape(3, 2),
    ),
    "operand has another shape": (kernel("Neg", [[tensor("x", [3, 2])]], [3, 2]), -X.reshape(3, 2)),
    "old name": (kernel("TensorAdd", [[INPUT], [INPUT]], [2, 3]), 2 * X),
    "left by later passes": (
        kernel(
            "Abs", [[INPUT]], [2, 3], buffer_stitch={"stitch_op": [["out"]]}, parallel_fusion={"sub_graph": [["out"]]}
        ),
        abs(X),
    ),
}


@pytest.mark.parametrize("case", VARIATIONS)
def test_each_variation_of_composite_json_is_read(case):
    text, expected = VARIATIONS[case]
    (result,) = results(text, **({} if case == "no inputs" else {"x": X}))
    np.testing.assert_array_equal(result, np.array(expected, "float32"), strict=True)


def test_source_code_in_a_file_is_only_text(tmp_path):
    marker = tmp_path / "ran"
    source = [{"name": "func_source_str", "value": f"open({str(marker)!r}, 'w')"}]
    compilation = gkviz.compile(read(kernel("Custom", [[INPUT]], [2, 3], source), "graph"))
    with pytest.raises(gkviz.InputError, match="no definition of the operator Custom"):
        compilation.run({"x": X}, "cpu")
    assert not marker.exists()


def test_a_dump_without_types_is_fused_and_resized_like_its_typed_twin():
    folder = corpus("ir/2.10.0/if_else")
    bare, typed = (gkviz.load(folder / name) for name in ("format0/21_validate_0076.ir", "21_validate_0076.ir"))
    compiled = gkviz.compile(bare, verify=True)
    assert compiled.cost == gkviz.compile(typed).cost
    assert gkviz.check(compiled)
    assert bare.with_shapes(x=(5, 8), values={"Mul_3": 2}).output == gkviz.TensorType((5, 8))
