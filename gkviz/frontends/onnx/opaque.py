"""A node that gkviz cannot run. It is drawn with the types that ONNX infers or the file declares."""

from __future__ import annotations

import numpy as np
from onnx import checker, helper, numpy_helper, shape_inference

from gkviz.frontends.onnx.builder import MAX_FOLDED
from gkviz.frontends.onnx.site import Site
from gkviz.frontends.onnx.types import read_type, write_type
from gkviz.ir import UNKNOWN, Node, TensorType, TupleType, Type
from gkviz.ops import host, lookup


def read(site: Site, cause: str) -> list[Node]:
    """Add one op that keeps the `cause` for which it cannot run. Return a node for each named output."""
    types = _output_types(site)
    node = site.editor.apply(
        site.reader.graph,
        _op_name(site.operator),
        [operand.id for operand in site.given_operands],
        types[0] if len(types) == 1 else TupleType(tuple(types)),
        attrs={"cause": cause},
        **site.fields,
    )
    return site.unpack(node, len(types))


def _op_name(operator: str) -> str:
    """Under the name of one of gkviz's own ops, it would be taken for that op, so such a name gets a prefix."""
    is_taken = lookup(operator) is not None or operator in host.HOST or operator in host.ALIASES
    return f"onnx.{operator}" if is_taken else operator


def _output_types(site: Site) -> list[Type]:
    """For each named output, the inferred type or the declared one, whichever says more."""
    reader = site.reader
    inferred = _inferred_types(site)
    types = []
    for name in site.outputs:
        declared = read_type(name, reader.declared[name], reader.sizes) if name in reader.declared else UNKNOWN
        types.append(max(inferred.get(name, UNKNOWN), declared, key=_detail))
    return types


def _inferred_types(site: Site) -> dict[str, Type]:
    """The types that ONNX's shape inference gives the outputs, by name. It is empty where that fails."""
    operands = {name: operand for name, operand in zip(site.proto.input, site.operands, strict=True) if operand}
    if site.schema is None or not all(isinstance(operand.type, TensorType) for operand in operands.values()):
        return {}
    types = {name: write_type(operand.tensor) for name, operand in operands.items()}
    values = {
        name: numpy_helper.from_array(operand.value)
        for name, operand in operands.items()
        if isinstance(operand.value, np.ndarray) and operand.value.size <= MAX_FOLDED
    }
    opsets = [helper.make_opsetid(domain, version) for domain, version in site.reader.opsets.items()]
    try:
        found = shape_inference.infer_node_outputs(site.schema, site.proto, types, values, opset_imports=opsets)
        return {name: read_type(name, type_, sizes={}) for name, type_ in found.items()}
    except (shape_inference.InferenceError, checker.ValidationError, KeyError, ValueError):
        return {}


def _detail(type_: Type) -> tuple[bool, int]:
    """How much a type says, as a sort key: whether it is known at all, and then how many of its sizes are."""
    known_sizes = sum(size >= 0 for size in type_.shape) if isinstance(type_, TensorType) else 0
    return type_ != UNKNOWN, known_sizes
