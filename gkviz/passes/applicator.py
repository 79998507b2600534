"""MindSpore's ReplaceApplicator: a function that only hands its parameters on is replaced by what it calls."""

from __future__ import annotations

from gkviz.ir import Check, Editor, Kind, Module, Node
from gkviz.passes.call_sites import flag_gates

NAME = "replace_applicator"


def replace_applicators(editor: Editor, pipeline_stages: int, spared: set[str]) -> None:
    """`spared` are the names of calls to leave as they are."""
    module = editor.snapshot()
    for function in module.bodies[1:]:
        if function.id not in editor.nodes or not (inner := _forwarded(editor, module, function)):
            continue
        checks = [Check("gates", label, *verdict) for label, verdict in flag_gates(function, pipeline_stages)]
        is_branch = _is_branch(editor, function)
        checks.append(
            Check(
                "gates",
                "not a branch",
                not is_branch,
                f"{function.name} is {'a' if is_branch else 'no'} branch of a switch",
            )
        )
        users = [user for user in editor.users(function.id) if user.name not in spared]
        if inner.kind is Kind.APPLY:  # a primitive is no value here, so only direct calls can take it
            users = [
                u
                for u in users
                if u.kind is Kind.CALL and u.inputs[0] == function.id and len(u.inputs) == len(inner.inputs) + 1
            ]
        if not users or not all(check.passed for check in checks):
            continue
        target = inner.op or editor[inner.inputs[0]].name
        for user in users:
            if inner.kind is Kind.CALL:
                editor.rewire(user.id, {function.id: inner.inputs[0]})
            else:
                fields = {"attrs": inner.attrs, "after": user.after, "origin": inner.id, "source": inner.source}
                editor.replace({user.id: editor.apply(user.graph, inner.op, user.inputs[1:], user.type, **fields).id})
        sentence = f"Replaced {function.name} by {target}: it only passes its parameters on."
        editor.record(NAME, (users[0].name, function.name), "replaced", sentence, checks)


def _forwarded(editor: Editor, module: Module, function: Node) -> Node | None:
    """The function's one node, if it applies a primitive or a top-level function to exactly its parameters."""
    inner = editor.output(function.id)
    if inner.graph != function.id or inner.after or editor.ret(function.id).after:
        return None
    if callee := editor.callee(inner):
        is_plain = callee.id != function.id and not callee.is_kernel and not module.captured[callee.id]
        return inner if is_plain and inner.inputs[1:] == function.value.params else None
    return inner if inner.kind is Kind.APPLY and inner.inputs == function.value.params else None


def _is_branch(editor: Editor, function: Node) -> bool:
    users = editor.users(function.id)
    tables = (table for user in users if user.op == "MakeTuple" for table in editor.users(user.id))
    flagged = function.attrs.get("switch_input") or function.attrs.get("switch_layer_input")
    return bool(flagged) or any(user.op in ("Switch", "switch_layer") for user in (*users, *tables))
