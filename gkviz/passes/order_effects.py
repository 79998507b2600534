"""Replacing monads by ordering edges between the readers and writers of each buffer.

A monad chain orders everything. The edges order only what conflicts, which frees the rest to fuse.
"""

from __future__ import annotations

from collections.abc import Sequence

from gkviz.ir import MONAD, Editor, Kind, Module, Node
from gkviz.passes import sentences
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
        explanation = sentences.effects_ordered(monads=monads, loads=loads, edges=edges)
        editor.record("order_effects", (), "changed", explanation)


def strip_monads(editor: Editor, sequence: Sequence[Node]) -> int:
    """Bypass and count each UpdateState and Depend. `order_accesses` must follow, to keep the order that they gave."""
    stripped = [node.id for node in sequence if node.op in ("UpdateState", "Depend") and not node.attrs.get("keep")]
    for node_id in stripped:
        inputs = editor[node_id].inputs
        editor.replace({node_id: inputs[0] if inputs else editor.constant("U", MONAD).id})
    return len(stripped)


def _drop_needless_loads(editor: Editor, module: Module, effects: Effects, sequence: Sequence[Node]) -> int:
    """Bypass and count the Loads that need no copy: those whose readers all run before the buffer's next write."""
    position = {node.id: index for index, node in enumerate(sequence)}
    never = len(sequence)
    next_write: dict[int, int] = {}  # for each buffer, a position

    def runs_before(reader: Node, deadline: int) -> bool:
        # A tuple or a call would keep the buffer itself, and might read it at any later time.
        reads_at_once = is_compute(reader) or module.calls_kernel(reader)
        return reads_at_once and position.get(reader.id, never) < deadline

    def needs_copy(load: Node, source: Node) -> bool:
        buffers = effects.buffers(source.id)
        if not buffers:
            return False
        deadline = min(next_write.get(buffer, never) for buffer in buffers)
        readers = [user for user in editor.users(load.id) if load.id in user.inputs and _is_kept(editor, user)]
        return not all(runs_before(reader, deadline) for reader in readers)

    dropped = 0
    for node in reversed(sequence):
        if node.op == "Load" and len(node.inputs) == 1 and not node.attrs:
            source = editor[editor[node.id].inputs[0]]
            if source.type == node.type and not needs_copy(node, source):
                editor.replace({node.id: source.id})
                dropped += 1
        _, written = effects.accesses(node)
        for buffer in written:
            next_write[buffer] = position[node.id]
    return dropped


def _is_kept(editor: Editor, node: Node) -> bool:
    """Whether anything still reads a node, now that the monads are bypassed."""
    if node.op not in ("Depend", "MakeTuple"):
        return True
    return any(editor.reads(user, node.id) for user in editor.user_ids(node.id))
