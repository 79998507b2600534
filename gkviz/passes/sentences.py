"""The kinds of decision that the passes make, each with its fields and its sentence."""

from __future__ import annotations

from gkviz.ir import Explanation, wording
from gkviz.ir.words import count, listing

MAX_LISTED_PARTS = 8


@wording
def unrecorded_change(*, pass_name: str) -> str:
    return f"{pass_name} changed the graph."


# Inlining


@wording
def body_moved(*, callee: str, caller: str, reason: Explanation) -> str:
    return f"Moved the body of {callee} into {caller}: {reason}, and this is its only use."


@wording
def body_cloned(*, callee: str, caller: str, reason: Explanation, uses: int, could_move: bool) -> str:
    why_not_moved = "use_move is off" if could_move else f"it has {uses} uses"
    return f"Cloned the body of {callee} into {caller}: {reason}, and {why_not_moved}."


@wording
def call_kept(*, callee: str, caller: str, reason: Explanation) -> str:
    return f"Kept the call to {callee} in {caller}: {reason}."


@wording
def parameters_dropped(*, callee: str, unused: tuple[str, ...]) -> str:
    return f"{callee} follows a branch and never uses {listing(unused)}, so this call goes to a trimmed copy."


@wording
def forwarder_replaced(*, function: str, target: str) -> str:
    return f"Replaced {function} by {target}: it only passes its parameters on."


@wording
def uncalled_functions_removed(*, nodes: int) -> str:
    return f"Removed {count(nodes, 'node')} of functions that nothing calls."


# The reasons for inlining a call, or for keeping it


@wording
def site_forced() -> str:
    return "this call site was forced"


@wording
def site_forbidden() -> str:
    return "this call site was forbidden"


@wording
def criteria_hold(*, criteria: tuple[str, ...]) -> str:
    return f"“{listing(criteria)}” holds"


@wording
def no_criteria_hold(*, callee: str, is_recursive: bool) -> str:
    return f"{callee} is recursive, and no criterion holds" if is_recursive else "no group of criteria holds"


@wording
def gates_failed(*, facts: tuple[str, ...]) -> str:
    return "; ".join(facts)


@wording
def holds_branch(*, callee: str, uses: int) -> str:
    return f"{callee} has {uses} uses and holds a branch, which is never cloned"


@wording
def endless_cloning(*, callee: str) -> str:
    return f"this call came from a copy of {callee} itself, so cloning would never end"


@wording
def past_node_limit(*, callee: str, limit: int) -> str:
    return f"a clone of {callee} would pass the limit of {limit:,} nodes"


# Simplifying


@wording
def effects_ordered(*, monads: int, loads: int, edges: int) -> str:
    return f"Replaced {count(monads, 'monad node')} and {count(loads, 'load')} by {count(edges, 'ordering edge')}."


@wording
def partial_call_resolved(*, call: str, partial: str) -> str:
    return f"{call} calls the function of {partial} directly."


@wording
def branch_resolved(*, switch: str, taken: bool) -> str:
    return f"{switch} always takes its {'true' if taken else 'false'} branch."


@wording
def item_resolved(*, item: str, position: int, source: str) -> str:
    return f"{item} is item {position} of {source}."


@wording
def check_folded(*, op: str) -> str:
    return f"{op} has only constant operands, and they pass."


@wording
def constant_folded(*, op: str) -> str:
    return f"{op} has only constant operands, so it becomes a constant."


@wording
def duplicate_removed(*, op: str, original: str) -> str:
    return f"{op} computes the same as {original}."


@wording
def dead_code_removed(*, nodes: int) -> str:
    return f"Removed {count(nodes, 'node')} that the entry does not reach."


# Expanding and clustering


@wording
def op_expanded(*, op: str, parts: tuple[str, ...]) -> str:
    return f"Expanded {op} into {count(len(parts), 'op')}: {listing(parts, MAX_LISTED_PARTS)}."


@wording
def op_not_expanded(*, op: str, error: str) -> str:
    return f"Did not expand {op}: {error}."


@wording
def ops_clustered(*, ops: tuple[str, ...]) -> str:
    return f"Clustered {count(len(ops), 'fusible op')}: {listing(ops)}."


# Redundant outputs


@wording
def tuple_unpacked(*, kernel: str, users: tuple[str, ...]) -> str:
    return f"{kernel}: {listing(users)} took its whole tuple, and now takes the items one by one."


@wording
def getitems_unified(*, kernel: str, removed: int) -> str:
    return f"{kernel}: removed {count(removed, 'repeated getitem')}."


@wording
def outputs_unified(*, kernel: str, repeats: tuple[tuple[int, int], ...]) -> str:
    clauses = (f"output {repeat} repeats output {first}" for repeat, first in repeats)
    return f"{kernel}: {listing(clauses)}."


@wording
def outputs_dropped(*, kernel: str, dropped: tuple[tuple[int, str], ...], left: int) -> str:
    outputs = listing(f"{index} ({name})" for index, name in dropped)
    if left == 1:
        return f"{kernel}: nothing uses output {outputs}, and the one that is left needs no tuple."
    return f"{kernel}: nothing uses output {outputs}."


# Splitting


@wording
def clusters_opened(*, clusters: int) -> str:
    return f"Inlined {count(clusters, 'cluster')}, so that the planner sees each op."


@wording
def copies_made(*, ops: tuple[str, ...]) -> str:
    return f"Made private copies of {listing(ops)}."


@wording
def left_in_main_graph(*, ops: tuple[str, ...]) -> str:
    return f"The area of {listing(ops)} is basic, and stays in the main graph."


@wording
def cluster_kept(*, kernel: str) -> str:
    return f"{kernel} is one area, and stays as it was."


@wording
def kernel_built(*, kernel: str, ops: int, inputs: int, outputs: int) -> str:
    return f"Built {kernel} from {count(ops, 'op')}, with {count(inputs, 'input')} and {count(outputs, 'output')}."
