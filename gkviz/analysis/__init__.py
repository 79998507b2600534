"""Checking compilations, and measuring them against each other."""

from gkviz.analysis.checking import check
from gkviz.analysis.comparing import compare
from gkviz.analysis.sweeping import sweep
from gkviz.analysis.tuning import tune

__all__ = ["check", "compare", "sweep", "tune"]
