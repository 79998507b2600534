"""The JSON forms of pictures, nodes and decisions."""

from __future__ import annotations

from pathlib import PureWindowsPath
from typing import Any, TypeAlias

from gkviz.draw.scene import Box, clipped, operand_text, role, short
from gkviz.ir import Decision, Kind, Module, Node
from gkviz.ir.types import nbytes
from gkviz.ir.words import listing, size
from gkviz.program.adapters import Adapters
from gkviz.ui.subject import Shown

Json: TypeAlias = dict[str, Any]


def picture_json(shown: Shown) -> Json:
    """Node details travel with the picture, so that a click needs no answer from Python."""
    title, picture, module, focus = shown
    adapters = Adapters(module) if module else None
    return {
        "title": title,
        "body": picture.body,
        "width": picture.width,
        "height": picture.height,
        "total": picture.total,
        "focus": [name for name in focus if name in picture.boxes],
        "nodes": [
            {"name": name, "rect": [round(x, 1) for x in area], **_details(box, module, adapters)}
            for name, (box, area) in picture.boxes.items()
        ],
    }


def _details(box: Box, module: Module | None, adapters: Adapters | None) -> Json:
    node = box.node
    if not module or not adapters or not node.graph:
        return {"title": box.title, "facts": [("holds", box.note)], "words": box.title}
    function = module[node.graph]
    facts = {
        "operator": f"{node.op} ({role(node)})" if node.op else node.kind.value,
        "class": adapters.name(node) if adapters.name(node) != node.op else "",
        "type": str(node.type) + (f" · {size(nbytes(node.type))}" if nbytes(node.type) else ""),
        "reads": listing((operand_text(operand) for operand in module.operands(node)), 8),
        "runs after": listing(operand_text(module[awaited]) for awaited in node.after),
        "read by": listing(dict.fromkeys(reader.name for reader in module.readers[node.id])),
        **{name: clipped(str(value), 300) for name, value in node.attrs.items() if name != "elided"},
        "value": "left out of the dump, so it is an input" if node.attrs.get("elided") else "",
        "written as": node.written.op if node.written and node.written.op != node.op else "",
        "scope": clipped(str(node.written.attrs.get("scope", "")), 300) if node.written else "",
        "kernel" if function.is_kernel else "function": function.name,
    }
    source = node.source
    return {
        "title": node.label if node.kind is not Kind.RETURN else "return",
        "facts": [(name, value) for name, value in facts.items() if value],
        "words": f"{box.title} {words(node)}",
        "source": source and {"place": f"{PureWindowsPath(source.file).name}:{source.line}", "text": source.text},
    }


def words(node: Node) -> str:
    """What a search looks through."""
    return f"{node.name} {node.op} {str(node.type).replace(', ', ',')} {short(node.type)}"


def step_json(label: str, sentence: str, mark: str = "", **more: Any) -> Json:
    return {"label": label, "sentence": sentence, "mark": mark, **more}


def decision_json(decision: Decision, label: str, **more: Any) -> Json:
    mark = "note" if decision.outcome in ("differs", "vetoed", "unchanged") else "yes" if decision.changes else "no"
    return step_json(
        label, decision.sentence, mark, **{"checks": decision.checks, "subjects": decision.subjects, **more}
    )
