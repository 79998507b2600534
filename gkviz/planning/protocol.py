"""Planners that speak the splitter's JSON protocol: any function of two strings, or an answer that was saved."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from gkviz.frontends.composite import flat
from gkviz.frontends.composite_writer import write_composite
from gkviz.ir import Decision, Node, PlanError
from gkviz.ir.errors import described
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
        answers: dict[int, list[Area] | str] = {}
        for index, cluster in graph.clusters_last_first():
            answers[index] = self._ask(graph, cluster)
        while True:
            owned = [
                (index, area) for index in sorted(answers) for area in _or_whole(answers[index], graph.clusters[index])
            ]
            plan = Plan((*(area for _, area in owned), *map(alone, graph.loose_ops)))
            try:
                running_order(graph, plan)
                break
            except CyclicPlan as cycle:
                guilty = {
                    owned[i][0] for i in cycle.areas if i < len(owned) and not isinstance(answers[owned[i][0]], str)
                }
                if not guilty:
                    raise
                answers |= dict.fromkeys(guilty, f"its answer is refused, because {cycle}")

        decisions = []
        for index, answer in answers.items():
            cluster = graph.clusters[index]
            if isinstance(answer, str):
                sentence = f"{cluster.name} stays whole: {self.name} was asked to split it, and {answer}."
                decisions.append(Decision(self.name, (cluster.ops[0].name,), "refused", sentence, is_failure=True))
            decisions += describe(self.name, _or_whole(answer, cluster))
        return Proposal(plan, tuple(decisions))

    def _ask(self, graph: OpGraph, cluster: Cluster) -> list[Area] | str:
        """The cluster's areas, or why there are none."""
        flags = {key: bool(getattr(self, flag)) for flag, key in FLAG_NAMES.items()}
        try:
            answer = self.function(
                json.dumps(write_composite(graph.module, cluster.name, cluster.ops)), json.dumps(flags)
            )
        except Exception as error:  # the function is the user's
            return f"it raised {described(error)}"
        try:
            areas = read_answer(answer, lambda entry: _by_address(entry, cluster.ops))
            check_cover(graph, areas, [op.name for op in cluster.ops])
        except PlanError as error:
            return f"its answer is refused, because {error}"
        return areas


class SavedAnswer:
    """A cost model that gives an answer from a file. Its ops are found by name, as their addresses have changed."""

    __name__ = "saved answer"

    def __init__(self, text: str) -> None:
        self._text = text

    def __call__(self, kernel_json: str, flags_json: str) -> str:
        addresses = {output_name(entry): entry["ptr_address"] for entry in json.loads(kernel_json)["op_desc"]}
        answer = json.loads(self._text)
        for entry in (entry for graph in answer["graph_desc"] for entry in graph["op_desc"]):
            entry["ptr_address"] = addresses[output_name(entry)]
        return json.dumps(answer)


def _or_whole(answer: list[Area] | str, cluster: Cluster) -> list[Area]:
    return [Area(tuple(op.name for op in cluster.ops))] if isinstance(answer, str) else answer


def _by_address(entry: Any, ops: Sequence[Node]) -> str:
    if (position := int(entry["ptr_address"], 16)) not in range(len(ops)):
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
    ops = [(output_name(entry), identify(entry)) for entry in graph["op_desc"]]
    marks = graph.get("buffer_stitch") or {}
    copied, common, atomic = (
        set(flat(names))
        for names in (graph.get("recompute_ops"), marks.get("stitch_op"), marks.get("stitch_atomic_op"))
    )
    stitched, atomics, copies = (
        tuple(op for tensor, op in ops if tensor in names) for names in (common, atomic, copied)
    )
    return Area(tuple(op for tensor, op in ops if tensor not in copied), mode, stitched, atomics, copies)
