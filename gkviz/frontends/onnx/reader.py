"""Walking one ONNX graph or function body, node by node."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from onnx import AttributeProto, GraphProto, NodeProto, OperatorSetIdProto, TypeProto, ValueInfoProto

from gkviz.frontends.onnx import control_flow, functions, opaque, sequences
from gkviz.frontends.onnx.builder import Builder
from gkviz.frontends.onnx.model import Model
from gkviz.frontends.onnx.operators import FROM_SCHEMA, LOWERINGS, Refused
from gkviz.frontends.onnx.site import Site, domain_of
from gkviz.ir import InputError, Node
from gkviz.ops import Unsupported
from gkviz.ops.meaning import MALFORMED

MAX_DEPTH = 50  # of functions, branches and loops inside each other

_READERS = control_flow.READERS | sequences.READERS
CLAIMED = frozenset([*LOWERINGS, *FROM_SCHEMA, *_READERS])


@dataclass(frozen=True)
class Reader:
    """Where nodes are being read. A subgraph or a function is read by a changed copy."""

    model: Model
    builder: Builder
    sizes: Mapping[str, int]
    graph: int  # the gkviz function that gets the nodes
    opsets: Mapping[str, int]
    values: ChainMap[str, Node | None] = field(default_factory=ChainMap)  # None: an input that a call left out
    declared: Mapping[str, TypeProto] = field(default_factory=dict)
    attributes: Mapping[str, AttributeProto] = field(default_factory=dict)  # of the call being read
    bodies: dict[Any, functions.Body] = field(default_factory=dict)  # the functions read so far
    may_not_run: bool = False  # a branch that is never taken need not fit the sizes that were bound
    depth: int = 0

    @classmethod
    def of_model(cls, model: Model, builder: Builder, sizes: Mapping[str, int]) -> Reader:
        return cls(model, builder, sizes, builder.editor.entry, _versions(model.proto.opset_import))

    def inside(self, graph: int, may_not_run: bool = False) -> Reader:
        """For a branch or a loop's body, which sees the values around it."""
        return replace(self, graph=graph, may_not_run=self.may_not_run or may_not_run)

    def in_function(
        self, graph: int, opsets: Iterable[OperatorSetIdProto], attributes: Mapping[str, AttributeProto]
    ) -> Reader:
        versions = {**self.opsets, **_versions(opsets)}
        return replace(self, graph=graph, opsets=versions, values=ChainMap(), attributes=attributes)

    def read_graph(self, graph: GraphProto, inputs: Mapping[str, Node]) -> list[Node]:
        editor = self.builder.editor
        values = {tensor.name: editor.constant(self.model.array(tensor)) for tensor in graph.initializer}
        outputs = [value.name for value in graph.output]
        return self.read(graph.node, {**values, **inputs}, outputs, [*graph.value_info, *graph.output])

    def read(
        self,
        nodes: Iterable[NodeProto],
        inputs: Mapping[str, Node | None],
        outputs: Sequence[str],
        declared: Iterable[ValueInfoProto],
    ) -> list[Node]:
        if self.depth > MAX_DEPTH:
            raise InputError(f"a function calls itself, or graphs are nested past the limit of {MAX_DEPTH}")
        types = {value.name: value.type for value in declared}
        reader = replace(self, values=self.values.new_child(dict(inputs)), declared=types, depth=self.depth + 1)
        for number, proto in enumerate(nodes, 1):
            try:
                reader._read_node(proto)
            except (Unsupported, *MALFORMED) as error:
                raise InputError(f"node {proto.name or number}, {proto.op_type}: {error}") from None
        return [reader._output(name) for name in outputs]

    def _output(self, name: str) -> Node:
        if (node := self.values.get(name)) is None:
            raise InputError(f"no node gives the output {name}")
        return node

    def _read_node(self, proto: NodeProto) -> None:
        site = Site(self, proto)
        try:
            results = self._results(site)
        except Refused as refusal:
            results = opaque.read(site, str(refusal))
        except (Unsupported, *MALFORMED) as error:
            if not self.may_not_run:
                raise
            results = opaque.read(site, str(error))
        self.values.update(zip(site.outputs, results, strict=True))

    def _results(self, site: Site) -> list[Node]:
        """A node for each output that has a name."""
        proto = site.proto
        if function := self.model.functions.get((proto.domain, proto.op_type, proto.overload)):
            return functions.call(site, function, function.attribute_proto)
        if domain_of(proto) or proto.op_type not in CLAIMED:
            raise Refused(f"gkviz has no definition of the ONNX operator {site.operator}")
        site.check()
        if proto.op_type in _READERS:
            return site.named(_READERS[proto.op_type](site))
        site.require_static_operands()
        if proto.op_type in FROM_SCHEMA:
            return functions.call_standard(site)
        return site.emit(site.named(LOWERINGS[proto.op_type].terms(site)))


def _versions(opsets: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    return {domain_of(opset): opset.version for opset in opsets}
