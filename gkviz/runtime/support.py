"""What each device can do with each node."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gkviz.ir import UNKNOWN, InputError, Kind, Module, Node
from gkviz.ir.types import tensors_in
from gkviz.ops import OPS
from gkviz.ops.host import HOST
from gkviz.ops.meaning import specialise
from gkviz.program.adapters import Adapters

DEVICES = ("cuda", "cpu", "cuda-sim")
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
    if device == "cuda" and op.index_limit:
        return "its indices are checked on the host, which waits for the GPU", True
    return "", True
