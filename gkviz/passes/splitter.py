"""The splitter: it opens the clusters, asks a planner for areas, and makes each area a kernel. It knows no rules."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from gkviz.ir import Decision, Editor, Node, PlannerWarning
from gkviz.ir.calls import clone, inline
from gkviz.ir.errors import warn_caller
from gkviz.ir.words import count, listing
from gkviz.kernels.kernel import Tuning
from gkviz.passes.cluster import kernel_name, make_kernel
from gkviz.passes.order_effects import strip_monads
from gkviz.passes.simplify import resolve
from gkviz.planning import Area, Cluster, OpGraph, Plan, Planner, Proposal
from gkviz.planning.area_graph import running_order
from gkviz.planning.planner import failure_report, is_compute
from gkviz.program.effects import Effects, order_accesses

NAME = "splitter"


class Split(NamedTuple):
    planner: Planner
    graph: OpGraph
    plan: Plan
    decisions: tuple[Decision, ...]  # the planner's


@dataclass(frozen=True)
class Splitter:
    planner: Planner
    known: Proposal | None = None  # what the planner proposes for this very graph

    def __call__(self, editor: Editor) -> Split:
        graph = _open_clusters(editor)
        plan, decisions = self.known or self.planner.propose(graph)
        if not self.known and (failure := failure_report(decisions)):
            warn_caller(PlannerWarning(failure))
        plan.require_made_for(graph.summaries)
        plan = Plan(plan.areas, graph.summaries)
        editor.decisions += decisions
        order = running_order(graph, plan)

        def nodes(names: tuple[str, ...]) -> list[Node]:
            return [graph.ops[name] for name in graph.in_order(names)]

        members = [_recompute(editor, nodes(area.ops + area.recomputed), area) for area in plan.areas]
        if editor.has_changes:
            copied = [name for area in plan.areas for name in area.recomputed]
            editor.record(NAME, copied, "copied", f"Made private copies of {listing(copied)}.")
        numbers: Counter[str] = Counter()
        built: set[str] = set()
        for index in order:
            area = plan.areas[index]
            parent = graph.cluster_of.get(area.ops[0])
            # An op is gone if every user took a copy of it.
            if ops := [editor[op] for op in members[index] if op in editor.nodes]:
                _build(editor, area, ops, parent, numbers, built)
        return Split(self.planner, graph, plan, decisions)


def _open_clusters(editor: Editor) -> OpGraph:
    """Plans may cross clusters, so every cluster's ops go back into the body that called it."""
    module = editor.snapshot()
    opened: list[tuple[str, list[int]]] = []
    sequences: dict[int, list[int]] = {}
    for body in module.bodies:
        sequence = sequences[body.id] = []
        for node in module.order(body.id):
            if not module.calls_kernel(node):
                sequence.append(node.id)
                continue
            kernel = editor[node.inputs[0]]
            rank = {inner.id: index for index, inner in enumerate(module.order(kernel.id))}
            editor.set_after(node.id, ())
            gained = inline(editor, editor[node.id], move=len(module.readers[kernel.id]) == 1)
            gained.sort(key=lambda op: rank.get(op, rank.get(editor[op].origin, 0)))
            name = kernel.kernel_name
            opened.append((name if name == kernel.name else editor.unique(name), gained))
            sequence += gained

    effects = Effects(editor.snapshot())
    for body_id, ids in sequences.items():
        strip_monads(editor, [editor[node_id] for node_id in ids])
        order_accesses(editor, effects, body_id, [editor[node_id] for node_id in ids])
        for node_id in ids:
            if editor[node_id].op == "TupleGetItem":
                resolve(editor, editor[node_id])
    if editor.has_changes:
        editor.record(NAME, (), "opened", f"Opened {count(len(opened), 'cluster')}, so that the planner sees each op.")

    flat = editor.snapshot()
    clusters = (
        Cluster(name, tuple(flat[op] for op in ops if op in flat.nodes and is_compute(flat[op])))
        for name, ops in opened
    )
    return OpGraph(flat, tuple(cluster for cluster in clusters if cluster.ops))


def _recompute(editor: Editor, ops: list[Node], area: Area) -> list[int]:
    """Give an area its private copies, and return the ids of all its ops."""
    originals = [op for op in ops if op.name in area.recomputed]
    copies = clone(editor, originals, {})
    for original in originals:
        editor.set_after(copies[original.id], original.after)
        for user in editor.users(original.id):
            if original.id in user.after:  # a write that waits for a read waits for its copies too
                editor.set_after(user.id, (*user.after, copies[original.id]))
    for op in ops:
        if op.id not in copies and copies.keys() & set(op.inputs):
            editor.update(op.id, inputs=tuple(copies.get(used, used) for used in op.inputs))
    return [copies.get(op.id, op.id) for op in ops]


def _build(
    editor: Editor, area: Area, ops: list[Node], parent: Cluster | None, numbers: Counter[str], built: set[str]
) -> None:
    """`numbers` counts the kernels that have been built from each cluster, and `built` holds their names."""
    names = [op.name for op in ops]
    marks = dict.fromkeys(area.stitch, "common") | dict.fromkeys(area.atomic_stitch, "atomic")
    for op in ops if marks else ():
        is_copy = op.name not in area.ops
        if mark := marks.get(op.name.rpartition(".")[0] if is_copy else op.name):
            editor.update(op.id, attrs={**op.attrs, "stitch": mark})
    if area.mode == "basic":
        editor.record(
            NAME, names, "inlined", f"{listing(op.label for op in ops)} is basic, and stays in the main graph."
        )
        return
    # As in MindSpore, each kernel takes the items that it needs from a tuple for itself.
    for used in dict.fromkeys(used for op in ops for used in op.inputs):
        item = editor[used]
        is_kernel_item = editor.item_index(item) is not None and editor.calls_kernel(editor[item.inputs[0]])
        if is_kernel_item and any(user.name not in names for user in editor.users(used)):
            own = {used: editor.apply(item.graph, item.op, item.inputs, item.type).id}
            for op in ops:
                editor.rewire(op.id, own)
    flags: dict[str, Any] = {f"launch_{key}": value for key in Tuning._fields if (value := getattr(area, key))}
    if parent and len(parent.ops) == len(ops) and {op.name for op in parent.ops} == set(names):
        call = make_kernel(editor, ops, parent.name, **flags)
        kernel = editor[call.inputs[0]]
        if parent.name not in built:
            kernel = editor.update(kernel.id, name=parent.name)  # its old self had the name, and is gone
        built.add(kernel.name)
        numbers[parent.name] += 1
        editor.record(NAME, [call.name, *names], "kept", f"{kernel.name} is one area, and stays as it was.")
        return
    flags |= {"node_name": f"{parent.name}_{numbers[parent.name]}"} if parent else {}
    numbers[parent.name if parent else ""] += 1
    call = make_kernel(editor, ops, kernel_name(ops, "split"), **flags)
    kernel = editor[call.inputs[0]]
    built.add(kernel.name)
    takes, gives = count(len(call.inputs) - 1, "input"), count(len(editor.results(kernel.id)), "output")
    editor.record(
        NAME,
        [call.name, *names],
        "built",
        f"Built {kernel.name} from {count(len(ops), 'op')}, with {takes} and {gives}.",
    )
