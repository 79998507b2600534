"""The split model that MindSpore 1.5.1 uses for GPUs: an ordered set of greedy pattern rules."""

from gkviz.planning.mindspore.planner import MindSpore

__all__ = ["MindSpore"]
