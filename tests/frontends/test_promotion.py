"""A dump without types promotes as MindSpore does. The dtypes and the roundings here were measured on 2.10.0."""

import numpy as np
import pytest

import gkviz
from gkviz.frontends.dump.values import spelled_dtype
from gkviz.frontends.files import read

SHORT = {"b": "bool", "f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"}
SHORT |= {f"{sign[0]}{bits}": f"{sign}{bits}" for sign in ("int", "uint") for bits in (8, 16, 32, 64)}
NUMBERS = {"True": "Bool(1)", "2": "I64(2)", "2.5": "F32(2.5)"}

# The dtype of `Pow(row, column)`. A dash marks what MindSpore refuses.
COMMON = """
      b    i8   i16  i32  i64  u8   u16  u32  u64  f16  bf16 f32  f64  True 2    2.5
b     -    i8   i16  i32  i64  u8   u16  u32  u64  f16  bf16 f32  f64  -    i64  f32
i8    i8   i8   i16  i32  i64  i16  -    -    -    f16  bf16 f32  f64  i8   i8   f32
i16   i16  i16  i16  i32  i64  i16  -    -    -    f16  bf16 f32  f64  i16  i16  f32
i32   i32  i32  i32  i32  i64  i32  -    -    -    f16  bf16 f32  f64  i32  i32  f32
i64   i64  i64  i64  i64  i64  i64  -    -    -    f16  bf16 f32  f64  i64  i64  f32
u8    u8   i16  i16  i32  i64  u8   -    -    -    f16  bf16 f32  f64  u8   u8   f32
u16   u16  -    -    -    -    -    u16  -    -    -    -    -    -    u16  -    -
u32   u32  -    -    -    -    -    -    u32  -    -    -    -    -    u32  -    -
u64   u64  -    -    -    -    -    -    -    u64  -    -    -    -    u64  -    -
f16   f16  f16  f16  f16  f16  f16  -    -    -    f16  f32  f32  f64  f16  f16  f16
bf16  bf16 bf16 bf16 bf16 bf16 bf16 -    -    -    f32  bf16 f32  f64  -    -    -
f32   f32  f32  f32  f32  f32  f32  -    -    -    f32  f32  f32  f64  f32  f32  f32
f64   f64  f64  f64  f64  f64  f64  -    -    -    f64  f64  f64  f64  f64  f64  f64
"""


def cells(table):
    columns, *rows = (line.split() for line in table.strip().splitlines())
    return [
        (row, column, cell) for row, *rest in rows for column, cell in zip(columns, rest, strict=True) if cell != "-"
    ]


def untyped(node, inputs):
    """A dump in the shortest format, of one op on the parameters `%para1_a` and `%para2_b`."""
    params = [
        f"%para{number}_{name}: <Tensor[{spelled_dtype(x.dtype.name)}], ({', '.join(map(str, x.shape))})>"
        for number, (name, x) in enumerate(inputs.items(), 1)
    ]
    node = node.replace("{a}", "%para1_a").replace("{b}", "%para2_b")
    lines = ["# IR entry: @g", *params, "subgraph @g() {", f"  %0(n) = PrimFunc_{node}", "  Return(%0)", "}"]
    return read("\n".join(lines), "g")


def ones(short, shape=(2,)):
    return np.ones(shape, gkviz.TensorType((), SHORT[short]).dtype)


@pytest.mark.parametrize("op", ["Add", "Sub", "Pow", "Maximum", "RealDiv", "FloorDiv", "AddExt"])
def test_every_pair_of_dtypes(op):
    for row, column, expected in cells(COMMON):
        inputs = {"a": ones(row)} if column in NUMBERS else {"a": ones(row), "b": ones(column)}
        program = untyped(f"{op}({{a}}, {NUMBERS.get(column, '{b}')})", inputs)
        assert gkviz.evaluate(program, inputs)[0].dtype == SHORT[expected], (row, column)


def array(short, values):
    return np.array(values, SHORT[short])


# The op, its operands, and MindSpore's result.
CASES = [
    ("Pow({a}, {b})", array("f32", [1.5]), array("i64", [2]), array("f32", [2.25])),
    ("Add({a}, {b})", array("i32", [2**24 + 1]), array("f32", [0]), array("f32", [2**24])),
    ("Mul({a}, {b})", array("f16", [0.5]), array("i32", [3]), array("f16", [1.5])),
    ("Mul({a}, {b})", array("i8", [2]), array("i64", 3), array("i8", [6])),
    ("Mul({a}, {b})", array("f64", 3), array("f32", [2]), array("f32", [6])),
    ("Mul({a}, {b})", array("f16", 2), array("f32", 3), array("f32", 6)),
    ("Mul({a}, {b})", array("f16", [1e-3]), array("f32", 1e5), array("f16", [100.06])),
    ("Add({a}, {b})", array("f16", [2]), array("f32", 3), array("f32", [5])),
    ("Div({a}, {b})", array("i32", [3]), array("i32", [2]), array("f32", [1.5])),
    ("Div({a}, {b})", array("f16", [3]), array("f64", 2), array("f16", [1.5])),
    ("RealDiv({a}, {b})", array("i32", [3]), array("i32", [2]), array("i32", [1])),
    ("DivMod({a}, {b}, I64(2))", array("f16", [3]), array("f32", [2]), array("f32", [1])),
    ("DivMods({a}, I64(2), I64(2))", array("u8", [3]), None, array("u8", [1])),
    ("Muls({a}, I64(2))", array("u8", [100]), None, array("u8", [200])),
    ("Muls({a}, F32(0.5))", array("i32", [3]), None, array("f32", [1.5])),
    ("Muls({a}, F32(0.5))", array("f16", 3), None, array("f16", 1.5)),
    ("Divs({a}, I64(2))", array("i32", [3]), None, array("f32", [1.5])),
    ("AddScalar({a}, I64(2), I64(3))", array("i32", [1]), None, array("i32", [7])),
    ("PowScalarTensor(F32(2), {a})", array("f16", [3]), None, array("f16", [8])),
    ("RemainderScalarTensor(I64(2), {a})", array("i32", [3]), None, array("i64", [2])),
    ("Equal({a}, {b})", array("i32", [2**24 + 1]), array("f32", [2**24]), array("b", [True])),
    ("Less({a}, {b})", array("f16", [2048]), array("i32", [2049]), array("b", [False])),
    ("EqScalar({a}, F32(0.1))", array("f16", [0.1]), None, array("b", [True])),
    ("LessScalar({a}, F32(0.1))", array("f16", [0.1]), None, array("b", [False])),
    ("ClampScalar({a}, I64(0), I64(2))", array("u8", [3]), None, array("u8", [2])),
    ("ClampScalar({a}, F32(0.5), I64(2))", array("i32", [0]), None, array("f32", [0.5])),
    ("ClampTensor({a}, {b}, None)", array("f16", [2048]), array("f32", [2049]), array("f32", [2049])),
    ("SumExt({a}, None, Bool(0), None)", array("u8", [200, 100]), None, array("i64", 300)),
    ("SumExt({a}, None, Bool(0), None)", array("b", [True, True]), None, array("i64", 2)),
    ("MeanExt({a}, None, Bool(0), I64(44))", array("i32", [1, 2]), None, array("f64", 1.5)),
    ("CumsumExt({a}, I64(0), None)", array("b", [True, True]), None, array("i64", [1, 2])),
    ("ZerosLikeExt({a}, I64(32))", array("f16", [1]), None, array("i8", [0])),
    ("Sqrt({a})", array("i32", [4]), None, array("f32", [2])),
    ("Reciprocal({a})", array("i64", [2]), None, array("f32", [0.5])),
    ("Sigmoid({a})", array("u8", [100]), None, array("f32", [1])),
]


@pytest.mark.parametrize(("node", "a", "b", "expected"), CASES)
def test_the_value_is_mindspores_and_survives_saving(node, a, b, expected, tmp_path):
    inputs = {"a": a} if b is None else {"a": a, "b": b}
    program = untyped(node, inputs)
    gkviz.save(program, tmp_path / "saved.ir")
    for one in (program, gkviz.load(tmp_path / "saved.ir")):
        np.testing.assert_array_equal(gkviz.evaluate(one, inputs)[0], expected, strict=True)
        np.testing.assert_array_equal(gkviz.compile(one, verify=True).run(inputs, "cpu")[0], expected, strict=True)


def test_a_traced_function_keeps_numpys_rules():
    inputs = {"a": array("i32", [2**24 + 1]), "b": array("f32", [0])}
    (total,) = gkviz.evaluate(gkviz.trace(lambda a, b: a + b, **inputs), inputs)
    np.testing.assert_array_equal(total, inputs["a"] + inputs["b"], strict=True)
