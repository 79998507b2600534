"""One ONNX node as it is being read: its operands, its attributes and its schema."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeVar

from onnx import NodeProto, SparseTensorProto, TensorProto, defs, helper

from gkviz.frontends.onnx.origins import origin
from gkviz.frontends.onnx.reader import Reader, domain_of
from gkviz.frontends.onnx.refusals import Refused, supported
from gkviz.ir import Node, TensorType
from gkviz.ir.types import ITEMSIZE, Array
from gkviz.ops.expansion import Term
from gkviz.ops.table import require

T = TypeVar("T")

FIRST_OPSET = 11


def term_of(node: Node) -> Term:
    if not (isinstance(node.type, TensorType) and node.type.static):
        raise Refused(f"the type of an operand, {node.type}, leaves its shape unknown until the model runs")
    supported(node.tensor.dtype in ITEMSIZE, f"the dtype {node.tensor.dtype}")
    return Term(node.tensor, constant=node.value, position=node.id)


class Site:
    def __init__(self, reader: Reader, proto: NodeProto) -> None:
        self.reader, self.editor = reader, reader.builder.editor
        self.proto = _with_attributes_of_call(proto, reader)
        self.operator = f"{domain_of(proto)}.{proto.op_type}".removeprefix(".")
        self.outputs = [name for name in proto.output if name]
        require(bool(proto.op_type) and domain_of(proto) in reader.opsets, "its operator is in no opset of the model")
        self.opset = reader.opsets[domain_of(proto)]
        for name in proto.input:
            require(not name or name in reader.values, f"no earlier node gives its input {name}")
        self.operands: list[Node | None] = [reader.values[name] if name else None for name in proto.input]

    @cached_property
    def schema(self) -> defs.OpSchema | None:
        return _schema(self.proto, self.opset)

    @cached_property
    def attributes(self) -> dict[str, Any]:
        return {
            attribute.name: self._plain(helper.get_attribute_value(attribute)) for attribute in self.proto.attribute
        }

    @cached_property
    def fields(self) -> dict[str, Any]:
        """What every op that is made of this node keeps of it."""
        return origin(self.proto, self.operator, self.attributes)

    def _plain(self, value: Any) -> Any:
        if isinstance(value, TensorProto):
            return self.reader.model.array(value)
        if isinstance(value, SparseTensorProto):
            return self.reader.model.dense(value)
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        return tuple(map(self._plain, value)) if isinstance(value, list) else value

    def check_schema(self) -> None:
        """Hold a standard operator to its schema, so that what reads it can trust its form."""
        proto, schema, first = self.proto, self.schema, _schema(self.proto, FIRST_OPSET)
        if schema is None:
            raise Refused(f"opset {self.opset} has no operator {proto.op_type}")
        supported(
            first is None or schema.since_version >= first.since_version,
            f"{proto.op_type} of opset {self.opset}, which onnx.version_converter can bring to {FIRST_OPSET},",
        )
        require(schema.min_input <= len(proto.input) <= schema.max_input, f"it has {len(proto.input)} inputs")
        require(schema.min_output <= len(proto.output) <= schema.max_output, f"it has {len(proto.output)} outputs")
        for position, operand in enumerate(self.operands):
            formal = schema.inputs[min(position, len(schema.inputs) - 1)]
            optional = formal.option == defs.OpSchema.FormalParameterOption.Optional
            require(optional or operand is not None, f"its input {formal.name} is missing")
        formals: dict[str, Any] = schema.attributes
        for attribute in proto.attribute:
            supported(attribute.name in formals, f"the attribute {attribute.name}")
            require(attribute.type == formals[attribute.name].type.value, f"{attribute.name} has the wrong type")
        for name, formal_attribute in formals.items():
            require(not formal_attribute.required or name in self.attributes, f"the attribute {name} is missing")

    def require_static_operands(self) -> None:
        for operand in filter(None, self.operands):
            term_of(operand)

    def term(self, position: int) -> Term | None:
        operand = self.operands[position]
        return operand and term_of(operand)

    def known(self, position: int) -> Array | None:
        """The value of an input that is a setting, such as a shape."""
        if position >= len(self.operands) or (operand := self.operands[position]) is None:
            return None
        if (value := self.reader.builder.value(operand)) is None:
            assert self.schema
            raise Refused(f"its input {self.schema.inputs[position].name} must be known before the model runs")
        return value

    def named(self, results: Sequence[T]) -> list[T]:
        """Those of an operator's results that this node gives a name."""
        for position, name in enumerate(self.proto.output):
            if name and position >= len(results):
                assert self.schema
                formals = self.schema.outputs
                require(position < len(formals), f"it gives {len(results)} outputs, not {len(self.proto.output)}")
                raise Refused(f"the output {formals[position].name} is not supported")
        return [result for name, result in zip(self.proto.output, results, strict=False) if name]

    def emit(self, terms: Sequence[Term], graph: int = 0) -> list[Node]:
        return self.reader.builder.emit(graph or self.reader.graph, terms, self.fields)


def _schema(proto: NodeProto, opset: int) -> defs.OpSchema | None:
    try:
        return defs.get_schema(proto.op_type, opset, domain_of(proto))
    except defs.SchemaError:
        return None


def _with_attributes_of_call(proto: NodeProto, reader: Reader) -> NodeProto:
    """In a function, an attribute may stand for one of the call's. If the call has none such, it is left out."""
    if not any(attribute.ref_attr_name for attribute in proto.attribute):
        return proto
    resolved = NodeProto()
    resolved.CopyFrom(proto)
    del resolved.attribute[:]
    for attribute in proto.attribute:
        given = reader.attributes.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute
        if given is not None:
            resolved.attribute.append(given)
            resolved.attribute[-1].name = attribute.name
    return resolved
