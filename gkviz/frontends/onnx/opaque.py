"""A node that gkviz cannot run. It is drawn with the types that ONNX infers or the file declares."""

from __future__ import annotations

import contextlib

import numpy as np
from onnx import checker, helper, numpy_helper, shape_inference

from gkviz.frontends.onnx.builder import MAX_FOLDED
from gkviz.frontends.onnx.site import Site
from gkviz.frontends.onnx.types import read_type, write_type
from gkviz.ir import UNKNOWN, Node, TensorType, TupleType, Type
from gkviz.ir.calls import getitem
from gkviz.ops import host, lookup


def read(site: Site, cause: str) -> list[Node]:
    reader, inferred = site.reader, _inferred(site)
    declared = {x: read_type(x, reader.declared[x], reader.sizes) for x in site.outputs if x in reader.declared}
    types = [max(inferred.get(name, UNKNOWN), declared.get(name, UNKNOWN), key=_detail) for name in site.outputs]
    # Under the name of one of gkviz's own ops, it would be taken for that op.
    is_taken = lookup(site.operator) or site.operator in host.HOST or site.operator in host.ALIASES
    node = site.editor.apply(
        reader.graph,
        f"onnx.{site.operator}" if is_taken else site.operator,
        (operand.id for operand in site.operands if operand),
        types[0] if len(types) == 1 else TupleType(tuple(types)),
        attrs={"cause": cause},
        **site.fields,
    )
    return [node] if len(types) == 1 else [getitem(site.editor, node, index) for index in range(len(types))]


def _inferred(site: Site) -> dict[str, Type]:
    operands = {name: operand for name, operand in zip(site.proto.input, site.operands, strict=True) if operand}
    if site.schema and all(isinstance(operand.type, TensorType) for operand in operands.values()):
        types = {name: write_type(operand.tensor) for name, operand in operands.items()}
        values = {
            name: numpy_helper.from_array(operand.value)
            for name, operand in operands.items()
            if isinstance(operand.value, np.ndarray) and operand.value.size <= MAX_FOLDED
        }
        opsets = [helper.make_opsetid(*opset) for opset in site.reader.opsets.items()]
        with contextlib.suppress(shape_inference.InferenceError, checker.ValidationError, KeyError, ValueError):
            found = shape_inference.infer_node_outputs(site.schema, site.proto, types, values, opset_imports=opsets)
            return {name: read_type(name, type_, {}) for name, type_ in found.items()}
    return {}


def _detail(type_: Type) -> tuple[bool, int]:
    return type_ != UNKNOWN, sum(size >= 0 for size in type_.shape) if isinstance(type_, TensorType) else 0
