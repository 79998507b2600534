"""Calls of ONNX functions. A function becomes one subgraph for each distinct set of types, constants and attributes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from onnx import AttributeProto, FunctionProto, TypeProto

from gkviz.frontends.onnx.reader import FunctionBody
from gkviz.frontends.onnx.refusals import supported
from gkviz.frontends.onnx.site import Site
from gkviz.frontends.onnx.types import write_type
from gkviz.ir import Kind, Node, TupleType
from gkviz.ir.calls import getitem, set_results
from gkviz.ops.table import require


def call(site: Site, function: FunctionProto, defaults: Iterable[AttributeProto]) -> list[Node]:
    proto, reader = site.proto, site.reader
    fits = len(proto.input) <= len(function.input) and len(proto.output) <= len(function.output)
    require(fits, f"the function has {len(function.input)} inputs and {len(function.output)} outputs")
    attributes = {attribute.name: attribute for attribute in (*defaults, *proto.attribute)}
    key = (
        (site.operator, proto.overload, site.opset, *map(bool, proto.output)),
        tuple(attribute.SerializeToString() for attribute in attributes.values()),
        tuple(operand and (operand.type, _contents(operand)) for operand in site.operands),
    )
    body = reader.bodies.get(key) or _read_body(site, function, attributes)
    # A body that took a setting from a weight suits no other call.
    if not any(param.id in reader.builder.known for param in site.editor.params(body.graph)):
        reader.bodies[key] = body

    computed = _computed(body.results)
    arguments = [body.graph, *(operand.id for operand in _computed(site.operands))]
    node = site.editor.call(reader.graph, arguments, site.editor.ret(body.graph).type, **site.fields)
    items = iter(unpacked(site, node, len(computed)))
    return [result if result.kind is Kind.CONSTANT else next(items) for result in body.results]


def call_standard(site: Site) -> list[Node]:
    """A standard operator that its own schema defines as a function."""
    schema: Any = site.schema
    if versions := [version for version in schema.context_dependent_function_opset_versions if version <= site.opset]:
        types = [(write_type(x.tensor) if x else TypeProto()).SerializeToString() for x in site.operands]
        text = schema.get_context_dependent_function_with_opset_version(
            max(versions), site.proto.SerializeToString(), types
        )
    else:
        text = schema.get_function_with_opset_version(site.opset)
    function = FunctionProto.FromString(text)
    supported(bool(function.node), f"{site.operator} of opset {site.opset} with these attributes")
    return call(site, function, (x.default_value for x in schema.attributes.values() if x.default_value.type))


def unpacked(site: Site, node: Node, count: int) -> list[Node]:
    """The results of a call, as `set_results` packed them."""
    assert count == 1 or isinstance(node.type, TupleType)
    return [node] if count == 1 else [getitem(site.editor, node, index) for index in range(count)]


def _read_body(site: Site, function: FunctionProto, attributes: dict[str, AttributeProto]) -> FunctionBody:
    editor, builder = site.editor, site.reader.builder
    graph = editor.function(str(function.name)).id
    inputs: dict[str, Node | None] = dict.fromkeys(function.input)
    for name, operand in zip(function.input, site.operands, strict=False):
        inputs[name] = operand
        if operand and operand.kind is not Kind.CONSTANT:
            (param,) = editor.parameters(graph, [(str(name), operand.type)])
            inputs[name], builder.arguments[param.id] = param, operand.id
    outputs = [name for name, given in zip(function.output, site.proto.output, strict=False) if given]
    reader = site.reader.in_function(graph, function.opset_import, attributes)
    results = reader.read(function.node, inputs, outputs, function.value_info)
    set_results(editor, graph, _computed(results))
    return FunctionBody(graph, results)


def _computed(nodes: Sequence[Node | None]) -> list[Node]:
    return [node for node in nodes if node and node.kind is not Kind.CONSTANT]


def _contents(node: Node) -> bytes | None:
    return node.value.tobytes() if isinstance(node.value, np.ndarray) else None
