"""Measuring compilations against each other."""

from gkviz.analysis.compare import compare

__all__ = ["compare"]
