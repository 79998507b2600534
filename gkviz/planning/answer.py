"""Writing a plan as a cost model's answer."""

from __future__ import annotations

import copy
from collections import defaultdict
from typing import Any

from gkviz.frontends.composite import flat
from gkviz.ir import TensorType
from gkviz.planning.mindspore import ops as model_ops
from gkviz.planning.plan import Area, Plan
from gkviz.planning.planner import OpGraph
from gkviz.planning.protocol import output_name

_PER_AREA_KEYS = ("buffer_stitch", "recompute_ops")  # an area's graph does not inherit these from the kernel


def write_answer(kernel: Any, graph: OpGraph, plan: Plan) -> dict[str, Any]:
    """The answer for `kernel`, the parsed JSON that `graph` was read from."""
    writer = _Writer(kernel, graph, plan)
    graphs = [writer.graph_desc(index) for index in range(len(writer.areas))]
    return {"multi_graph": len(graphs) > 1, "graph_desc": graphs, "graph_mode": [area.mode for area in writer.areas]}


class _Writer:
    """In the JSON, an op is an `op_desc` entry, and goes by the name of its output tensor, as it does in the plan."""

    def __init__(self, kernel: Any, graph: OpGraph, plan: Plan) -> None:
        self._kernel = kernel
        self._entries, aliases = _resolved_entries(kernel)
        self._position = {name: index for index, name in enumerate(self._entries)}
        self.areas = [area for area in plan.areas if self._names_in(area)]

        self._stored: set[str] = set()  # the values that an InplaceAssign writes
        for entry in self._entries.values():
            if _is_store(entry) and len(_operands(entry)) > 1:
                self._stored.add(_operands(entry)[1]["tensor_name"])
        outputs = [tensor["tensor_name"] for tensor in flat(kernel["output_desc"])]
        aliased_outputs = [aliases[name].get("tensor_name") for name in outputs if name in aliases]
        self._results = {*outputs, *aliased_outputs, *self._stored}

        self._read_by: dict[str, set[int]] = defaultdict(set)  # the areas that read each tensor, and have no copy
        for index, area in enumerate(self.areas):
            for name in self._names_in(area):
                if _is_store(self._entries[name]):
                    continue
                for tensor in _operands(self._entries[name]):
                    if tensor["tensor_name"] not in area.recomputed:
                        self._read_by[tensor["tensor_name"]].add(index)

        self._types = {
            node.name: node.type for node in graph.module.nodes.values() if isinstance(node.type, TensorType)
        }
        self._padded_shapes: dict[str, list[int]] = {}  # as MindSpore's model pads their ranks
        for cluster in graph.clusters:
            ops, _ = model_ops.load(graph.module, cluster)
            self._padded_shapes.update((op.node.name, list(op.shape)) for op in ops)

    def graph_desc(self, index: int) -> dict[str, Any]:
        """One area, as a composite kernel of its own."""
        area = self.areas[index]
        entries = {name: self._entries[name] for name in self._names_in(area)}
        outputs = [name for name in entries if name in area.ops and self._leaves(name, index)]
        real_outputs = [name for name in outputs if name not in self._stored and not _is_store(entries[name])]
        last_output = _output(entries[real_outputs[-1]]) if real_outputs else None
        ops = {name: _store(entry, last_output) if _is_store(entry) else entry for name, entry in entries.items()}
        inputs = {}
        for op in ops.values():
            for tensor in _operands(op):
                if tensor["tensor_name"] not in ops:
                    inputs[tensor["tensor_name"]] = tensor

        described = {key: value for key, value in self._kernel.items() if key not in _PER_AREA_KEYS}
        described["op"] = f"{self._kernel.get('op', '')}_{index}"
        described["op_desc"] = list(ops.values())
        described["input_desc"] = [[self._tensor_desc(tensor)] for tensor in inputs.values()]
        described["output_desc"] = [self._tensor_desc(_output(ops[name])) for name in outputs]
        stitches = {"stitch_op": area.stitch, "stitch_atomic_op": area.atomic_stitch}
        if area.stitch or area.atomic_stitch:
            described["buffer_stitch"] = {key: list(names) for key, names in stitches.items() if names}
        if area.recomputed:
            described["recompute_ops"] = list(area.recomputed)
        return described

    def _names_in(self, area: Area) -> list[str]:
        """An area's ops and copies in the JSON's order, without those that the reader added."""
        return sorted((name for name in area.computed if name in self._entries), key=self._position.__getitem__)

    def _leaves(self, name: str, index: int) -> bool:
        """Whether an op's result is an output of its area. So is one that nothing reads."""
        return name in self._results or self._read_by[name] != {index}

    def _tensor_desc(self, tensor: Any) -> dict[str, Any]:
        name = tensor["tensor_name"]
        shape = self._padded_shapes.get(name) or tensor.get("shape") or list(self._types[name].shape)
        return {"data_type": tensor.get("data_type") or self._types[name].dtype, "shape": shape, "tensor_name": name}


def _resolved_entries(kernel: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The entries by name, and the aliases. An InplaceAssign's result is its third operand, so readers take that."""
    entries: dict[str, Any] = {}
    aliases: dict[str, Any] = {}
    for entry in kernel["op_desc"]:
        operands = flat(entry["input_desc"])
        if any(tensor.get("tensor_name") in aliases for tensor in operands):
            operands = [aliases.get(tensor.get("tensor_name"), tensor) for tensor in operands]
            entry = entry | {"input_desc": [[tensor] for tensor in operands]}
        entries[output_name(entry)] = entry
        if _is_store(entry):
            aliases[output_name(entry)] = operands[2]
    return entries, aliases


def _is_store(entry: Any) -> bool:
    return bool(entry["name"] == "InplaceAssign")


def _operands(entry: Any) -> list[Any]:
    """The tensors that an entry reads, constants aside."""
    return [tensor for tensor in flat(entry["input_desc"]) if "value" not in tensor]


def _output(entry: Any) -> Any:
    return flat(entry["output_desc"])[0]


def _store(entry: Any, last_output: Any) -> Any:
    """An InplaceAssign stays alive by yielding the area's last real output, or if that is None, a fake one."""
    entry = copy.deepcopy(entry)
    target, value, old_result = flat(entry["input_desc"])
    yielded = value if last_output is None else last_output
    result = {key: item for key, item in old_result.items() if key != "value"} | yielded | {"name": "input_2"}
    entry["input_desc"] = [[target], [value], [result]]
    entry["attr"] = {"name": "fake_output", "value": last_output is None}
    _output(entry).update(data_type=yielded["data_type"], shape=yielded["shape"])
    return entry
