"""Thrust's sorts, on NumPy. Each public method replaces the function of its name in `cupy.cuda.thrust`."""

import math

import numpy as np
from cupy.cuda import get_current_stream

from tests.stand_in.errors import Violation
from tests.stand_in.records import Sort


class Thrust:
    """Both sort along the last axis, stably and with NaN last. Both wait for the stream, so neither can be captured."""

    RELEASES = ()

    def __init__(self, gpu):
        self._gpu = gpu

    def sort(self, dtype, data, keys, shape, descending=False):
        self._run(dtype, data, None, shape, descending)

    def argsort(self, dtype, indices, data, keys, shape, descending=False):
        self._run(dtype, data, indices, shape, descending)

    def _run(self, dtype, data, indices, shape, descending):
        if descending:
            raise Violation("the stand-in sorts in ascending order only")
        gpu, stream = self._gpu, self._gpu.stream(get_current_stream().ptr)

        def array(address, dtype):
            return gpu.memory.view(address, math.prod(shape) * np.dtype(dtype).itemsize).view(dtype).reshape(shape)

        def work():
            values = array(data, dtype)
            # NumPy misplaces NaN when it sorts bfloat16.
            order = np.argsort(values.astype("float32") if values.dtype.name == "bfloat16" else values, kind="stable")
            values[...] = np.take_along_axis(values, order, axis=-1)
            if indices is not None:
                array(indices, "int64")[...] = order

        gpu.check_may_wait(stream)
        gpu.submit(stream, work, Sort(tuple(shape), stream.handle))
        gpu.wait_for_stream(stream, "sort")
