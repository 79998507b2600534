"""The splitter: it opens the clusters, asks a planner for areas, and makes each area a kernel. It knows no rules."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from gkviz.ir import Decision, Editor, Module, Node, PlannerWarning
from gkviz.ir.calls import clone, inline
from gkviz.ir.errors import warn_caller
from gkviz.kernels.kernel import Tuning
from gkviz.passes import sentences
from gkviz.passes.cluster import kernel_name, make_kernel
from gkviz.passes.order_effects import strip_monads
from gkviz.passes.simplify import resolve
from gkviz.planning import Area, Cluster, OpGraph, Plan, Planner, Proposal
from gkviz.planning.area_graph import running_order
from gkviz.planning.planner import failure_report, is_compute
from gkviz.program.effects import Effects, order_accesses

NAME = "splitter"


class Split(NamedTuple):
    """What the splitter gave a planner, and what it got back."""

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
        plan, decisions = self.known or self._ask_planner(graph)
        plan.require_made_for(graph.summaries)
        plan = Plan(plan.areas, graph.summaries)
        editor.decisions += decisions
        order = running_order(graph, plan)

        members = [_make_copies(editor, graph, area) for area in plan.areas]
        if editor.has_changes:
            copied = tuple(name for area in plan.areas for name in area.recomputed)
            editor.record(NAME, copied, "copied", sentences.copies_made(ops=copied))
        builder = _KernelBuilder(editor, graph)
        for index in order:
            builder.build(plan.areas[index], members[index])
        return Split(self.planner, graph, plan, decisions)

    def _ask_planner(self, graph: OpGraph) -> Proposal:
        proposal = self.planner.propose(graph)
        failure = failure_report(proposal.decisions)
        if failure:
            warn_caller(PlannerWarning(failure))
        return proposal


def _open_clusters(editor: Editor) -> OpGraph:
    """Plans may cross clusters, so every cluster's ops go back into the body that called it."""
    module = editor.snapshot()
    opened: list[tuple[str, list[int]]] = []  # each cluster's name and nodes
    sequences: dict[int, list[int]] = {}  # each body's nodes, in running order
    for body in module.bodies:
        sequence = sequences[body.id] = []
        for node in module.order(body.id):
            if module.calls_kernel(node):
                name, gained = _open_cluster(editor, module, node)
                opened.append((name, gained))
                sequence += gained
            else:
                sequence.append(node.id)

    effects = Effects(editor.snapshot())
    for body_id, ids in sequences.items():
        strip_monads(editor, [editor[node_id] for node_id in ids])
        order_accesses(editor, effects, body_id, [editor[node_id] for node_id in ids])
        for node_id in ids:
            if editor[node_id].op == "TupleGetItem":
                resolve(editor, editor[node_id])
    if editor.has_changes:
        editor.record(NAME, (), "opened", sentences.clusters_opened(clusters=len(opened)))

    flat = editor.snapshot()
    clusters = []
    for name, ids in opened:
        ops = tuple(flat[node_id] for node_id in ids if node_id in flat.nodes and is_compute(flat[node_id]))
        if ops:
            clusters.append(Cluster(name, ops))
    return OpGraph(flat, tuple(clusters))


def _open_cluster(editor: Editor, module: Module, call: Node) -> tuple[str, list[int]]:
    """Inline one call of a kernel. Return a name for the cluster, and its nodes in running order."""
    kernel = editor[call.inputs[0]]
    positions = {node.id: index for index, node in enumerate(module.order(kernel.id))}

    def position(node_id: int) -> int:
        if node_id in positions:
            return positions[node_id]
        return positions.get(editor[node_id].origin, 0)  # of a clone

    editor.set_after(call.id, ())  # its ops get edges of their own afterwards
    is_only_call = len(module.readers[kernel.id]) == 1
    gained = inline(editor, editor[call.id], move=is_only_call)
    name = kernel.kernel_name
    if name != kernel.name:
        name = editor.unique(name)
    return name, sorted(gained, key=position)


def _make_copies(editor: Editor, graph: OpGraph, area: Area) -> dict[str, int]:
    """Give an area its private copies. Return the node that stands for each op that it names, in running order."""
    ops = [graph.ops[name] for name in graph.in_order(area.ops + area.recomputed)]
    originals = [graph.ops[name] for name in graph.in_order(area.recomputed)]
    copies = clone(editor, originals, {})
    for original in originals:
        editor.set_after(copies[original.id], original.after)
        for waiter in editor.waiter_ids(original.id):  # a write that waits for a read waits for its copies too
            editor.add_after(waiter, [copies[original.id]])
    for op in ops:
        if op.id not in copies and not copies.keys().isdisjoint(op.inputs):
            editor.relink(op.id, inputs=copies)
    return {op.name: copies.get(op.id, op.id) for op in ops}


class _KernelBuilder:
    """Turns areas into kernels, one at a time and in running order, and names them as MindSpore does."""

    def __init__(self, editor: Editor, graph: OpGraph) -> None:
        self._editor = editor
        self._graph = graph
        self._built_from: Counter[str] = Counter()  # how many kernels each cluster has given
        self._kernel_names: set[str] = set()

    def build(self, area: Area, members: Mapping[str, int]) -> None:
        """`members` are the area's nodes, by the names that the plan has for them."""
        editor = self._editor
        # An op is gone if every user took a copy of it.
        members = {name: node_id for name, node_id in members.items() if node_id in editor}
        if not members:
            return
        ops = [editor[node_id] for node_id in members.values()]
        self._mark_stitches(area, members)
        if area.mode == "basic":
            explanation = sentences.left_in_main_graph(ops=tuple(op.label for op in ops))
            editor.record(NAME, (op.name for op in ops), "inlined", explanation)
            return

        self._unshare_getitems(ops)
        flags = {f"launch_{setting}": getattr(area, setting) for setting in Tuning._fields if getattr(area, setting)}
        cluster = self._graph.cluster_of.get(area.ops[0])
        if cluster and _is_whole(cluster, ops):
            self._rebuild_cluster(cluster, ops, flags)
        else:
            self._build_kernel(cluster, ops, flags)
        if cluster:
            self._built_from[cluster.name] += 1

    def _mark_stitches(self, area: Area, members: Mapping[str, int]) -> None:
        marks = dict.fromkeys(area.stitch, "common") | dict.fromkeys(area.atomic_stitch, "atomic")
        for name, node_id in members.items():
            if name in marks:
                self._editor.update(node_id, attrs={**self._editor[node_id].attrs, "stitch": marks[name]})

    def _unshare_getitems(self, ops: list[Node]) -> None:
        """As in MindSpore, each kernel takes the items that it needs from another kernel's tuple for itself."""
        editor = self._editor
        readers_inside = Counter(used for op in ops for used in dict.fromkeys(op.inputs))
        own_items = {}
        for used, readers in readers_inside.items():
            item = editor[used]
            is_kernel_item = editor.item_index(item) is not None and editor.calls_kernel(editor[item.inputs[0]])
            if is_kernel_item and editor.user_count(used) > readers:
                own_items[used] = editor.apply(item.graph, item.op, item.inputs, item.type).id
        if own_items:
            for op in ops:
                editor.rewire(op.id, own_items)

    def _rebuild_cluster(self, cluster: Cluster, ops: list[Node], flags: dict[str, Any]) -> None:
        editor = self._editor
        call = make_kernel(editor, ops, cluster.name, **flags)
        kernel = editor[call.inputs[0]]
        if cluster.name not in self._kernel_names:
            kernel = editor.update(kernel.id, name=cluster.name)  # its old self had the name, and is gone
        self._kernel_names.add(kernel.name)
        editor.record(NAME, [call.name, *(op.name for op in ops)], "kept", sentences.cluster_kept(kernel=kernel.name))

    def _build_kernel(self, cluster: Cluster | None, ops: list[Node], flags: dict[str, Any]) -> None:
        editor = self._editor
        if cluster:
            flags = flags | {"node_name": f"{cluster.name}_{self._built_from[cluster.name]}"}
        call = make_kernel(editor, ops, kernel_name(ops, "split"), **flags)
        kernel = editor[call.inputs[0]]
        self._kernel_names.add(kernel.name)
        explanation = sentences.kernel_built(
            kernel=kernel.name, ops=len(ops), inputs=len(call.inputs) - 1, outputs=len(editor.results(kernel.id))
        )
        editor.record(NAME, [call.name, *(op.name for op in ops)], "built", explanation)


def _is_whole(cluster: Cluster, ops: list[Node]) -> bool:
    """Whether `ops` are exactly those of the cluster."""
    return len(cluster.ops) == len(ops) and {op.id for op in cluster.ops} == {op.id for op in ops}
