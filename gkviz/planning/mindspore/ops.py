"""Ops as the model sees them: by their written name, with no constants, and with ranks padded."""

from __future__ import annotations

import contextlib
import enum
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gkviz.frontends import composite
from gkviz.ir import Kind, Module, Node, TensorType
from gkviz.ir.types import Shape
from gkviz.ops.meaning import MALFORMED
from gkviz.ops.table import integers
from gkviz.planning.planner import Cluster


class Pattern(enum.IntEnum):
    """The class of an op or an area, and the relation on an edge. The rules compare them."""

    UNKNOWN = 0
    RESHAPE = 1
    ELEMWISE = 2
    BROADCAST = 3
    REDUCE = 4
    OPAQUE = 5

    def __str__(self) -> str:
        return "elementwise" if self is Pattern.ELEMWISE else self.name.lower()


_CLASSES = {
    Pattern.RESHAPE: "Flatten FlattenGrad Reshape Squeeze",
    Pattern.ELEMWISE: """Abs ACos Acosh Add AddN Asin Asinh Assign Atan Atan2 Cast CImag Complex Cos CReal Div Equal Erf
        Erfc Exp Expm1 Floor FloorDiv FloorMod Greater GreaterEqual IsFinite IsInf IsNan Less LessEqual Log LogicalAnd
        LogicalNot LogicalOr Maximum Minimum Mod Mul Neg NotEqual Pow RealDiv Reciprocal Rsqrt Select Sign Sin Sqrt
        Square Sub Tanh @ReduceInit""",
    Pattern.BROADCAST: "BroadcastTo Tile",
    Pattern.REDUCE: "Argmax Argmin ReduceMax ReduceMin ReduceSum",
    Pattern.OPAQUE: """BatchMatMul Conv2D Gather GatherNd MatMul PadAkg StandardNormal StridedSlice TensorScatterAdd
        TransData Transpose UnPadAkg UnsortedSegmentSum UserDefined""",
}
_PATTERNS = {name: pattern for pattern, names in _CLASSES.items() for name in names.split()}

# MindSpore's expander would have written these ops with ones that the model knows.
_STAND_INS = {"ExpandDims": "Reshape", "ReduceProd": "ReduceSum", "ReduceAll": "ReduceMin", "ReduceAny": "ReduceMax"}


@dataclass(eq=False)
class Op:
    """An op and the tensor that it makes. An input of the cluster is an Op with no area."""

    node: Node
    shape: Shape
    operator: str = ""  # the model's name for it
    pattern: Pattern = Pattern.UNKNOWN
    axis: tuple[int, ...] = ()
    operands: list[Op] = field(default_factory=list)
    uses: list[Op] = field(default_factory=list)  # one for each operand slot
    position: int = 0  # among the cluster's ops
    is_output: bool = False
    is_copy: bool = False
    area: Any = None  # its Group

    @property
    def size(self) -> int:
        return abs(math.prod(self.shape))

    @property
    def dtype(self) -> str:
        return getattr(self.node.type, "dtype", "")

    @property
    def nbytes(self) -> int:
        """The model reads an element's width off its dtype's name, so a bool takes no bytes."""
        bits = re.search(r"\d+$", self.dtype)
        if bits is None:
            return 0
        return self.size * (int(bits.group()) // 8)

    @property
    def is_basic(self) -> bool:
        """Whether the op, on its own, goes back to the main graph."""
        if self.operator != "MatMul":
            return self.pattern is Pattern.RESHAPE
        wants_kernel = self.node.written and self.node.written.attrs.get("Akg")
        return not (wants_kernel and self.operands and self.operands[0].dtype == "float16")

    def relation(self, operand: Op) -> Pattern:
        """How this op reads an operand."""
        if self.pattern in (Pattern.UNKNOWN, Pattern.OPAQUE):
            return Pattern.UNKNOWN
        if self.pattern is Pattern.RESHAPE or (self.pattern is Pattern.REDUCE and self.axis):
            return self.pattern
        return Pattern.ELEMWISE if operand.shape == self.shape else Pattern.BROADCAST


def load(module: Module, cluster: Cluster) -> tuple[list[Op], list[Node]]:
    """The model's ops, and the nodes that it does not see: InplaceAssigns, and reshapes that the reader added."""
    from_json = any(map(composite.is_from_json, cluster.ops))
    ops: list[Op] = []
    tensors: dict[int, Op] = {}  # by the id of the node that makes each
    hidden = []
    for node in cluster.ops:
        operands = []
        for operand in module.operands(node):
            if operand.kind is not Kind.CONSTANT:
                if operand.id not in tensors:
                    tensors[operand.id] = Op(operand, _shape(operand))
                operands.append(tensors[operand.id])

        if from_json and node.written is None and node.op == "Reshape" and operands:
            hidden.append(node)
            tensors[node.id] = operands[0]
        elif from_json and node.written and node.written.op == "InplaceAssign":
            hidden.append(node)
            stored = node.inputs[1]
            if stored in tensors:
                tensors[stored].is_output = True
        else:
            op = tensors[node.id] = _op(node, operands, position=len(ops), from_json=from_json)
            ops.append(op)
            for operand_op in operands:
                operand_op.uses.append(op)

    inside = {node.id for node in cluster.ops}
    for op in ops:
        if not op.uses or any(reader.id not in inside for reader in module.readers[op.node.id]):
            op.is_output = True
    return ops, hidden


def _op(node: Node, operands: list[Op], *, position: int, from_json: bool) -> Op:
    """An op of a composite JSON keeps the name and the axes that the file gave it."""
    written = node.written if from_json else None
    operator = written.op if written else _STAND_INS.get(node.op, node.op)
    pattern = _PATTERNS.get(operator, Pattern.UNKNOWN)
    op = Op(node, _shape(node), operator, pattern, operands=operands, position=position)
    if pattern is Pattern.REDUCE:
        attrs = written.attrs if written and "axis" in written.attrs else node.attrs
        with contextlib.suppress(*MALFORMED):  # reported if the op is ever run
            op.axis = integers(attrs.get("axis"))
    if pattern in (Pattern.ELEMWISE, Pattern.BROADCAST, Pattern.REDUCE):
        operand_rank = max((len(operand.shape) for operand in operands), default=0)
        padding = max(operand_rank - len(op.shape), 0)
        op.shape = (1,) * padding + op.shape
    return op


def _shape(node: Node) -> Shape:
    """To the model, a scalar or anything else that has no shape is of shape [1]."""
    if isinstance(node.type, TensorType) and node.type.shape:
        return node.type.shape
    return (1,)


def faults(ops: list[Op]) -> Iterator[tuple[Op, str]]:
    """Spellings that MindSpore's model stops on with an exception."""
    for op in ops:
        if not (op.node.written and op.node.written.entry):
            continue
        attrs, entry = op.node.written.attrs, op.node.written.entry
        if any("format" not in tensor for tensor in composite.flat(entry["input_desc"]) + entry["output_desc"]):
            yield op, "a tensor has no format"
        elif op.operator.startswith("Reduce") and not isinstance(attrs.get("axis"), tuple):
            yield op, "its axis is not a list of numbers in an attribute"
        elif op.operator == "MatMul" and "Akg" not in attrs and op.operands and op.operands[0].dtype == "float16":
            yield op, "it multiplies float16 and has no Akg attribute"
        elif op.operator in ("Argmax", "Argmin") and any(operand.operator for operand in op.operands):
            yield op, "it is fed by another op"
