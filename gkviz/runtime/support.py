"""What each device can do with each node."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gkviz.ir import UNKNOWN, InputError, Kind, Module, Node
from gkviz.ir.types import tensors_in
from gkviz.ops import OPS
from gkviz.ops.expansion import Expanded
from gkviz.ops.host import HOST
from gkviz.ops.meaning import specialise
from gkviz.program.adapters import Adapters

DEVICES = ("cuda", "cpu", "cuda-sim")
NOT_CAPTURED = "it is a library call, and a CUDA graph holds only generated kernels"
_HOST_WORDS = ("Scalar", "Sequence", "Tuple", "List", "ShapeCalc")


class Support(NamedTuple):
    node: str
    function: str
    adapter: str
    device: str
    has_adapter: bool
    host_only: bool  # the host deals with it, so it needs no adapter
    dynamic_shapes: bool
    sinkable: bool  # it can run with no help from the host
    warning: bool
    reason: str


def support(module: Module, devices: tuple[str, ...] = DEVICES) -> Iterator[Support]:
    adapters = Adapters(module)
    for function in module.functions:
        for node in module.order(function.id):
            if node.kind is not Kind.RETURN and not (function.is_kernel and node.kind is Kind.PARAMETER):
                yield from (node_support(module, adapters, node, device) for device in devices)


def node_support(module: Module, adapters: Adapters, node: Node, device: str) -> Support:
    adapter = adapters.name(node)
    known = node.kind is not Kind.APPLY or (adapter != "Custom" and (node.op in OPS or node.op in HOST))
    host_only = node.op not in OPS and (
        any(word in adapter for word in _HOST_WORDS) or adapter in ("Print", "switch_layer", "Switch")
    )
    if known:
        reason, runs = _obstacle(module, node, device)
    else:
        reason, runs = f"gkviz has no adapter for {adapter}", False
        if host_only:
            reason = "tuple, list, sequence and scalar ops run on the host only"
    fixed = node.op == "Reshape" and -1 not in (node.attrs.get("shape") or (-1,))
    note = reason or ("its target shape is written out, so it takes one size only" if fixed else "")
    abilities = (known, host_only, known and not fixed, known and not reason)
    return Support(node.name, module[node.graph].name, adapter, device, *abilities, not (runs or host_only), note)


def _obstacle(module: Module, node: Node, device: str) -> tuple[str, bool]:
    """Why a node that has an adapter cannot be sunk, and whether it runs all the same."""
    operands = module.operands(node)
    if node.op == "Print":
        return "printing needs its operands on the host", True
    if (op := OPS.get(node.op)) is None:
        return "", True
    if op.arity is not None and (computed := [x for x in operands[op.arity :] if x.kind is not Kind.CONSTANT]):
        return f"its attribute input {computed[0].name} is not a constant", False
    if untyped := [x for x in operands if x.type == UNKNOWN]:
        return f"the type of its input {untyped[0].name or 'constant'} is not known", True
    try:
        if all(tensor.static for x in operands for tensor in tensors_in(x.type)):
            specialise(node, [x.type for x in operands])
    except InputError as error:
        return str(error).partition(": ")[2], False
    if device == "cuda" and not op.fusible and not isinstance(op, Expanded):
        return NOT_CAPTURED, True
    return "", True


def steering_node(module: Module) -> Node | None:
    """The first node that needs the host to decide what runs next, or to print. None if the program has none."""
    for node in module.order(module.entry):
        is_call = node.kind is Kind.CALL and not module.calls_kernel(node)
        has_computed_index = node.op == "TupleGetItem" and module.operands(node)[-1].kind is not Kind.CONSTANT
        if is_call or has_computed_index or node.op in ("Switch", "switch_layer", "Print"):
            return node
    return None


def capture_obstacle(module: Module) -> str:
    """Why a program cannot be one CUDA graph, or an empty string."""
    steering = steering_node(module)
    if steering is not None and steering.op != "Print":
        return f"{steering.name} is control flow, which the host steers"
    for row in support(module, ("cuda",)):
        if not row.sinkable:
            return f"{row.node} cannot be sunk: {row.reason}"
    return ""
