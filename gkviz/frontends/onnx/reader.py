"""Walking one ONNX graph or function body, node by node."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from onnx import AttributeProto, GraphProto, NodeProto, OperatorSetIdProto, TypeProto, ValueInfoProto

from gkviz.frontends.onnx.builder import Builder
from gkviz.frontends.onnx.model import Model
from gkviz.ir import InputError, Node
from gkviz.ops import Unsupported
from gkviz.ops.meaning import MALFORMED

MAX_DEPTH = 50  # of functions, branches and loops inside each other


class FunctionBody(NamedTuple):
    """An ONNX function as it was read for one kind of call."""

    graph: int
    results: list[Node]  # the graph returns those that are not constants


@dataclass(frozen=True)
class Reader:
    """Where nodes are being read, and what is in scope there. A subgraph or a function is read by a changed copy."""

    model: Model
    builder: Builder
    sizes: Mapping[str, int]
    # `dispatch.read_node`. It is passed in because it calls the reader back for an If, a Loop or a function.
    read_node: Callable[[Reader, NodeProto], Mapping[str, Node]]
    graph: int  # the gkviz function that gets the nodes
    opsets: Mapping[str, int]  # the version of each domain
    values: ChainMap[str, Node | None] = field(default_factory=ChainMap)  # None: an input that a call left out
    declared: Mapping[str, TypeProto] = field(default_factory=dict)  # the types that the file gives to values
    attributes: Mapping[str, AttributeProto] = field(default_factory=dict)  # of the call being read
    bodies: dict[Hashable, FunctionBody] = field(default_factory=dict)  # the functions read so far
    may_not_run: bool = False  # a branch that is never taken need not fit the sizes that were bound
    depth: int = 0

    def in_loop(self, graph: int) -> Reader:
        """The reader of a loop's body, which sees the values around it."""
        return replace(self, graph=graph)

    def in_branch(self, graph: int) -> Reader:
        """The reader of a branch, which sees the values around it and may never be taken."""
        return replace(self, graph=graph, may_not_run=True)

    def in_function(
        self, graph: int, opsets: Iterable[OperatorSetIdProto], attributes: Mapping[str, AttributeProto]
    ) -> Reader:
        """The reader of a function's body, which sees only its own inputs and the `attributes` of the call."""
        versions = {**self.opsets, **opset_versions(opsets)}
        return replace(self, graph=graph, opsets=versions, values=ChainMap(), attributes=attributes)

    def read_graph(self, graph: GraphProto, inputs: Mapping[str, Node]) -> list[Node]:
        """Read a graph with its inputs bound to these nodes, and return its outputs."""
        editor = self.builder.editor
        constants = {tensor.name: editor.constant(self.model.array(tensor)) for tensor in graph.initializer}
        outputs = [value.name for value in graph.output]
        return self.read(graph.node, {**constants, **inputs}, outputs, [*graph.value_info, *graph.output])

    def read(
        self,
        nodes: Iterable[NodeProto],
        inputs: Mapping[str, Node | None],
        outputs: Sequence[str],
        declared: Iterable[ValueInfoProto],
    ) -> list[Node]:
        """Read `nodes` in a new scope that starts with `inputs`, and return the values that `outputs` names.

        An invalid node raises an InputError that names it.
        """
        if self.depth > MAX_DEPTH:
            raise InputError(f"a function calls itself, or graphs are nested past the limit of {MAX_DEPTH}")
        types = {value.name: value.type for value in declared}
        inner = replace(self, values=self.values.new_child(dict(inputs)), declared=types, depth=self.depth + 1)
        for number, proto in enumerate(nodes, start=1):
            try:
                inner.values.update(self.read_node(inner, proto))
            except (Unsupported, *MALFORMED) as error:
                raise InputError(f"node {proto.name or number}, {proto.op_type}: {error}") from None
        return [inner._output(name) for name in outputs]

    def _output(self, name: str) -> Node:
        node = self.values.get(name)
        if node is None:
            raise InputError(f"no node gives the output {name}")
        return node


def domain_of(proto: NodeProto | OperatorSetIdProto) -> str:
    """The standard domain has two spellings. This gives the empty one."""
    return "" if proto.domain == "ai.onnx" else proto.domain


def opset_versions(opsets: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    return {domain_of(opset): opset.version for opset in opsets}
