"""Putting numbers and lists into sentences."""

from collections.abc import Iterable

ROUNDS_TO_1000 = 999.5  # from here up, three digits are too few, and the next unit takes over


def count(number: int, noun: str, plural: str = "") -> str:
    """Such as "1 op" or "1,200 ops". Give `plural` where it is not the noun with an s."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"


def listing(names: Iterable[str], most: int = 4) -> str:
    """Such as "a, b and c". It has at most `most` items, so a longer list ends "a, b, c and 7 more"."""
    items = list(names)
    if len(items) > most:
        shown = items[: most - 1]
        items = [*shown, f"{len(items) - len(shown):,} more"]
    if len(items) <= 1:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"


def size(nbytes: float) -> str:
    """Such as "263 kB", to three digits."""
    for unit in ("B", "kB", "MB", "GB"):
        if nbytes < ROUNDS_TO_1000:
            return f"{nbytes:.3g} {unit}"
        nbytes /= 1000
    return f"{nbytes:,.1f} TB"


def duration(seconds: float) -> str:
    """Such as "41.5 µs", to three digits."""
    for unit, length in (("µs", 1e-6), ("ms", 1e-3)):
        if seconds < ROUNDS_TO_1000 * length:
            return f"{seconds / length:.3g} {unit}"
    return f"{seconds:,.2f} s"
