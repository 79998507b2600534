"""gkviz's planners, behind the protocol that MindSpore's splitter calls its cost model by."""

from __future__ import annotations

import json
from typing import Any

from gkviz.compilation.compilation import compile
from gkviz.frontends.files import read
from gkviz.ir import InputError, VerifyError
from gkviz.ir.errors import LineError
from gkviz.passes.pipeline import split_pass
from gkviz.planning import Planner
from gkviz.planning.answer import write_answer
from gkviz.planning.protocol import FLAG_NAMES
from gkviz.planning.registry import flags_of


def split_with_json(kernel_json: str, flags_json: str = "{}", planner: str | Planner = "mindspore") -> str:
    """Split a composite kernel. A flag that `flags_json` lacks is off."""
    if not isinstance(kernel_json, str) or not kernel_json.lstrip().startswith("{"):
        raise InputError("kernel_json should be the text of a JSON object")
    try:
        program = read(kernel_json, "kernel")
    except (LineError, InputError, VerifyError) as error:
        raise InputError(f"kernel_json, {error}") from None
    try:
        given = dict(json.loads(flags_json or "{}").items())
    except (ValueError, TypeError, AttributeError):
        raise InputError(f"flags_json should be the text of a JSON object, not {flags_json!r:.60}") from None
    flags: dict[str, Any] = {
        flag: bool(given.get(key)) for flag, key in FLAG_NAMES.items() if flag in flags_of(planner)
    }
    split = compile(program, planner, passes=[split_pass()], dump=False, **flags).split
    return json.dumps(write_answer(json.loads(kernel_json), split.graph, split.plan))
