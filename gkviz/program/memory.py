"""Refusing work that cannot fit, before anything is allocated."""

from collections.abc import Callable

from gkviz.ir import InputError

ALWAYS_FITS = 64 * 2**20  # asking the system costs more than a small run


def host_memory() -> int:
    import psutil

    return psutil.virtual_memory().available


def require_memory(needed: int, what: str, available: Callable[[], int] = host_memory) -> None:
    if needed > ALWAYS_FITS and needed > (free := available()):
        raise InputError(f"{what} need {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are free")
