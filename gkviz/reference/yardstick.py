"""From a few samples of each element's rounding noise to a yardstick for it.

One sample can be luckily small, so an element borrows the largest noise of the elements that are like it.
It is compared with several groups, and takes the least that any of them shows, so that the yardstick stays local.
"""

from __future__ import annotations

import numpy as np

from gkviz.ir.types import Array
from gkviz.reference.variations import spacings

MIN_GROUP = 16  # elements; the largest noise of fewer is itself a matter of luck
MAX_BORROWED_BINADES = 2  # powers of two


def yardstick(noise: Array, magnitude: Array, dtype: str) -> Array:
    """For each element, the noise that it can be expected to have: at least its own, and half a spacing.

    `noise` and `magnitude` are finite float64 arrays of one shape, with no negative values.
    """
    spacing, tiny = spacings(dtype)
    magnitude = np.maximum(magnitude, tiny)
    expected = _among_like_sizes(noise, magnitude)
    for axis, length in enumerate(noise.shape):
        if length >= MIN_GROUP:
            expected = np.minimum(expected, noise.max(axis, keepdims=True))
    return np.maximum(expected, np.maximum(magnitude * (spacing / 2), tiny))


def _among_like_sizes(noise: Array, magnitude: Array) -> Array:
    """The largest noise of any element, where that of a larger element counts only in proportion."""
    binades = np.frexp(magnitude.reshape(-1))[1].astype(np.intp)
    binades -= binades.min()
    counts = np.bincount(binades)
    largest = np.zeros(len(counts))
    np.maximum.at(largest, binades, noise.reshape(-1))
    # The smallest few elements are too few to go by, so they count among somewhat larger ones.
    each = np.arange(len(counts))
    first_full = min(int(np.searchsorted(counts.cumsum(), MIN_GROUP)), each[-1])
    expected = np.maximum.accumulate(largest)[np.clip(first_full, each, each + MAX_BORROWED_BINADES)]
    for binade in reversed(each[:-1]):
        expected[binade] = max(expected[binade], expected[binade + 1] / 2)
    return expected[binades].reshape(noise.shape)
