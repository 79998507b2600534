"""The JSON forms of pictures, nodes, decisions and files. widgets/types.js declares the same shapes."""

from __future__ import annotations

import base64
from pathlib import PureWindowsPath
from typing import Any, Literal, TypeAlias

from gkviz.draw.labels import operand_text, role, short_type, truncate
from gkviz.draw.scene import Box
from gkviz.ir import Decision, Kind, Module, Node
from gkviz.ir.types import nbytes
from gkviz.ir.words import listing, size
from gkviz.program.adapters import Adapters
from gkviz.ui.view_types import ShownPicture

Json: TypeAlias = dict[str, Any]
StepMark: TypeAlias = Literal["yes", "no", "note", "end", ""]

MAX_FACT_LENGTH = 300
MAX_LISTED_OPERANDS = 8
NOTED_OUTCOMES = ("differs", "vetoed", "unchanged")  # neither a change nor a refusal


def picture_json(shown: ShownPicture) -> Json:
    """Node details travel with the picture, so that a click needs no answer from Python."""
    picture = shown.picture
    module = shown.module
    adapters = Adapters(module) if module else None
    nodes = []
    for name, (box, rect) in picture.boxes.items():
        if module and adapters and not box.node.is_function:
            details = _node_details(box, module, adapters)
        else:  # an area or a function
            details = {"title": box.title, "facts": [("holds", box.note)], "words": box.title}
        nodes.append({"name": name, "role": box.role, "rect": [round(length, 1) for length in rect], **details})
    return {
        "title": shown.title,
        "body": picture.body,
        "width": picture.width,
        "height": picture.height,
        "total": picture.total,
        "focus": [name for name in shown.focus if name in picture.boxes],
        "nodes": nodes,
    }


def _node_details(box: Box, module: Module, adapters: Adapters) -> Json:
    node = box.node
    details: Json = {
        "title": "return" if node.kind is Kind.RETURN else node.label,
        "facts": fact_rows(_node_facts(node, module, adapters.name(node))),
        "words": f"{box.title} {search_text(node)}",
    }
    if node.name != box.name:
        details["local_name"] = node.name
    if node.source:
        file_name = PureWindowsPath(node.source.file).name  # which reads either kind of slash
        details["source"] = {"place": f"{file_name}:{node.source.line}", "text": node.source.text}
    return details


def _node_facts(node: Node, module: Module, adapter: str) -> dict[str, str]:
    facts = {"operator": f"{node.op} ({role(node)})" if node.op else node.kind.value}
    if adapter != node.op:
        facts["class"] = adapter
    facts["type"] = str(node.type)
    if nbytes(node.type) > 0:
        facts["type"] += f" · {size(nbytes(node.type))}"
    facts["reads"] = listing([operand_text(operand) for operand in module.operands(node)], MAX_LISTED_OPERANDS)
    facts["runs after"] = listing(operand_text(module[awaited]) for awaited in node.after)
    facts["read by"] = listing(dict.fromkeys(reader.name for reader in module.readers[node.id]))
    for name, value in node.attrs.items():
        if name != "elided":
            facts[name] = truncate(str(value), MAX_FACT_LENGTH)
    if node.attrs.get("elided"):
        facts["value"] = "left out of the dump, so it is an input"
    if node.written:
        if node.written.op != node.op:
            facts["written as"] = node.written.op
        facts["scope"] = truncate(str(node.written.attrs.get("scope", "")), MAX_FACT_LENGTH)
    owner = module[node.graph]
    facts["kernel" if owner.is_kernel else "function"] = owner.name
    return facts


def fact_rows(facts: dict[str, str]) -> list[tuple[str, str]]:
    """Return the rows of an inspector's card, leaving out the facts that are empty."""
    return [(name, value) for name, value in facts.items() if value]


def search_text(node: Node) -> str:
    """Return what a search looks through. Spaces separate a query's terms, so a shape is written with none."""
    full_type = str(node.type).replace(", ", ",")
    return f"{node.name} {node.op} {full_type} {short_type(node.type)}"


def step_json(label: str, sentence: str, *, mark: StepMark = "", **fields: Any) -> Json:
    return {"label": label, "sentence": sentence, "mark": mark, **fields}


def decision_json(decision: Decision, label: str, **fields: Any) -> Json:
    """Return the step for a decision. `fields` add to its own, or replace them."""
    mark: StepMark
    if decision.is_failure or decision.outcome in NOTED_OUTCOMES:
        mark = "note"
    elif decision.changes:
        mark = "yes"
    else:
        mark = "no"
    return step_json(label, decision.sentence, mark=mark, checks=decision.checks, subjects=decision.subjects) | fields


def file_json(name: str, contents: bytes) -> Json:
    """Return a file for the browser to download."""
    return {"name": name, "data": base64.b64encode(contents).decode()}
