"""Planners that speak the splitter's JSON protocol: any function of two strings, or an answer that was saved."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gkviz.frontends.composite import flat
from gkviz.frontends.composite_writer import write_composite
from gkviz.ir import Decision, Explanation, Node, PlanError
from gkviz.ir.errors import described
from gkviz.planning import sentences
from gkviz.planning.area_graph import CyclicPlan, check_cover, running_order
from gkviz.planning.plan import Area, Plan
from gkviz.planning.planner import Cluster, OpGraph, Proposal, alone
from gkviz.planning.simple import describe

FLAG_NAMES = {"stitch": "enable_stitch_fusion", "recompute": "enable_recompute_fusion", "dump_as_text": "dump_as_text"}


@dataclass(frozen=True)
class ProtocolPlanner:
    """Asks `function(kernel_json, flags_json)` about each cluster. One that it fails on stays whole."""

    function: Callable[[str, str], str | None]
    stitch: bool = False
    recompute: bool = True
    dump_as_text: bool = False

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "protocol").strip("<>")

    def propose(self, graph: OpGraph) -> Proposal:
        areas: dict[int, list[Area]] = {}  # by the index of each cluster
        failures: dict[int, Explanation] = {}

        def leave_whole(index: int, reason: Explanation) -> None:
            failures[index] = reason
            areas[index] = [Area(tuple(op.name for op in graph.clusters[index].ops))]

        for index, cluster in graph.clusters_last_first():
            answer = self._ask(graph, cluster)
            if isinstance(answer, Explanation):
                leave_whole(index, answer)
            else:
                areas[index] = answer

        # Each answer is sound on its own, but together they may form a cycle.
        while True:
            owners = [index for index in sorted(areas) for _ in areas[index]]  # the cluster of each area
            clustered = [area for index in sorted(areas) for area in areas[index]]
            plan = Plan((*clustered, *map(alone, graph.loose_ops)))
            try:
                running_order(graph, plan)
            except CyclicPlan as cycle:
                at_fault = {owners[area] for area in cycle.areas if area < len(owners)} - failures.keys()
                if not at_fault:
                    raise
                for index in at_fault:
                    leave_whole(index, sentences.answer_refused(error=str(cycle)))
            else:
                break

        decisions = []
        for index, cluster in graph.clusters_last_first():
            if index in failures:
                explanation = sentences.split_failed(planner=self.name, cluster=cluster.name, reason=failures[index])
                decisions.append(Decision(self.name, (cluster.ops[0].name,), "refused", explanation, is_failure=True))
            decisions += describe(self.name, areas[index])
        return Proposal(plan, tuple(decisions))

    def _ask(self, graph: OpGraph, cluster: Cluster) -> list[Area] | Explanation:
        """The cluster's areas, or why there are none."""
        flags = {key: bool(getattr(self, flag)) for flag, key in FLAG_NAMES.items()}
        try:
            kernel = write_composite(graph.module, cluster.name, cluster.ops)
            answer = self.function(json.dumps(kernel), json.dumps(flags))
        except Exception as error:  # the function is the user's
            return sentences.function_raised(error=described(error))
        try:
            areas = read_answer(answer, lambda entry: _by_address(entry, cluster.ops))
            check_cover(graph, areas, [op.name for op in cluster.ops])
        except PlanError as error:
            return sentences.answer_refused(error=str(error))
        return areas


class SavedAnswer:
    """A cost model that gives an answer from a file. Its ops are found by name, as their addresses have changed."""

    __name__ = "saved answer"

    def __init__(self, text: str) -> None:
        self._text = text

    def __call__(self, kernel_json: str, flags_json: str) -> str:
        addresses = {output_name(entry): entry["ptr_address"] for entry in json.loads(kernel_json)["op_desc"]}
        answer = json.loads(self._text)
        for graph in answer["graph_desc"]:
            for entry in graph["op_desc"]:
                entry["ptr_address"] = addresses[output_name(entry)]
        return json.dumps(answer)


def plan_with_answer(graph: OpGraph, plan: Plan, text: str) -> Plan:
    """A plan, with the areas of a saved answer in the place of whatever held their ops."""
    try:
        areas = read_answer(text)
    except PlanError as error:
        raise PlanError(f"this is not a cost model's answer: {error}") from None
    covered = {name for area in areas for name in area.ops}
    for area in plan.areas:
        others = tuple(name for name in area.ops if name not in covered)
        if others:
            areas.append(replace(area, ops=others))
    combined = Plan(tuple(areas))
    running_order(graph, combined)
    return combined


def _by_address(entry: Any, ops: Sequence[Node]) -> str:
    """The name of an entry's op. The address that gkviz gives an op is its position in the cluster."""
    position = int(entry["ptr_address"], 16)
    if position not in range(len(ops)):
        raise ValueError(f"no op has the ptr_address {entry['ptr_address']}")
    return ops[position].name


def output_name(entry: Any) -> str:
    return str(flat(entry["output_desc"])[0]["tensor_name"])


def read_answer(text: Any, identify: Callable[[Any], str] = output_name) -> list[Area]:
    """The areas of a cost model's answer. `identify` gives the name of the op that an `op_desc` entry stands for."""
    if not text or not isinstance(text, str):
        raise PlanError(f"it is {text!r:.40}, and not a JSON text")
    try:
        answer = json.loads(text)
        graphs, modes = answer["graph_desc"], answer["graph_mode"]
        if len(graphs) != len(modes):
            raise ValueError(f"it has {len(graphs)} graphs and {len(modes)} modes")
        return [_area(graph, mode, identify) for graph, mode in zip(graphs, modes, strict=True)]
    except KeyError as error:
        raise PlanError(f"it has no {error}") from None
    except (ValueError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise PlanError(f"it is malformed ({error})") from None


def _area(graph: Any, mode: Any, identify: Callable[[Any], str]) -> Area:
    """The area that one `graph_desc` describes. Its marks name output tensors."""
    ops = [(output_name(entry), identify(entry)) for entry in graph["op_desc"]]

    def marked(tensors: Any) -> tuple[str, ...]:
        names = set(flat(tensors))
        return tuple(op for tensor, op in ops if tensor in names)

    stitches = graph.get("buffer_stitch") or {}
    copied = set(flat(graph.get("recompute_ops")))
    return Area(
        tuple(op for tensor, op in ops if tensor not in copied),
        mode,
        stitch=marked(stitches.get("stitch_op")),
        atomic_stitch=marked(stitches.get("stitch_atomic_op")),
        recomputed=marked(graph.get("recompute_ops")),
    )
