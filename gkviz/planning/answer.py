"""Writing a plan as a cost model's answer."""

from __future__ import annotations

import copy
from collections import defaultdict
from typing import Any

from gkviz.frontends.composite import flat
from gkviz.ir import TensorType
from gkviz.planning.mindspore import ops as model_ops
from gkviz.planning.plan import Plan
from gkviz.planning.planner import OpGraph
from gkviz.planning.protocol import output_name

_REWRITTEN = ("buffer_stitch", "recompute_ops")


def write_answer(kernel: Any, graph: OpGraph, plan: Plan) -> dict[str, Any]:
    """The answer for `kernel`, the parsed JSON that `graph` was read from."""
    aliases: dict[str, Any] = {}  # an InplaceAssign's result is its third operand
    entries = {}
    for entry in kernel["op_desc"]:
        resolved = entries[output_name(entry)] = _resolved(entry, aliases)
        if _is_store(entry):
            aliases[output_name(entry)] = flat(resolved["input_desc"])[2]
    position = {name: index for index, name in enumerate(entries)}
    padded = {
        op.node.name: list(op.shape) for cluster in graph.clusters for op in model_ops.load(graph.module, cluster)[0]
    }
    areas = [(area, [name for name in area.ops + area.recomputed if name in entries]) for area in plan.areas]
    areas = [(area, sorted(names, key=position.__getitem__)) for area, names in areas if names]
    read_by: dict[str, set[int]] = defaultdict(set)
    for index, (area, names) in enumerate(areas):
        for tensor in (tensor for name in names for tensor in _operands(entries[name]) if not _is_store(entries[name])):
            if tensor["tensor_name"] not in area.recomputed:
                read_by[tensor["tensor_name"]].add(index)
    stored = {
        _operands(entry)[1]["tensor_name"]
        for entry in entries.values()
        if _is_store(entry) and len(_operands(entry)) > 1
    }
    outputs = [tensor["tensor_name"] for tensor in flat(kernel["output_desc"])]
    wanted = {*outputs, *stored, *(aliases[name].get("tensor_name") for name in outputs if name in aliases)}
    types = {node.name: node.type for node in graph.module.nodes.values() if isinstance(node.type, TensorType)}

    def brief(tensor: Any) -> dict[str, Any]:
        name = tensor["tensor_name"]
        shape = padded.get(name) or tensor.get("shape") or list(types[name].shape)
        return {"data_type": tensor.get("data_type") or types[name].dtype, "shape": shape, "tensor_name": name}

    graphs = []
    for index, (area, names) in enumerate(areas):
        leaving = [name for name in names if name in area.ops and (name in wanted or read_by[name] != {index})]
        carriers = [
            flat(entries[name]["output_desc"])[0]
            for name in leaving
            if name not in stored and not _is_store(entries[name])
        ]
        ops = [_store(entries[name], carriers) if _is_store(entries[name]) else entries[name] for name in names]
        inputs = {
            tensor["tensor_name"]: tensor
            for op in ops
            for tensor in _operands(op)
            if tensor["tensor_name"] not in names
        }
        described = {key: value for key, value in kernel.items() if key not in _REWRITTEN} | {
            "op": f"{kernel.get('op', '')}_{index}",
            "op_desc": ops,
            "input_desc": [[brief(tensor)] for tensor in inputs.values()],
            "output_desc": [brief(flat(op["output_desc"])[0]) for op in ops if output_name(op) in leaving],
        }
        marks = {"stitch_op": list(area.stitch), "stitch_atomic_op": list(area.atomic_stitch)}
        if any(marks.values()):
            described["buffer_stitch"] = {key: value for key, value in marks.items() if value}
        if area.recomputed:
            described["recompute_ops"] = list(area.recomputed)
        graphs.append(described)
    return {"multi_graph": len(graphs) > 1, "graph_desc": graphs, "graph_mode": [area.mode for area, _ in areas]}


def _resolved(entry: Any, aliases: dict[str, Any]) -> Any:
    operands = flat(entry["input_desc"])
    if not any(tensor.get("tensor_name") in aliases for tensor in operands):
        return entry
    return entry | {"input_desc": [[aliases.get(tensor.get("tensor_name"), tensor)] for tensor in operands]}


def _is_store(entry: Any) -> bool:
    return bool(entry["name"] == "InplaceAssign")


def _operands(entry: Any) -> list[Any]:
    return [tensor for tensor in flat(entry["input_desc"]) if "value" not in tensor]


def _store(entry: Any, carriers: list[Any]) -> Any:
    """An InplaceAssign stays alive by yielding the area's last real output, or failing that, a fake one."""
    entry = copy.deepcopy(entry)
    target, value, old = flat(entry["input_desc"])
    carried = {key: (carriers[-1] if carriers else value)[key] for key in ("data_type", "shape")}
    third = (
        {key: item for key, item in old.items() if key != "value"}
        | (carriers[-1] if carriers else value)
        | {"name": "input_2"}
    )
    entry["input_desc"] = [[target], [value], [third]]
    entry["attr"] = {"name": "fake_output", "value": not carriers}
    flat(entry["output_desc"])[0].update(carried)
    return entry
