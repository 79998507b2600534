"""Plans, and the planners that propose them."""

from gkviz.planning.plan import Area, Plan
from gkviz.planning.planner import Cluster, OpGraph, Planner, Proposal

__all__ = ["Area", "Cluster", "OpGraph", "Plan", "Planner", "Proposal"]
