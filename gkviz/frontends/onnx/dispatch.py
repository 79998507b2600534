"""Choosing how each ONNX node is read: as a call, as control flow, by a formula, or as an opaque op."""

from __future__ import annotations

from onnx import NodeProto

from gkviz.frontends.onnx import control_flow, functions, opaque, sequences
from gkviz.frontends.onnx.operators import FROM_SCHEMA, LOWERINGS
from gkviz.frontends.onnx.reader import Reader, domain_of
from gkviz.frontends.onnx.refusals import Refused
from gkviz.frontends.onnx.site import Site
from gkviz.ir import Node
from gkviz.ops import Unsupported
from gkviz.ops.meaning import MALFORMED

# These make nodes themselves, so their operands need not be tensors of known shapes.
_NODE_READERS = control_flow.READERS | sequences.READERS

# Every standard operator that gkviz has a definition of.
CLAIMED = frozenset([*LOWERINGS, *FROM_SCHEMA, *_NODE_READERS])


def read_node(reader: Reader, proto: NodeProto) -> dict[str, Node]:
    """Add an ONNX node's ops to the reader's graph, and return the node that gives each of its named outputs."""
    site = Site(reader, proto)
    try:
        results = _read_by_definition(site)
    except Refused as refusal:
        results = opaque.read(site, str(refusal))
    except (Unsupported, *MALFORMED) as error:
        if not reader.may_not_run:
            raise
        results = opaque.read(site, str(error))
    return dict(zip(site.outputs, results, strict=True))


def _read_by_definition(site: Site) -> list[Node]:
    """A node for each output that has a name. It raises Refused if gkviz cannot run the operator as it is used."""
    proto = site.proto
    function = site.reader.model.functions.get((proto.domain, proto.op_type, proto.overload))
    if function is not None:
        return functions.call(site, function, function.attribute_proto)

    is_standard = domain_of(proto) == ""
    if not is_standard or proto.op_type not in CLAIMED:
        raise Refused(f"gkviz has no definition of the ONNX operator {site.operator}")
    site.check_schema()
    if proto.op_type in _NODE_READERS:
        return site.named(_NODE_READERS[proto.op_type](site))

    site.require_static_operands()
    if proto.op_type in FROM_SCHEMA:
        return functions.call_standard(site)
    terms = LOWERINGS[proto.op_type].terms(site)
    return site.emit(site.named(terms))
