"""Calls of ONNX functions. A function becomes one subgraph for each distinct set of types, constants and attributes."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import AttributeProto, FunctionProto, TypeProto

from gkviz.frontends.onnx.reader import FunctionBody
from gkviz.frontends.onnx.refusals import supported
from gkviz.frontends.onnx.site import Site
from gkviz.frontends.onnx.types import write_type
from gkviz.ir import Kind, Node
from gkviz.ir.calls import set_results
from gkviz.ops.table import require


def call(site: Site, function: FunctionProto, defaults: Iterable[AttributeProto]) -> list[Node]:
    """Call a function, whose attributes have these `defaults`. Its body is read unless a like call was seen before.

    Constants cross no call: a constant operand is folded into the body, and a constant result is used directly.
    """
    proto, reader, editor = site.proto, site.reader, site.editor
    fits = len(proto.input) <= len(function.input) and len(proto.output) <= len(function.output)
    require(fits, f"the function has {len(function.input)} inputs and {len(function.output)} outputs")
    attributes = {attribute.name: attribute for attribute in (*defaults, *proto.attribute)}
    key = _signature(site, attributes)
    body = reader.bodies.get(key) or _read_body(site, function, attributes)
    # A body that took a setting from a weight suits no other call.
    if not any(param.id in reader.builder.known for param in editor.params(body.graph)):
        reader.bodies[key] = body

    arguments = [operand.id for operand in _computed(site.operands)]
    node = editor.call(reader.graph, [body.graph, *arguments], editor.ret(body.graph).type, **site.fields)
    returned = iter(site.unpack(node, len(_computed(body.results))))
    return [result if result.kind is Kind.CONSTANT else next(returned) for result in body.results]


def call_standard(site: Site) -> list[Node]:
    """Call a standard operator that its own schema defines as a function."""
    schema: Any = site.schema
    function = FunctionProto.FromString(_serialised_definition(site, schema))
    supported(bool(function.node), f"{site.operator} of opset {site.opset} with these attributes")
    defaults = [formal.default_value for formal in schema.attributes.values() if formal.default_value.type]
    return call(site, function, defaults)


def _serialised_definition(site: Site, schema: Any) -> Any:
    """The bytes of the schema's function. Some schemas write theirs to suit the node's attributes and types."""
    versions = [version for version in schema.context_dependent_function_opset_versions if version <= site.opset]
    if not versions:
        return schema.get_function_with_opset_version(site.opset)
    types = [write_type(operand.tensor) if operand else TypeProto() for operand in site.operands]
    return schema.get_context_dependent_function_with_opset_version(
        max(versions), site.proto.SerializeToString(), [type_.SerializeToString() for type_ in types]
    )


def _signature(site: Site, attributes: Mapping[str, AttributeProto]) -> Hashable:
    """All that a function's body can depend on. Calls with the same signature share one subgraph."""
    named_outputs = tuple(bool(name) for name in site.proto.output)
    settings = tuple(attribute.SerializeToString() for attribute in attributes.values())
    operands = tuple((operand.type, _contents(operand)) if operand else None for operand in site.operands)
    return site.operator, site.proto.overload, site.opset, named_outputs, settings, operands


def _read_body(site: Site, function: FunctionProto, attributes: dict[str, AttributeProto]) -> FunctionBody:
    editor, builder = site.editor, site.reader.builder
    graph = editor.function(str(function.name)).id
    inputs: dict[str, Node | None] = dict.fromkeys(function.input)
    for name, operand in zip(function.input, site.operands, strict=False):
        if operand is None or operand.kind is Kind.CONSTANT:
            inputs[name] = operand
        else:
            (param,) = editor.parameters(graph, [(str(name), operand.type)])
            inputs[name] = param
            builder.arguments[param.id] = operand.id
    outputs = [name for name, given in zip(function.output, site.proto.output, strict=False) if given]
    reader = site.reader.in_function(graph, function.opset_import, attributes)
    results = reader.read(function.node, inputs, outputs, function.value_info)
    set_results(editor, graph, _computed(results))
    return FunctionBody(graph, results)


def _computed(nodes: Sequence[Node | None]) -> list[Node]:
    """Those of `nodes` that are neither constants nor left out."""
    return [node for node in nodes if node and node.kind is not Kind.CONSTANT]


def _contents(node: Node) -> bytes | None:
    return node.value.tobytes() if isinstance(node.value, np.ndarray) else None
