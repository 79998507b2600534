"""`run` and `time`, as users call them."""

import json
import subprocess
import sys

import numpy as np
import pytest
import threadpoolctl

import gkviz
from gkviz.runtime import cuda
from tests.graphs import dump
from tests.support import ROOT, assert_runs_right, f32

timed_devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True)


def accumulate(total, x):
    total += x


@pytest.fixture
def accumulator():
    return gkviz.compile(gkviz.trace(accumulate, f32(4, 4), f32(4, 4)))


def test_outputs_share_memory_with_nothing(device):
    def function(x):
        y = x + 1
        return x, x.reshape(2, 2), y, y, np.arange(4.0)

    compilation, x = gkviz.compile(gkviz.trace(function, f32(4))), np.zeros(4, "float32")
    arrays = [x, *compilation.run({"x": x}, device), *compilation.run({"x": x}, device)]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])


def test_memory_is_reused_only_once_every_view_of_it_is_gone():
    compilation, x = gkviz.compile(gkviz.trace(lambda x: x + 1, f32(512, 512))), np.zeros((512, 512), "float32")
    corner = compilation.run({"x": x}, "cpu")[0][:2, :2].T
    for _ in range(3):
        compilation.run({"x": x + 5}, "cpu")
    assert (corner == 1).all()


def test_strided_unaligned_and_read_only_inputs(accumulator, device):
    whole = np.zeros((4, 8), "float32")
    x = np.frombuffer(b"\0" + np.arange(16, dtype="float32").tobytes(), "float32", offset=1).reshape(4, 4)
    accumulator.run({"total": whole[:, ::2], "x": x.T}, device)
    assert (whole[:, ::2] == x.T).all()
    assert not whole[:, 1::2].any()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (lambda a: {"total": a}, r"x \(float32\[4, 4\]\) is missing"),
        (lambda a: {"total": a, "x": a + 1, "y": a}, "'y' is not an input"),
        (lambda a: {"total": a, "x": a[:2] + 1}, r"x should be a float32\[4, 4\], and is a float32\[2, 4\]"),
        (lambda a: {"total": a, "x": np.ones((4, 4))}, r"and is a float64\[4, 4\]"),
        (lambda a: {"total": a, "x": a.T}, "must not share memory with x"),
        (lambda a: {"total": np.broadcast_to(a, (4, 4)), "x": a + 1}, "must be a writable array"),
        (lambda a: [a, a], "given as a dict"),
    ],
)
def test_wrong_inputs_are_refused_before_anything_is_written(accumulator, inputs, message):
    total = np.ones((4, 4), "float32")
    with pytest.raises(gkviz.InputError, match=message):
        accumulator.run(inputs(total))
    assert (total == 1).all()


def test_a_run_that_cannot_fit_is_refused():
    compilation = gkviz.compile(gkviz.trace(lambda x: x[:, None] * x, f32(2_000_000)))
    with pytest.raises(gkviz.InputError, match=r"need 16,000\.0 GB of memory"):
        compilation.run(compilation.program.random_inputs())


def test_threads_do_not_change_the_result():
    compilation = gkviz.compile(gkviz.sample("softmax"))
    inputs = compilation.program.random_inputs()
    np.testing.assert_array_equal(compilation.run(inputs, "cpu", threads=1), compilation.run(inputs, "cpu", threads=7))


@timed_devices
def test_an_unknown_op_stops_a_run_but_not_the_timing_of_the_rest(device):
    compilation = gkviz.compile(dump("m(x): a = Exp(x); b = AllReduce(a); c = Neg(b); c"))
    with pytest.raises(gkviz.InputError, match="cannot run AllReduce_1: gkviz has no definition"):
        compilation.run(compilation.program.random_inputs(), device)
    table = compilation.time(device, cache="warm").set_index("name")
    assert table.time_us.notna().to_dict() == {"Exp_fusion": True, "Neg_fusion": True, "AllReduce_1": False}
    assert "no definition" in table.problem["AllReduce_1"]
    assert table.device.str.startswith(device).all()
    assert (table.cache == "warm").all()


@timed_devices
def test_compare_leaves_the_inputs_alone(accumulator, device):
    inputs = {name: np.ones((4, 4), "float32") for name in ("total", "x")}
    table = gkviz.compare({"one": accumulator, "other": accumulator.with_planner("unfused")}, inputs, device)
    assert list(table.plan) == ["one", "other"]
    assert table.speedup[1] == pytest.approx(table.time_us[0] / table.time_us[1])
    assert (inputs["total"] == 1).all()


@pytest.mark.parametrize("device", ["cuda-sim"], indirect=True)
def test_the_simulator_is_never_timed(accumulator, device):
    with pytest.raises(gkviz.InputError, match="never timed"):
        accumulator.time(device)


@pytest.mark.skipif(not cuda.missing(), reason="this machine has a GPU")
def test_cuda_without_a_gpu_says_what_is_missing(accumulator):
    with pytest.raises(gkviz.InputError, match="cuda is not available: CuPy"):
        accumulator.run(accumulator.program.random_inputs(), "cuda")


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_cupy_arrays_stay_on_the_gpu(device):
    import cupy

    x = cupy.arange(9, dtype="float32")[1:]  # not aligned for a wide load
    (result,) = gkviz.compile(gkviz.trace(lambda x: x * 2, f32(8))).run({"x": x}, device)
    assert isinstance(result, cupy.ndarray)
    assert result.tolist() == [2.0 * i for i in range(1, 9)]


def test_names_from_a_file_are_never_code(tmp_path, device):
    text = (ROOT / "sample_graphs/recompute.json").read_text()
    for old, new in {
        "input_0": "float",
        "output_0_0": '*/ "\n#error é',
        "output_0_1": "M_PI_2",
        "output_0_2": "M PI 2",
    }.items():
        text = text.replace(f'"{old}"', json.dumps(new))
    (tmp_path / "names.json").write_text(text)
    assert_runs_right(gkviz.compile(gkviz.load(tmp_path / "names.json")), device)


def test_compiling_and_running_load_no_user_interface():
    script = """
import sys, gkviz
assert not {"cupy", "ml_dtypes", "pandas", "llvmlite", "scipy"} & sys.modules.keys()
gkviz.compile(gkviz.sample("nested_calls")).time("cpu", cache="warm")
assert not {"anywidget", "ipywidgets", "pygraphviz", "jupyterlab", "gkviz.draw"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_array_in_the_other_byte_order(device):
    x = np.arange(3).astype(">f4")
    assert gkviz.compile(gkviz.trace(lambda x: x + 1, x)).run({"x": x}, device)[0].tolist() == [1, 2, 3]


def test_memory_is_counted_over_the_whole_run(monkeypatch):
    compilation = gkviz.compile(gkviz.trace(lambda x: [np.broadcast_to(x * k, 20_000_000) for k in range(4)], f32(1)))
    monkeypatch.setattr("gkviz.runtime.device.host_memory", lambda: 100e6)
    with pytest.raises(gkviz.InputError, match=r"need 0\.3 GB of memory, and 0\.1 GB are free"):
        compilation.run({"x": np.ones(1, "float32")}, "cpu")


def test_threads_hold_for_matrix_products_too(monkeypatch):
    seen, product = [], np.matmul
    monkeypatch.setattr(np, "matmul", lambda *x: seen.extend(threadpoolctl.threadpool_info()) or product(*x))
    compilation = gkviz.compile(gkviz.trace(lambda x: x.then("MatMul", x), f32(4, 4)))
    compilation.run(compilation.program.random_inputs(), "cpu", threads=1)
    assert min(library["num_threads"] for library in seen) == 1
