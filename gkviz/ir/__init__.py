"""Nodes, graphs, types, the editor that changes them, and the history of its changes."""

from gkviz.ir.editor import Editor
from gkviz.ir.errors import Error, InputError, PlanError, PlannerWarning, VerifyError
from gkviz.ir.explanations import Explanation, wording
from gkviz.ir.history import Change, Check, Decision, Regroup
from gkviz.ir.module import Module
from gkviz.ir.nodes import Attrs, Graph, Kind, Node, Source, Written
from gkviz.ir.types import FUNCTION, MONAD, UNKNOWN, OtherType, TensorType, TupleType, Type

__all__ = [
    "FUNCTION",
    "MONAD",
    "UNKNOWN",
    "Attrs",
    "Change",
    "Check",
    "Decision",
    "Editor",
    "Error",
    "Explanation",
    "Graph",
    "InputError",
    "Kind",
    "Module",
    "Node",
    "OtherType",
    "PlanError",
    "PlannerWarning",
    "Regroup",
    "Source",
    "TensorType",
    "TupleType",
    "Type",
    "VerifyError",
    "Written",
    "wording",
]
