import functools
import importlib
import sys

import pytest

from gkviz.runtime import cuda, devices, timing
from gkviz.runtime.launch_plan import Storage
from gkviz.runtime.memory_plan import plan_memory
from tests.stand_in import installation
from tests.support import need, need_device

PROBE_BYTES = 4096
STAND_IN_REPEATS = 2

# On the stand-in, the gpu tests of these files take minutes. On a GPU they are quick, and `make gpu` runs them.
SLOW_ON_THE_STAND_IN = {
    "test_corpus.py",
    "test_mindspore_dumps.py",
    "test_mindspore_ops.py",
    "test_ops.py",
    "test_random_programs.py",
    "test_right_answers.py",
    "test_samples.py",
    "test_schedules.py",
    "test_traced_python_numbers.py",
    "test_traced_values.py",
    "test_tracing.py",
}


def pytest_addoption(parser):
    parser.addoption("--exact-allocations", action="store_true", help="for compute-sanitizer: see the fixture")


def pytest_configure():
    # Now, because any test that asks for the device "auto" imports CuPy.
    if not installation.has_real_gpu() and not installation.lacking():
        installation.install()


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if {"cupy", "stand_in"} & set(item.fixturenames) or item.get_closest_marker("real_gpu"):
            item.add_marker(pytest.mark.gpu)
        is_simulated = item.get_closest_marker("gpu") and not installation.has_real_gpu()
        if is_simulated and item.path.name in SLOW_ON_THE_STAND_IN:
            item.add_marker(pytest.mark.corpus)


@pytest.fixture(params=["cpu", "cuda-sim", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("cupy")
    need_device(request.param)
    return request.param


@pytest.fixture(autouse=True)
def _gpu_if_marked(request):
    if request.node.get_closest_marker("gpu"):
        request.getfixturevalue("exact_allocations" if request.config.option.exact_allocations else "cupy")


@pytest.fixture
def exact_allocations(cupy, monkeypatch):
    """Each buffer is a cudaMalloc of its own size. In a pool or an arena, a small overrun stays in valid memory."""

    def without_arena(plan):
        separate = plan.stored_as(Storage.OUTPUT) + plan.stored_as(Storage.TEMPORARY)
        return plan_memory(plan)._replace(arena_bytes=0, offsets={}, lenders={}, separate=separate)

    monkeypatch.setattr("gkviz.runtime.runner.plan_memory", without_arena)
    with cupy.cuda.using_allocator(None):
        yield


@pytest.fixture
def cupy(request):
    """CuPy, on the GPU or else on the stand-in."""
    if installation.has_real_gpu():
        need_device("cuda")
    elif request.node.get_closest_marker("real_gpu"):
        pytest.skip("needs a real GPU")
    else:
        request.getfixturevalue("stand_in")
    return importlib.import_module("cupy")


@pytest.fixture
def stand_in():
    """The stand-in, plugged in and with an empty log. A violation that the test leaves recorded fails it."""
    if installation.has_real_gpu():
        pytest.skip("needs the stand-in, and this machine has a GPU")
    if sys.platform != "linux":
        pytest.skip("needs a GPU, or Linux for the stand-in")
    need(not installation.lacking(), f"a GPU, or {installation.lacking()} for the stand-in")
    with installation.plugged_in() as gpu, pytest.MonkeyPatch.context() as patch:
        # Empty caches for the test. The outer ones return afterwards, and so keep the cpu's threads and rates.
        patch.setattr(cuda, "missing", functools.cache(cuda.missing.__wrapped__))
        patch.setattr(devices, "_device", functools.cache(devices._device.__wrapped__))
        patch.setitem(timing.COPIED_BYTES, "cuda", PROBE_BYTES)
        patch.setattr(cuda, "FLUSH_BYTES", PROBE_BYTES)
        patch.setattr(timing, "MIN_REPEATS", STAND_IN_REPEATS)
        patch.setattr(timing, "MAX_REPEATS", STAND_IN_REPEATS)
        assert not cuda.missing()
        gpu.drain()
        gpu.log.clear()
        yield gpu
