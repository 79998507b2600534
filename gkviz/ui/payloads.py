"""The JSON forms of pictures, nodes and decisions."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, TypeAlias

from gkviz.draw import Picture
from gkviz.draw.scene import operand_text, role
from gkviz.ir import Decision, Kind, Module, Node
from gkviz.ir.types import nbytes
from gkviz.ir.words import listing, size
from gkviz.program.adapters import Adapters

Json: TypeAlias = dict[str, Any]


def picture_json(picture: Picture, module: Module, focus: Collection[str] = ()) -> Json:
    """Node details travel with the picture, so that a click needs no answer from Python."""
    adapters = Adapters(module)
    return {
        "body": picture.body,
        "width": picture.width,
        "height": picture.height,
        "total": picture.total,
        "focus": [name for name in focus if name in picture.boxes],
        "nodes": [
            {"name": name, "rect": area, **_details(module, adapters, box.node)}
            for name, (box, area) in picture.boxes.items()
        ],
    }


def _details(module: Module, adapters: Adapters, node: Node) -> Json:
    function = module[node.graph]
    facts = {
        "operator": f"{node.op} ({role(node)})" if node.op else node.kind.value,
        "class": adapters.name(node) if adapters.name(node) != node.op else "",
        "type": str(node.type) + (f" · {size(nbytes(node.type))}" if nbytes(node.type) else ""),
        "reads": listing((operand_text(operand) for operand in module.operands(node)), 8),
        "runs after": listing(operand_text(module[awaited]) for awaited in node.after),
        "read by": listing(dict.fromkeys(reader.name for reader in module.readers[node.id])),
        **{name: str(value) for name, value in node.attrs.items() if name != "elided"},
        "value": "left out of the dump, so it is an input" if node.attrs.get("elided") else "",
        "written as": node.written.op if node.written and node.written.op != node.op else "",
        "kernel" if function.is_kernel else "function": function.name,
    }
    source = node.source
    return {
        "title": node.label if node.kind is not Kind.RETURN else "return",
        "facts": [(name, value) for name, value in facts.items() if value],
        "source": source
        and {"place": f"{source.file.replace(chr(92), '/').rpartition('/')[2]}:{source.line}", "text": source.text},
    }


def step_json(label: str, sentence: str, mark: str = "", **more: Any) -> Json:
    return {"label": label, "sentence": sentence, "mark": mark, **more}


def decision_json(decision: Decision, label: str, **more: Any) -> Json:
    mark = "note" if decision.outcome == "differs" else "yes" if decision.changes else "no"
    return step_json(label, decision.sentence, mark, checks=decision.checks, subjects=decision.subjects, **more)
