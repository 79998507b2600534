"""Replacing monads by ordering edges between the readers and writers of each buffer.

A monad chain orders everything. The edges order only what conflicts, which frees the rest to fuse.
"""

from __future__ import annotations

from collections.abc import Sequence

from gkviz.ir import MONAD, Editor, Kind, Module, Node
from gkviz.ir.words import count
from gkviz.planning.planner import is_compute
from gkviz.program.effects import Effects, order_accesses


def order_effects(editor: Editor) -> None:
    module = editor.snapshot()
    effects = Effects(module)
    monads = loads = 0
    for body in module.bodies:
        sequence = module.order(body.id)
        monads += strip_monads(editor, sequence)
        loads += _drop_needless_loads(editor, module, effects, sequence)
        order_accesses(editor, effects, body.id, sequence)
    if editor.has_changes:
        edges = sum(len(node.after) for node in editor.nodes.values() if node.kind is not Kind.RETURN)
        gone = f"{count(monads, 'monad node')} and {count(loads, 'load')}"
        editor.record("order_effects", (), "changed", f"Replaced {gone} by {count(edges, 'ordering edge')}.")


def strip_monads(editor: Editor, sequence: Sequence[Node]) -> int:
    """Bypass each UpdateState and Depend. `order_accesses` must follow, to keep the order that they gave."""
    stripped = [node.id for node in sequence if node.op in ("UpdateState", "Depend") and not node.attrs.get("keep")]
    for node_id in stripped:
        inputs = editor[node_id].inputs
        editor.replace({node_id: inputs[0] if inputs else editor.constant("U", MONAD).id})
    return len(stripped)


def _drop_needless_loads(editor: Editor, module: Module, effects: Effects, sequence: Sequence[Node]) -> int:
    """A snapshot needs no copy if all its readers run before the next write."""
    position = {node.id: index for index, node in enumerate(sequence)}
    next_write: dict[int, int] = {}
    dropped = 0
    for node in reversed(sequence):
        if node.op == "Load" and len(node.inputs) == 1 and not node.attrs:
            source = editor[editor[node.id].inputs[0]]
            buffers = effects.buffers(source.id)
            deadline = min((next_write.get(buffer, len(sequence)) for buffer in buffers), default=len(sequence))
            readers = [user for user in editor.users(node.id) if node.id in user.inputs and _is_kept(editor, user)]
            in_time = all(
                (is_compute(user) or module.calls_kernel(user)) and position.get(user.id, deadline) < deadline
                for user in readers
            )
            if source.type == node.type and (in_time or not buffers):
                editor.replace({node.id: source.id})
                dropped += 1
        next_write.update(dict.fromkeys(effects.accesses(node)[1], position[node.id]))
    return dropped


def _is_kept(editor: Editor, node: Node) -> bool:
    """Whether anything still reads a node, now that the monads are bypassed."""
    return node.op not in ("Depend", "MakeTuple") or any(node.id in user.inputs for user in editor.users(node.id))
