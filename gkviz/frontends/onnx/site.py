"""One ONNX node as it is being read: its operands, its attributes and its schema."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeVar

from onnx import NodeProto, SparseTensorProto, TensorProto, defs, helper

from gkviz.frontends.onnx.origins import origin
from gkviz.frontends.onnx.reader import Reader, domain_of
from gkviz.frontends.onnx.refusals import Refused, supported
from gkviz.ir import Node, TensorType, TupleType
from gkviz.ir.calls import getitem
from gkviz.ir.types import ITEMSIZE, Array
from gkviz.ops.expansion import Term
from gkviz.ops.table import require

T = TypeVar("T")

FIRST_OPSET = 11  # the oldest form of an operator that the formulas read


def term_of(node: Node) -> Term:
    """A node as an operand of a formula. It refuses any but a tensor of a known shape and a supported dtype."""
    if not (isinstance(node.type, TensorType) and node.type.static):
        raise Refused(f"the type of an operand, {node.type}, leaves its shape unknown until the model runs")
    supported(node.tensor.dtype in ITEMSIZE, f"the dtype {node.tensor.dtype}")
    return Term(node.tensor, constant=node.value, position=node.id)


class Site:
    """An ONNX node, with its inputs looked up in the reader's scope."""

    def __init__(self, reader: Reader, proto: NodeProto) -> None:
        self.reader = reader
        self.editor = reader.builder.editor
        self.proto = _with_attributes_of_call(proto, reader)
        domain = domain_of(proto)
        self.operator = f"{domain}.{proto.op_type}".removeprefix(".")
        self.outputs = [name for name in proto.output if name]
        require(bool(proto.op_type) and domain in reader.opsets, "its operator is in no opset of the model")
        self.opset = reader.opsets[domain]
        for name in proto.input:
            require(not name or name in reader.values, f"no earlier node gives its input {name}")
        # None stands for an optional input that is left out.
        self.operands: list[Node | None] = [reader.values[name] if name else None for name in proto.input]

    @property
    def given_operands(self) -> list[Node]:
        """The operands, without those that are left out."""
        return [operand for operand in self.operands if operand is not None]

    @cached_property
    def schema(self) -> defs.OpSchema | None:
        return _schema(self.proto, self.opset)

    @cached_property
    def attributes(self) -> dict[str, Any]:
        """The attributes as Python values. A subgraph stays a GraphProto."""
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
        if isinstance(value, list):
            return tuple(self._plain(item) for item in value)
        return value

    def check_schema(self) -> None:
        """Hold a standard operator to its schema, so that what reads it can trust its form."""
        proto, schema = self.proto, self.schema
        if schema is None:
            raise Refused(f"opset {self.opset} has no operator {proto.op_type}")
        oldest = _schema(proto, FIRST_OPSET)
        supported(
            oldest is None or schema.since_version >= oldest.since_version,
            f"{proto.op_type} of opset {self.opset}, which onnx.version_converter can bring to {FIRST_OPSET},",
        )
        require(schema.min_input <= len(proto.input) <= schema.max_input, f"it has {len(proto.input)} inputs")
        require(schema.min_output <= len(proto.output) <= schema.max_output, f"it has {len(proto.output)} outputs")
        self._check_inputs(schema.inputs)
        self._check_attributes(schema.attributes)

    def _check_inputs(self, formals: Sequence[defs.OpSchema.FormalParameter]) -> None:
        for position, operand in enumerate(self.operands):
            formal = formals[min(position, len(formals) - 1)]  # the last may be variadic
            is_optional = formal.option == defs.OpSchema.FormalParameterOption.Optional
            require(is_optional or operand is not None, f"its input {formal.name} is missing")

    def _check_attributes(self, formals: dict[str, Any]) -> None:
        for attribute in self.proto.attribute:
            supported(attribute.name in formals, f"the attribute {attribute.name}")
            require(attribute.type == formals[attribute.name].type.value, f"{attribute.name} has the wrong type")
        for name, formal in formals.items():
            require(not formal.required or name in self.attributes, f"the attribute {name} is missing")

    def require_static_operands(self) -> None:
        """Refuse the node unless a formula can take each of its operands."""
        for operand in self.given_operands:
            term_of(operand)

    def operand(self, position: int) -> Node | None:
        """An input, or None if it is left out, whether by an empty name or by a shorter list."""
        return self.operands[position] if position < len(self.operands) else None

    def term(self, position: int) -> Term | None:
        operand = self.operand(position)
        return None if operand is None else term_of(operand)

    def known(self, position: int) -> Array | None:
        """The value of an input that is a setting, such as a shape, or None if it is left out.

        It refuses the node if the value depends on the model's inputs.
        """
        operand = self.operand(position)
        if operand is None:
            return None
        value = self.reader.builder.value(operand)
        if value is None:
            assert self.schema
            raise Refused(f"its input {self.schema.inputs[position].name} must be known before the model runs")
        return value

    def named(self, results: Sequence[T]) -> list[T]:
        """Those of an operator's results that this node gives a name. It refuses a node that names one more."""
        for position, name in enumerate(self.proto.output):
            if name and position >= len(results):
                assert self.schema
                formals = self.schema.outputs
                require(position < len(formals), f"it gives {len(results)} outputs, not {len(self.proto.output)}")
                raise Refused(f"the output {formals[position].name} is not supported")
        return [result for name, result in zip(self.proto.output, results, strict=False) if name]

    def emit(self, terms: Sequence[Term], *, graph: int | None = None) -> list[Node]:
        """Add the ops of some formulas to `graph`, by default the one being read. Return a node for each term."""
        return self.reader.builder.emit(graph or self.reader.graph, terms, self.fields)

    def unpack(self, node: Node, count: int) -> list[Node]:
        """The `count` results of a call or an op. One result is the node itself, and more are items of a tuple."""
        if count == 1:
            return [node]
        assert isinstance(node.type, TupleType)
        return [getitem(self.editor, node, index) for index in range(count)]


def _schema(proto: NodeProto, opset: int) -> defs.OpSchema | None:
    try:
        return defs.get_schema(proto.op_type, opset, domain_of(proto))
    except defs.SchemaError:
        return None


def _with_attributes_of_call(proto: NodeProto, reader: Reader) -> NodeProto:
    """In a function, an attribute may stand for one of the call's. If the call lacks it, it is left out."""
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
