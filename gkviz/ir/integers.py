"""Arithmetic on sizes."""


def ceil_div(dividend: int, divisor: int) -> int:
    """The quotient, rounded up: `ceil_div(7, 2)` is 4."""
    return -(-dividend // divisor)
