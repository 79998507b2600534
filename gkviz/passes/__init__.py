"""The pass manager, and each pass of the default pipeline."""

from gkviz.passes.manager import Pass, PassRecord, run_passes
from gkviz.passes.pipeline import default_passes

__all__ = ["Pass", "PassRecord", "default_passes", "run_passes"]
