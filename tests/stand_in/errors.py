"""CUDA's error codes, CuPy's exceptions for them, and the stand-in's own."""

from enum import IntEnum


class Status(IntEnum):
    """The runtime and the driver number these alike."""

    SUCCESS = 0
    INVALID_VALUE = 1
    OUT_OF_MEMORY = 2
    INVALID_DEVICE = 101
    INVALID_HANDLE = 400
    ILLEGAL_STATE = 401
    NOT_FOUND = 500
    NOT_READY = 600
    STREAM_CAPTURE_UNSUPPORTED = 900
    STREAM_CAPTURE_INVALIDATED = 901
    STREAM_CAPTURE_MERGE = 902
    STREAM_CAPTURE_UNMATCHED = 903
    STREAM_CAPTURE_UNJOINED = 904
    STREAM_CAPTURE_ISOLATION = 905
    STREAM_CAPTURE_IMPLICIT = 906
    CAPTURED_EVENT = 907


class Violation(Exception):
    """Something that a GPU would fault on or answer unpredictably, or that the stand-in cannot run.

    It is recorded as well as raised, so it fails the test even if the code under test catches it.
    """


def runtime_error(status):
    from cupy_backends.cuda.api.runtime import CUDARuntimeError

    return CUDARuntimeError(int(status))


def driver_error(status, detail):
    from cupy_backends.cuda.api.driver import CUDADriverError

    # Its constructor would ask the driver for the message.
    error = CUDADriverError.__new__(CUDADriverError)
    error.args = (f"CUDA_ERROR_{Status(status).name}: {detail}",)
    error.status = int(status)
    return error
