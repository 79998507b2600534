"""`cuda-sim` catches the faults that it is there to catch."""

import numpy as np
import pytest

import gkviz
from gkviz.runtime.simulator import SimulationError, simulate
from tests.support import f32, need_device

PLANTED = {
    "missing barrier": ("value;\n  __syncthreads();", "value;", "depends on the order of its threads"),
    "divergent barrier": ("__syncthreads();", "if (threadIdx.x < 32) __syncthreads();", "reaches a barrier"),
    "divergent shuffle": (
        "value = warp_reduce<32>",
        "if (threadIdx.x % 2) value = warp_reduce<32>",
        "reaches a shuffle",
    ),
    "bad shuffle": ("value, distance)", "value, distance * 2)", "names a lane that takes no part"),
    "read overrun": ("r * 1024 + c]", "r * 1024 + c + 4]", "reaches outside a buffer"),
    "write overrun": ("ReduceSum_1[r]", "ReduceSum_1[r + 1]", "outside a buffer"),
    "misaligned load": ("r * 1024 + c]", "r * 1023 + c]", "misaligned"),
    "two writers": ("ReduceSum_1[r]", "ReduceSum_1[0]", "depends on the order of its threads"),
}


@pytest.fixture
def row_sum():
    need_device("cuda-sim")
    (kernel,) = gkviz.compile(gkviz.trace(lambda x: x.sum(1), f32(3, 1024))).launched
    (source,) = kernel.cuda.values()
    return source, [np.arange(3 * 1024, dtype="float32").reshape(3, 1024), np.zeros(3, "float32")]


def test_the_sound_kernel_passes(row_sum):
    source, (x, total) = row_sum
    simulate(source, [x, total], [False, True])
    np.testing.assert_array_equal(total, x.sum(1))


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_is_caught(fault, row_sum):
    (source, arrays), (right, wrong, message) = row_sum, PLANTED[fault]
    assert right in source.text
    with pytest.raises(SimulationError, match=message):
        simulate(source._replace(text=source.text.replace(right, wrong)), arrays, [False, True])
