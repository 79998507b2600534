"""Every schedule, on both printers, at sizes that leave tails."""

import numpy as np
import pytest

import gkviz
from gkviz.kernels.caching import LAST_CACHE
from gkviz.kernels.kernel import BLOCKS, UNROLLS
from gkviz.kernels.llvm_values import Processor
from gkviz.runtime import nvrtc
from tests.nvrtc import assert_compiles_for_gpu
from tests.stand_in import run_script
from tests.support import assert_close, copies, f32, in_one_area, need, softmax


def i64(*shape):
    return gkviz.TensorType(shape, "int64")


def norm_backward(x, dy):
    return dy - (x * dy).mean(1, keepdims=True) * x, (x * dy).sum(0), dy.max(0)


def channel_norm(x):
    centred = x - x.mean((0, 2), keepdims=True)
    return centred / np.sqrt((centred * centred).mean((0, 2), keepdims=True) + 1)


def updates(a, b, c):
    a *= 2
    b -= b.max(1, keepdims=True)
    return c.sum(0)


CASES = {
    "one long row": (lambda x: x.sum(), [f32(200_003)], "split + row"),
    "few long rows": (softmax, [f32(3, 70_001)], "split + split + column + pointwise"),
    "few columns": (lambda x: (x.sum(0), x.min(0)), [f32(30_011, 5)], "split + column"),
    "a middle axis": (lambda x: x.sum(1), [f32(2, 9001, 9)], "split + column"),
    "tallied columns": (lambda x: (x * x).sum(0), [f32(1031, 130)], "column + column"),
    "rows with columns": (norm_backward, [f32(1031, 132)] * 2, "row with column + column"),
    "channels": (channel_norm, [f32(9, 6, 2560)], "split + split + pointwise"),
    "kept values": (lambda x: softmax(np.tanh(x)), [f32(37, 1030)], "row"),
    "rows too long for registers": (softmax, [f32(5, 9001)], "row"),
    "rows of one": (softmax, [f32(50, 1)], "column"),
    "a transpose": (lambda x, y: x.T * 2 + y, [f32(70, 45), f32(45, 70)], "pointwise"),
    "a batched transpose": (lambda x: x.transpose(0, 2, 1) + 1, [f32(3, 64, 40)], "pointwise"),
    "a gather": (lambda x, i: np.exp(x)[i].sum(1), [f32(50, 33), i64(77)], "row"),
    "a gather of columns": (lambda x, i: np.take(x, i, 1) + 1, [f32(9, 33), i64(5, 4)], "pointwise"),
    "a concatenation": (lambda x, y: softmax(np.concatenate([x, -y], 1)), [f32(9, 13), f32(9, 40)], "row"),
    "a pad": (lambda x: (x + 1).then("PadAkg", head=(1, 2), tail=(3, 0), pad_val=7) * 2, [f32(5, 9)], "pointwise"),
    "slices": (lambda x: (x[::-1, 1::2] + x[:, :-1:2]).max(0), [f32(19, 40)], "column"),
    "short strides": (lambda x: x[:, 1::4] * x[:, :-71:-1] + x[:, -140::2] - x[:, 138::-2], [f32(5, 280)], "pointwise"),
    "halves swapped": (lambda x: np.concatenate([-x[:, 37:], x[:, :37]], 1) * x, [f32(9, 75)], "pointwise"),
    "horizontal": (updates, [f32(301), f32(7, 90), f32(11, 35)], "horizontal"),
}


def compiled(case, dtype="float32"):
    function, types, _ = CASES[case]
    types = [gkviz.TensorType(t.shape, dtype) if t.dtype == "float32" else t for t in types]
    return in_one_area(gkviz.trace(function, *types))


def assert_right(compilation, device):
    verdict = gkviz.check(compilation, device=device)
    assert verdict, verdict


@pytest.mark.parametrize("case", CASES)
def test_schedule(case, device):
    compilation = compiled(case)
    assert compilation.kernels.schedule.tolist() == [CASES[case][2]]
    assert_right(compilation, device)


@pytest.mark.corpus
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
@pytest.mark.parametrize("case", CASES)
def test_schedule_in_other_floats(case, dtype, device):
    assert not gkviz.check(compiled(case, dtype), device=device).match.fault


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("columns", [96, 1000, 1024])
@pytest.mark.parametrize("function", [lambda x: x - x.max(1, keepdims=True), lambda x: x.T * 2], ids=["row", "tiles"])
def test_stores_that_pass_the_cache_by_are_whole_aligned_lines(function, columns, dtype):
    """A misaligned one would crash. The input starts one element off a line."""
    rows = (LAST_CACHE // np.dtype(dtype).itemsize // columns // 64 + 1) * 32
    x = np.random.default_rng(0).random(rows * columns + 1, "float32").astype(dtype)[1:].reshape(rows, columns)
    (actual,) = gkviz.compile(gkviz.trace(function, x)).run({"x": x}, "cpu")
    assert np.array_equal(actual, function(x))


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
@pytest.mark.parametrize("case", CASES)
def test_schedule_compiles_for_gpus(case, architecture):
    assert_compiles_for_gpu(compiled(case, "bfloat16" if case == "kept values" else "float32"), architecture)


@pytest.mark.parametrize(("block", "unroll"), list(zip(BLOCKS, UNROLLS[::-1], strict=True)))
@pytest.mark.parametrize("case", ["rows with columns", "kept values", "a transpose", "horizontal"])
def test_launch_settings_change_the_code_and_not_the_result(case, block, unroll, device):
    usual = compiled(case)
    tuned = usual.set_launch(usual.plan.areas[0].ops[0], block, unroll)
    assert {source.block for source in tuned.launched[0].cuda.values()} == {block}
    assert_right(tuned, device)


@pytest.mark.parametrize(("shape", "axis"), [((300, 70), 0), ((1031, 130), 0), ((3, 20_000), 1), ((9, 9), None)])
def test_an_atomic_stitch_adds_into_zeros(shape, axis, device):
    usual = in_one_area(gkviz.trace(lambda x: np.exp(x).sum(axis) * 2, f32(*shape)))
    atomic = usual.set_stitch("ReduceSum_1", "atomic")
    assert "atomicAdd" not in usual.cuda_source(usual.kernels.name[0])
    assert "atomicAdd" in atomic.cuda_source(atomic.kernels.name[0])
    assert atomic.kernels.launches.sum() == atomic.cost.launches == 3
    assert_right(atomic, device)
    assert_compiles_for_gpu(atomic)


@pytest.mark.parametrize("vector_bytes", [16, 32])
@pytest.mark.parametrize("case", ["kept values", "a transpose", "rows with columns", "a gather"])
def test_narrower_processors(case, vector_bytes, monkeypatch):
    monkeypatch.setattr("gkviz.runtime.jit.processor", lambda: Processor(vector_bytes, converts_float16=False))
    monkeypatch.setattr("gkviz.runtime.lowered._SHARED", {})
    assert_right(compiled(case), "cpu")


@pytest.mark.gpu
@pytest.mark.parametrize("case", ["few long rows", "a gather", "horizontal"])
def test_a_kernel_as_a_script_of_its_own(case):
    compilation = compiled(case)
    (kernel,) = compilation.launched
    text, script = compilation.cupy_script(kernel.name), {"__name__": "saved"}
    assert "import gkviz" not in text
    exec(text, script)
    arrays = script["random_inputs"]()
    inputs = copies({x.name: array.get() for x, array in zip(kernel.specialised.inputs, arrays, strict=True)})
    expected = gkviz.evaluate(compilation.program, inputs)
    for actual, wanted in zip((*script["run"](*arrays), *arrays), (*expected, *inputs.values()), strict=True):
        assert_close(actual.get(), wanted)


@pytest.mark.gpu
def test_a_kernels_script_times_it(tmp_path):
    compilation = compiled("a gather")
    (kernel,) = compilation.launched
    path = tmp_path / "kernel.py"
    path.write_text(compilation.cupy_script(kernel.name))
    run = run_script(path)
    assert run.returncode == 0, run.stderr
    assert "GPU-0:" in run.stdout


def test_registers_and_shared_memory_are_reported():
    need(nvrtc.is_installed(), "NVRTC")
    (row,) = compiled("a transpose").resources().itertuples()
    assert (row.shared_bytes, row.spilled_bytes) == (32 * 33 * 4, 0)
    assert 8 <= row.registers <= 64


@pytest.mark.parametrize("dtype", ["int8", "bfloat16", "int32"])
def test_no_tail_writes_past_its_result(dtype, monkeypatch):
    """Values alone seldom show this, so each result lies before bytes that must stay as they are."""
    blocks = []

    def allocator(self, type_):
        blocks.append(block := np.full(type_.nbytes + 64, 0xA5, np.uint8))
        return lambda _: block[: type_.nbytes].view(type_.dtype).reshape(type_.shape)

    monkeypatch.setattr("gkviz.runtime.cpu.Cpu.allocator", allocator)
    for length in (1, 5, 9, 17, 33, 49, 65, 81, 97):
        for function in (lambda x, i: x[i], lambda x, i: i.astype(dtype), lambda x, i: np.exp(i / 9).astype(dtype)):
            program = gkviz.trace(function, gkviz.TensorType((7,), dtype), i64(length))
            assert_right(gkviz.compile(program), "cpu")
    assert blocks
    assert all((block[-64:] == 0xA5).all() for block in blocks)
