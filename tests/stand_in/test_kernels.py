"""Kernels give real numbers, and what a GPU would refuse or get wrong shows."""

import numpy as np
import pytest

import gkviz
from tests.stand_in import Launch, Violation
from tests.stand_in.kernels import DOUBLE, SIZE, double
from tests.support import assert_close, f32

pytestmark = pytest.mark.usefixtures("stand_in")


def assert_violates(cupy, stand_in, message):
    with pytest.raises(Violation, match=message):
        cupy.cuda.Device().synchronize()
    stand_in.violations.clear()


def test_a_kernel_is_known_as_gkvizs_by_its_form(cupy, stand_in):
    x, y = cupy.asarray(np.arange(SIZE, dtype="float32")), cupy.empty(SIZE, "float32")
    double(cupy, x, y)
    np.testing.assert_array_equal(y.get(), 2 * np.arange(SIZE))
    assert stand_in.log.of(Launch) == [Launch("twice", 0, (1, 1, 1), (32, 1, 1), generated=True)]


def test_a_write_past_a_buffer_is_a_violation(cupy, stand_in):
    x = cupy.ones(SIZE, "float32")
    double(cupy, x, cupy.empty_like(x), DOUBLE.replace("y[threadIdx.x]", "y[threadIdx.x + 1]"))
    assert_violates(cupy, stand_in, "outside a buffer")


def test_a_misaligned_vector_load_is_a_violation(cupy, stand_in):
    size = 2**16
    (kernel,) = gkviz.compile(gkviz.trace(lambda x: -x, f32(size))).launched
    (source,) = kernel.cuda.values()
    arrays = cupy.ones(size + 1, "float32")[1:], cupy.empty(size, "float32")
    cupy.RawKernel(source.text, source.name)((source.grid,), (source.block,), arrays)
    assert_violates(cupy, stand_in, "not aligned to 16 bytes")


@pytest.mark.parametrize(
    "settings", [{"block": (64,)}, {"grid": (2**31,)}, {"grid": (1, 2**16)}, {"shared_mem": 2**16}]
)
def test_launch_limits(settings, cupy):
    x = cupy.empty(SIZE, "float32")
    with pytest.raises(cupy.cuda.driver.CUDADriverError, match="INVALID_VALUE"):
        double(cupy, x, x, **settings)


def test_nvrtc_is_real(cupy):
    with pytest.raises(cupy.cuda.compiler.CompileException, match="INFINITY"):
        cupy.RawKernel(DOUBLE.replace("2 *", "INFINITY *"), "twice").compile()


def test_a_kernel_that_the_host_cannot_build_says_so(cupy, stand_in):
    kernel = cupy.RawKernel('extern "C" __global__ void sleep() { __nanosleep(1); }', "sleep")
    with pytest.raises(Violation, match="__nanosleep"):
        kernel((1,), (1,), ())
    stand_in.violations.clear()


LIBRARY_CALLS = {
    "strided copy": lambda xp, x: xp.ascontiguousarray(x.T[::-2]),
    "take": lambda xp, x: xp.take(x, xp.asarray([2, 0, 2]), axis=0),
    "concatenate": lambda xp, x: xp.concatenate([x, x[:1]]),
    "max": lambda xp, x: x.max(1),
    "scan": lambda xp, x: (x > 0).cumsum(),
    "scan along an axis": lambda xp, x: (x > 0).cumsum(1),
    "integer product": lambda xp, x: (x > 0).astype("int32") @ (x.T > 1).astype("int32"),
    "sort": lambda xp, x: xp.sort(x),
    "argsort": lambda xp, x: xp.argsort(x, axis=0, kind="stable"),
}


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float16", marks=pytest.mark.corpus)])
@pytest.mark.parametrize("name", LIBRARY_CALLS)
def test_cupys_own_kernels_agree_with_numpy(name, dtype, cupy):
    x = np.random.default_rng(0).normal(size=(3, 700)).astype(dtype)
    assert_close(LIBRARY_CALLS[name](cupy, cupy.asarray(x)).get(), LIBRARY_CALLS[name](np, x))


def test_a_scatter_with_repeated_indices_differs_from_numpys(cupy):
    x = cupy.zeros(1, "float32")
    x[cupy.asarray([0, 0, 0])] = cupy.asarray([1, 2, 3], "float32")
    assert x.get()[0] in (1, 2)
