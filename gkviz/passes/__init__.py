"""The pass manager, and each pass of the default pipeline."""

from gkviz.passes.manager import Pass, PassRecord, run_passes
from gkviz.passes.pipeline import default_pipeline

__all__ = ["Pass", "PassRecord", "default_pipeline", "run_passes"]
