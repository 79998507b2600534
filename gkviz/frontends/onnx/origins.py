"""Where a node came from, as far as its exporter says."""

from __future__ import annotations

import re
from typing import Any

from onnx import NodeProto

from gkviz.ir import Attrs, Source, Written

DIALECT = "onnx"

# A frame of a Python traceback: the file, the line's number and, if it follows, the line's text.
_FRAME = re.compile(r'File "([^"\n]*)", line (\d{1,9}).*\n?(?: {4}(.*))?')


def origin(proto: NodeProto, operator: str, attributes: Attrs) -> dict[str, Any]:
    """The fields of a Node that tell of its ONNX node."""
    notes = {entry.key: str(entry.value) for entry in proto.metadata_props}
    kept = {name: value for name, value in attributes.items() if isinstance(value, int | float | str)}
    scope = _scope(notes.get("namespace", ""), str(proto.name))
    if scope:
        kept["scope"] = scope
    source = _source(notes.get("pkg.torch.onnx.stack_trace", ""))
    return {"written": Written(DIALECT, operator, kept), "source": source}


def _scope(namespace: str, name: str) -> str:
    """The path of the innermost module, then the node's name.

    PyTorch's namespace lists `path: class` for each module, then the op: ": Net/fc: Linear/mm: aten.mm" and the
    name "node_mm" give "fc/node_mm". Older exporters write no namespace, and put the module's path in the name.
    """
    modules = namespace.split("/")[:-1]
    module_path = modules[-1].partition(": ")[0] if modules else ""
    return "/".join(part for part in (module_path, name) if part)


def _source(stack_trace: str) -> Source | None:
    """The innermost frame outside PyTorch itself, or the innermost of all if there is none outside."""
    frames = [Source(file, int(line), text.strip()) for file, line, text in _FRAME.findall(stack_trace)]
    own = [frame for frame in frames if "/torch/" not in frame.file.replace("\\", "/")]
    candidates = own or frames
    return candidates[-1] if candidates else None
