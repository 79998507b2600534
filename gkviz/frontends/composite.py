"""Reading the composite-kernel JSON that MindSpore's splitter hands to its cost model."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gkviz.frontends.normalise import canonical_name, normalise
from gkviz.ir import Editor, InputError, Kind, Module, Node, TensorType, Written
from gkviz.ir.calls import getitem, make_tuple, set_results
from gkviz.ir.errors import MAX_NESTING, LineError
from gkviz.ir.types import ITEMSIZE, Shape
from gkviz.ops.host import HOST
from gkviz.program.effects import order_as_created

DIALECT = "json"
_TILED_LAYOUTS = ("FRAC", "NC1HWC0", "NDC1HWC0", "C1HWNCoC0")  # other formats only name the axes


def is_from_json(node: Node) -> bool:
    return node.written is not None and node.written.dialect == DIALECT


def read_composite(text: str, name: str) -> Module:
    """A program whose entry calls the kernel in `text`. `name` is for a kernel that has none of its own."""
    try:
        kernel = json.loads(text)
    except json.JSONDecodeError as error:
        is_cut_short = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        if is_cut_short:
            raise LineError(error.lineno, "the JSON ends early; the file looks truncated") from None
        raise LineError(error.lineno, f"this is not valid JSON ({error.msg} at column {error.colno})") from None
    except RecursionError:
        raise LineError(1, f"brackets are nested past the limit of {MAX_NESTING}") from None
    except ValueError as error:
        raise LineError(1, str(error)) from None
    if not isinstance(kernel.get("op_desc"), list):
        raise LineError(1, "this JSON is not a composite kernel: it has no op_desc list")
    return _Reader(kernel, str(kernel.get("op") or name)).read()


@contextmanager
def _reading(place: str) -> Iterator[None]:
    """JSON keeps no line numbers, so faults are placed by their path in the document."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{place} has no {error}") from None
    except (TypeError, ValueError, AttributeError, OverflowError, InputError) as error:
        raise InputError(f"{place}: {error}") from None


def flat(descriptions: Any) -> list[Any]:
    """The tensors of an `input_desc` or an `output_desc`, which may be null, and whose entries may be lists."""
    tensors = []
    for entry in descriptions or ():
        if isinstance(entry, list):
            tensors.extend(entry)
        else:
            tensors.append(entry)
    return tensors


def _frozen(value: Any, depth: int = 0) -> Any:
    """A JSON value with its lists as tuples."""
    if depth > MAX_NESTING:
        raise ValueError(f"brackets are nested past the limit of {MAX_NESTING}")
    return tuple(_frozen(item, depth + 1) for item in value) if isinstance(value, list) else value


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise TypeError(f"{value!r} should be a name")
    return value


def _type(tensor: Any) -> TensorType:
    shape = tensor["shape"] or [1]
    layout = tensor.get("format") or ""
    if not isinstance(shape, list | tuple) or not all(type(size) is int for size in shape):
        raise TypeError(
            f"the shape of {tensor.get('tensor_name')} should be a list of whole numbers, not {shape!r:.60}"
        )
    return TensorType(shape, _text(tensor["data_type"]), layout if layout.startswith(_TILED_LAYOUTS) else "")


def _attrs(written: Any) -> dict[str, Any]:
    """An op's attributes, which are written as a list of entries, as a single entry, or as null."""
    if not written:
        return {}
    entries = [written] if isinstance(written, dict) else written
    return {entry["name"]: _frozen(entry["value"]) for entry in entries}


def _same_but_for_leading_ones(one: Shape, other: Shape) -> bool:
    rank = max(len(one), len(other))
    return (1,) * (rank - len(one)) + one == (1,) * (rank - len(other)) + other


class _Reader:
    """Builds a program whose entry calls one fused kernel."""

    def __init__(self, kernel: Any, name: str) -> None:
        self.kernel = kernel
        self.editor = Editor()
        self.graph = self.editor.function(name, {"graph_kernel": name}).id
        self.tensors: dict[str, Node] = {}  # by their names in the JSON
        self.used: set[int] = set()  # the nodes that an op reads or the kernel returns

    def read(self) -> Module:
        kernel, editor = self.kernel, self.editor
        with _reading("input_desc"):
            inputs = [(_text(tensor["tensor_name"]), _type(tensor)) for tensor in flat(kernel.get("input_desc"))]
            for param in editor.parameters(self.graph, inputs):
                self._define(param.name, param)
        for index, op in enumerate(kernel["op_desc"]):
            with _reading(f"op_desc[{index}]"):
                self._add_op(op)
        with _reading("the kernel"):
            outputs = [self._operand(tensor) for tensor in flat(kernel["output_desc"])]
        self.used.update(output.id for output in outputs)
        self._keep_unused_ops()
        set_results(editor, self.graph, outputs)

        self._add_entry(inputs, len(outputs))
        order_as_created(editor, [self.graph, editor.entry])
        editor.take_changes()
        return editor.snapshot()

    def _keep_unused_ops(self) -> None:
        """An op that nothing uses is still planned and run."""
        for node in self.editor.members(self.graph):
            if node.kind is Kind.APPLY and node.id not in self.used and node.op != "Assign":
                self.editor.apply(self.graph, "Depend", [node.id], node.type, attrs={"keep": True})

    def _add_entry(self, inputs: list[tuple[str, TensorType]], output_count: int) -> None:
        """The function that passes its inputs to the kernel, and returns the kernel's outputs."""
        editor = self.editor
        editor.entry = editor.function("main").id
        arguments = [param.id for param in editor.parameters(editor.entry, inputs)]
        result = editor.call(editor.entry, [self.graph, *arguments], editor.ret(self.graph).type)
        if output_count > 1:
            items = [getitem(editor, result, index) for index in range(output_count)]
            result = make_tuple(editor, editor.entry, items)
        editor.set_output(editor.entry, result)

    def _define(self, name: str, node: Node) -> None:
        if name in self.tensors:
            raise ValueError(f"the tensor {name} is defined twice")
        self.tensors[name] = node

    def _add_op(self, op: Any) -> None:
        editor, spelling = self.editor, _text(op["name"])
        results = flat(op["output_desc"])
        if len(results) != 1:
            raise ValueError(f"an op has one output, and this {spelling} has {len(results)}")
        name, type_ = _text(results[0]["tensor_name"]), _type(results[0])
        if canonical_name(spelling) in HOST:
            raise ValueError(f"{spelling} runs on the host, and cannot be part of a kernel")
        operands = [self._as_read(tensor) for tensor in flat(op["input_desc"])]
        result = None
        if spelling == "InplaceAssign":  # it stores its second operand in the first, and yields the third
            target, value, result = operands
            operands, type_ = [target, value], target.tensor
        self.used.update(operand.id for operand in operands)
        node = editor.apply(
            self.graph,
            canonical_name(spelling),
            (operand.id for operand in operands),
            type_,
            name=name if name in self.tensors else editor.unique(name),  # `_define` refuses a repeated name
            written=Written(DIALECT, spelling, _attrs(op.get("attr")), entry=op),
        )
        normalise(editor, node)
        self._define(name, result or editor[node.id])

    def _as_read(self, tensor: Any) -> Node:
        """An op may see an operand under another shape than it was made with. The op's view counts."""
        operand = self._operand(tensor)
        if operand.kind is Kind.CONSTANT or "shape" not in tensor:
            return operand
        made = operand.tensor
        seen = TensorType(tensor["shape"], made.dtype, made.layout)
        can_reshape = made.static and seen.static and made.size == seen.size
        if not can_reshape or _same_but_for_leading_ones(made.shape, seen.shape):
            return operand
        self.used.add(operand.id)
        return self.editor.apply(self.graph, "Reshape", [operand.id], seen, attrs={"shape": seen.shape})

    def _operand(self, tensor: Any) -> Node:
        if "value" in tensor:
            return self._constant(tensor["value"], _type(tensor))
        name = tensor["tensor_name"]
        if name not in self.tensors:
            raise ValueError(f"it uses {name}, which no input and no earlier op defines")
        return self.tensors[name]

    def _constant(self, written: Any, type_: TensorType) -> Node:
        """`written` lists every element, or is broadcast to the shape."""
        if type_.dtype not in ITEMSIZE:
            return self.editor.constant(_frozen(written), type_)
        if type_.size == 0:
            written = []  # the value of an empty constant is junk
        with np.errstate(all="ignore"):
            value = np.array(written).astype(type_.dtype)
        if value.size == type_.size:
            return self.editor.constant(value.reshape(type_.shape))
        return self.editor.constant(np.broadcast_to(value, type_.shape))
