"""Where a node came from, as far as its exporter says."""

from __future__ import annotations

import re
from typing import Any

from onnx import NodeProto

from gkviz.ir import Attrs, Source, Written

DIALECT = "onnx"

_FRAME = re.compile(r'File "([^"\n]*)", line (\d{1,9}).*\n?(?: {4}(.*))?')


def origin(proto: NodeProto, operator: str, attributes: Attrs) -> dict[str, Any]:
    """The fields of a Node that tell of its ONNX node."""
    notes = {entry.key: str(entry.value) for entry in proto.metadata_props}
    kept = {name: value for name, value in attributes.items() if isinstance(value, int | float | str)}
    if scope := _scope(notes.get("namespace", ""), str(proto.name)):
        kept["scope"] = scope
    source = _source(notes.get("pkg.torch.onnx.stack_trace", ""))
    return {"written": Written(DIALECT, operator, kept), "source": source}


def _scope(namespace: str, name: str) -> str:
    """Older exporters put the module's path in the name. PyTorch's lists `path: class` for each module, then the op."""
    modules = [level.partition(": ")[0] for level in namespace.split("/")[:-1]]
    return "/".join(filter(None, [*modules[-1:], name]))


def _source(stack_trace: str) -> Source | None:
    """The innermost frame outside PyTorch itself."""
    frames = [Source(file, int(line), text.strip()) for file, line, text in _FRAME.findall(stack_trace)]
    own = [frame for frame in frames if "/torch/" not in frame.file.replace("\\", "/")]
    return (own or frames)[-1] if frames else None
