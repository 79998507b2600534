"""Some ops of a program, as a program of their own."""

from __future__ import annotations

from collections.abc import Sequence

from gkviz.ir import Editor, InputError, Kind, Module, Node
from gkviz.ir.calls import set_results
from gkviz.ir.words import listing
from gkviz.program.effects import has_effect, order_as_created
from gkviz.program.program import Program
from gkviz.program.unconfirmed import inherit


def extract(module: Module, ops: Sequence[Node], name: str) -> Program:
    """`ops` are in running order. What they read becomes an input, and what the rest reads of them an output."""
    if not ops:
        raise InputError("extract needs at least one op")
    if len(bodies := {module[op.graph].name for op in ops}) > 1:
        raise InputError(f"the ops to extract must be in one function, and these are in {listing(sorted(bodies))}")
    editor, inside = Editor(), {op.id for op in ops}
    editor.entry = graph = editor.function("main").id
    new: dict[int, Node] = {}
    taken = {op.name for op in ops}
    for x in (x for op in ops for x in module.operands(op) if x.id not in inside and x.id not in new):
        if x.kind is Kind.CONSTANT:
            new[x.id] = editor.constant(x.value, x.type)
        else:
            (new[x.id],) = editor.parameters(
                graph, [(editor.numbered(f"{x.name}.") if x.name in taken else x.name, x.type)]
            )
            taken.add(x.name)
    for op in ops:
        inputs = tuple(new[used].id for used in op.inputs)
        new[op.id] = editor.add(op._replace(id=editor.new_id(), graph=graph, inputs=inputs, after=(), origin=0))

    def is_output(op: Node) -> bool:
        readers = module.readers[op.id]
        return any(reader.id not in inside for reader in readers) or not (readers or has_effect(op))

    set_results(editor, graph, [new[op.id] for op in ops if is_output(op)])
    order_as_created(editor, [graph])
    inherit(editor, module)
    editor.take_changes()
    return Program(editor.snapshot(), name)
