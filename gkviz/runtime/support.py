"""What each device can do with each node, and so whether a program can be one CUDA graph."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gkviz.ir import UNKNOWN, Kind, Module, Node
from gkviz.ir.types import tensors_in
from gkviz.kernels.nest import is_generated
from gkviz.ops import OPS
from gkviz.ops.expansion import Expanded
from gkviz.ops.host import HOST
from gkviz.ops.meaning import CannotRun, specialise
from gkviz.program.adapters import Adapters

DEVICES = ("cuda", "cpu", "cuda-sim")
NOT_CAPTURED = "it is a library call, and a CUDA graph holds only generated kernels"

# MindSpore leaves an op to the host if its name holds one of these words.
_HOST_WORDS = ("Scalar", "Sequence", "Tuple", "List", "ShapeCalc")
_BRANCHES = ("Switch", "switch_layer")
# The other ops for which the host reads a tensor's values.
_READ_BY_THE_HOST = {
    "Print": "printing needs its operands on the host",
    "ScalarCheck": "a Python int is checked for overflow on the host",
}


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


class _Obstacle(NamedTuple):
    """Why a node cannot be sunk."""

    reason: str
    stops_a_run: bool = False


def support(module: Module, devices: tuple[str, ...] = DEVICES) -> Iterator[Support]:
    adapters = Adapters(module)
    for function in module.functions:
        for node in module.order(function.id):
            is_kernel_parameter = function.is_kernel and node.kind is Kind.PARAMETER
            if node.kind is not Kind.RETURN and not is_kernel_parameter:
                for device in devices:
                    yield _node_support(module, node, adapters.name(node), device)


def capture_obstacle(module: Module) -> str:
    """Why a program cannot be one CUDA graph, or an empty string."""
    for row in support(module, ("cuda",)):
        if not row.sinkable:
            return f"{row.node} cannot be sunk: {row.reason}"
    return ""


def is_steered(module: Module) -> bool:
    """Whether the host must take part in a run, to decide what comes next or to read a value."""
    return any(node.op in _READ_BY_THE_HOST or _is_control_flow(module, node) for node in module.order(module.entry))


def _is_control_flow(module: Module, node: Node) -> bool:
    if node.kind is Kind.CALL:
        return not module.calls_kernel(node)
    if node.op == "TupleGetItem":
        return any(index.kind is not Kind.CONSTANT for index in module.operands(node)[1:])
    return node.op in _BRANCHES


def _node_support(module: Module, node: Node, adapter: str, device: str) -> Support:
    is_defined = node.op in OPS or node.op in HOST
    has_adapter = node.kind is not Kind.APPLY or (is_defined and adapter != "Custom")
    is_host_op = any(word in adapter for word in _HOST_WORDS) or adapter in ("Print", *_BRANCHES)
    host_only = is_host_op and node.op not in OPS
    if has_adapter:
        obstacle = _obstacle(module, node, device)
    elif host_only:
        obstacle = _Obstacle("tuple, list, sequence and scalar ops run on the host only")
    else:
        obstacle = _Obstacle(f"gkviz has no adapter for {adapter}", stops_a_run=True)

    target = node.attrs.get("shape") if node.op == "Reshape" else None
    takes_one_size = bool(target) and -1 not in (target or ())
    if obstacle:
        reason = obstacle.reason
    else:
        reason = "its target shape is written out, so it takes one size only" if takes_one_size else ""
    return Support(
        node=node.name,
        function=module[node.graph].name,
        adapter=adapter,
        device=device,
        has_adapter=has_adapter,
        host_only=host_only,
        dynamic_shapes=has_adapter and not takes_one_size,
        sinkable=obstacle is None,
        warning=obstacle is not None and obstacle.stops_a_run,
        reason=reason,
    )


def _obstacle(module: Module, node: Node, device: str) -> _Obstacle | None:
    if node.op in _READ_BY_THE_HOST:
        return _Obstacle(_READ_BY_THE_HOST[node.op])
    if device == "cuda" and _is_control_flow(module, node):
        return _Obstacle("it is control flow, which the host steers")
    op = OPS.get(node.op)
    if op is None:
        return None

    operands = module.operands(node)
    for attribute in operands[op.arity :] if op.arity is not None else ():
        if attribute.kind is not Kind.CONSTANT:
            return _Obstacle(f"its attribute input {attribute.name} is not a constant", stops_a_run=True)
    for operand in operands:
        if operand.type == UNKNOWN:
            return _Obstacle(f"the type of its input {operand.name or 'constant'} is not known")
    is_static = all(tensor.static for operand in operands for tensor in tensors_in(operand.type))
    if is_static:
        try:
            specialise(node, [operand.type for operand in operands])
        except CannotRun as error:
            return _Obstacle(error.cause, stops_a_run=True)
    if device == "cuda" and not isinstance(op, Expanded):
        is_library_call = not is_generated(node, module.nodes) if is_static else not op.fusible
        if is_library_call:
            return _Obstacle(NOT_CAPTURED)
    return None
