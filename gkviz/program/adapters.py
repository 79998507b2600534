"""Which adapter would convert each node for a graph engine, by MindSpore's rules."""

from __future__ import annotations

from gkviz.ir import MONAD, Kind, Module, Node
from gkviz.ir.dag import reachable

CONTROL_FLOW = ("If", "While", "Case")


class Adapters:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._named: dict[int, set[int]] = {}

    def name(self, node: Node) -> str:
        """If, While, Case, PartitionedCall, Call, Const, Param, Custom, or else the name of the primitive."""
        if node.kind is Kind.CALL:
            return self._call(self._module[node.inputs[0]])
        if node.kind is not Kind.APPLY:
            return {Kind.CONSTANT: "Const", Kind.PARAMETER: "Param", Kind.RETURN: "Return"}[node.kind]
        if node.written and node.written.attrs.get("_custom_op_flag"):
            return "Custom"
        return "UpdateState" if node.op == "TupleGetItem" and node.type == MONAD else node.op

    def _call(self, callee: Node) -> str:
        if callee.op == "switch_layer":
            return "Case"
        function = self._function(callee)
        if (
            function
            and self._is_recursive(function)
            and any(n.op == "Switch" for n in self._module.members[function.id])
        ):
            return "While"
        if callee.op == "Switch" and len(callee.inputs) == 3:
            # A switch whose true branch comes round again is a loop's own test.
            true_branch = self._function(self._module[callee.inputs[1]])
            return "If" if true_branch and not self._is_recursive(true_branch) else "Call"
        return "PartitionedCall" if callee.is_function else "Call"

    def _function(self, value: Node) -> Node | None:
        value = self._module[value.inputs[0]] if value.op == "Partial" and value.inputs else value
        return value if value.is_function else None

    def _is_recursive(self, function: Node) -> bool:
        return function.id in reachable(self._names(function.id), self._names)

    def _names(self, graph: int) -> set[int]:
        if graph not in self._named:
            module = self._module
            self._named[graph] = {
                used for node in module.members[graph] for used in node.inputs if module[used].is_function
            }
        return self._named[graph]
