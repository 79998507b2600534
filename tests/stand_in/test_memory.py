"""Memory is poisoned, counted and finite."""

import gc

import numpy as np
import pytest

from tests.stand_in import Violation

MEBIBYTE = 2**20


def test_fresh_memory_is_poisoned(cupy, stand_in):
    assert np.isnan(cupy.empty(4, "float32").get()).all()


def test_memory_runs_out(cupy, stand_in):
    memory = stand_in.memory
    memory.capacity = memory.used + 3 * MEBIBYTE
    held = cupy.empty(2 * MEBIBYTE, "uint8")
    assert cupy.cuda.runtime.memGetInfo() == (MEBIBYTE, memory.capacity)
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
        cupy.empty(2 * MEBIBYTE, "uint8")
    del held
    cupy.empty(3 * MEBIBYTE, "uint8")  # the pool gives its free block back, and tries again


def test_a_dropped_pool_keeps_its_memory_until_it_frees_its_blocks(cupy, stand_in):
    memory, default = stand_in.memory, cupy.get_default_memory_pool()
    before = memory.used
    pool = cupy.cuda.MemoryPool(default.malloc)
    pool.malloc(MEBIBYTE)
    default.free_all_blocks()
    assert memory.used == before + MEBIBYTE
    pool.free_all_blocks()
    default.free_all_blocks()
    assert (memory.used, memory.peak) == (before, before + MEBIBYTE)

    pool.malloc(MEBIBYTE)
    del pool
    gc.collect()
    default.free_all_blocks()
    assert memory.used == before + MEBIBYTE


def test_freeing_waits_for_queued_work(cupy, stand_in):
    stream = cupy.cuda.Stream(non_blocking=True)
    with stream:
        cupy.ones(4, "float32")
    assert not stream.done
    cupy.get_default_memory_pool().free_all_blocks()
    assert stream.done


def test_a_copy_past_an_allocation_is_a_violation(cupy, stand_in):
    small, large = cupy.cuda.memory.Memory(16), cupy.cuda.memory.Memory(32)
    cupy.cuda.runtime.memcpy(small.ptr, large.ptr, 32, cupy.cuda.runtime.memcpyDeviceToDevice)
    with pytest.raises(Violation, match="overrun"):
        cupy.cuda.Device().synchronize()
    stand_in.violations.clear()
