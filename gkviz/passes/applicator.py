"""MindSpore's ReplaceApplicator: a function that only hands its parameters on is replaced by what it calls."""

from __future__ import annotations

from gkviz.ir import Check, Editor, Kind, Module, Node
from gkviz.passes import sentences
from gkviz.passes.call_sites import flag_gates

NAME = "replace_applicator"


def replace_applicators(editor: Editor, pipeline_stages: int, spared: set[str]) -> None:
    """`spared` are the names of calls to leave as they are."""
    module = editor.snapshot()
    for function in module.bodies:
        if function.id == module.entry or function.id not in editor:
            continue
        inner = _forwarded(editor, module, function)
        if inner is None:
            continue
        checks = _gates(editor, function, pipeline_stages)
        users = [user for user in editor.users(function.id) if user.name not in spared]
        if inner.kind is Kind.APPLY:  # a primitive is no value here, so only direct calls can take it
            users = [user for user in users if _is_direct_call(user, function)]
        if not users or not all(check.passed for check in checks):
            continue
        target = inner.op or editor[inner.inputs[0]].name
        for user in users:
            _bypass(editor, user, function, inner)
        explanation = sentences.forwarder_replaced(function=function.name, target=target)
        editor.record(NAME, (users[0].name, function.name), "replaced", explanation, checks)


def _forwarded(editor: Editor, module: Module, function: Node) -> Node | None:
    """The function's one node, if it applies a primitive or a top-level function to exactly its parameters."""
    inner = editor.output(function.id)
    if inner.graph != function.id or inner.after or editor.ret(function.id).after:
        return None
    callee = editor.callee(inner)
    if callee is None:
        forwards = inner.kind is Kind.APPLY and inner.inputs == function.value.params
    else:
        is_top_level = callee.id != function.id and not callee.is_kernel and not module.captured[callee.id]
        forwards = is_top_level and inner.inputs[1:] == function.value.params
    return inner if forwards else None


def _gates(editor: Editor, function: Node, pipeline_stages: int) -> list[Check]:
    is_branch = _is_branch(editor, function)
    fact = f"{function.name} is {'a' if is_branch else 'not a'} branch of a switch"
    return [*flag_gates(function, pipeline_stages), Check("gates", "not a branch", not is_branch, fact)]


def _is_branch(editor: Editor, function: Node) -> bool:
    """Whether a function is flagged as a branch, or a switch takes it, alone or in a tuple."""
    if function.attrs.get("switch_input") or function.attrs.get("switch_layer_input"):
        return True
    users = editor.users(function.id)
    tuples = [user for user in users if user.op == "MakeTuple"]
    for holder in tuples:
        users += editor.users(holder.id)
    return any(user.op in ("Switch", "switch_layer") for user in users)


def _is_direct_call(user: Node, function: Node) -> bool:
    if user.kind is not Kind.CALL:
        return False
    called, *arguments = user.inputs
    return called == function.id and len(arguments) == len(function.value.params)


def _bypass(editor: Editor, user: Node, function: Node, inner: Node) -> None:
    """Make `user` go straight to what `inner`, the function's one node, calls or applies."""
    if inner.kind is Kind.CALL:
        editor.rewire(user.id, {function.id: inner.inputs[0]})
        return
    fields = {"attrs": inner.attrs, "after": user.after, "origin": inner.id, "source": inner.source}
    applied = editor.apply(user.graph, inner.op, user.inputs[1:], user.type, **fields)
    editor.replace({user.id: applied.id})
