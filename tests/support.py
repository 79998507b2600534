"""What tests need from outside the project, and helpers that several of them share."""

import os
from pathlib import Path

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")
import numpy as np
import pytest

import gkviz
from gkviz.runtime import cuda, simulator

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def need(present, what):
    """Skip a test that lacks something. CI must have everything but a GPU, so there it fails."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def corpus(path):
    need((SHARED / "corpus").is_dir(), "the corpus in ../shared")
    return SHARED / "corpus" / path


def corpus_files(pattern):
    """Paths to parametrise with. With no corpus, one stand-in keeps the test, so that it says why it is skipped."""
    found = sorted(path.relative_to(SHARED / "corpus").as_posix() for path in (SHARED / "corpus").glob(pattern))
    return [name for name in found if not name.endswith(".expected.json")] or ["missing"]


def need_device(name):
    if name == "cuda-sim":
        need(simulator.compiler(), "a C++ compiler")
    if name == "cuda" and cuda.missing():
        pytest.skip(f"needs a GPU: {cuda.missing()}")


def copies(inputs):
    return {name: np.array(array) for name, array in inputs.items()}


def assert_close(actual, expected, tolerance=None):
    """Equal types, and values within a few roundings of the largest."""
    expected = np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    default = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 2e-5, "float64": 1e-12}.get(actual.dtype.name)
    if default is None:
        np.testing.assert_array_equal(actual, expected)
        return
    actual, expected = actual.astype("float64"), expected.astype("float64")
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=tolerance or default, atol=(tolerance or default) * scale)


def assert_runs_right(compilation, device, inputs=None):
    """The outputs, and what is written into the inputs, match the float64 run and agree with `evaluate`."""
    inputs = compilation.program.random_inputs() if inputs is None else inputs
    mine, theirs = copies(inputs), copies(inputs)
    actual, expected = compilation.run(mine, device), gkviz.evaluate(compilation.program, theirs)
    for one, other in zip((*actual, *mine.values()), (*expected, *theirs.values()), strict=True):
        assert_close(one, other)
    assert not gkviz.match(compilation.program, inputs, actual, mine).fault


def assert_right_but_for_noise(verdict, name):
    """Every output is right, but for those of a few corpus graphs that cancel to noise, like a key bias's gradient."""
    has_noise = any(noisy in name for noisy in ("random_1000_s0", "random_2000_s0", "block_grad", "transformer12_grad"))
    for output in verdict.outputs:
        is_excused = has_noise and "so much rounding noise" in output.reason
        assert output or is_excused, f"{name}: {output.reason}"


def in_one_area(program):
    """The program with all the ops of its one body in one area."""
    compilation = gkviz.compile(program, "unfused", verify=True)
    return compilation.with_plan(gkviz.Plan([gkviz.Area(list(compilation.plan.home))]))


def softmax(x, axis=-1):
    e = np.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def f32(*shape):
    return gkviz.TensorType(shape, "float32")
