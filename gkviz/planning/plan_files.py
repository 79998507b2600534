"""Reading the plans that `Plan.save` writes."""

from __future__ import annotations

import json
import os
from typing import Any

from gkviz.frontends.files import as_path, read_text
from gkviz.ir import InputError, PlanError
from gkviz.planning.plan import FILE_FORMAT, FILE_VERSION, Area, OpSummary, Plan


def load_plan(path: str | os.PathLike[str]) -> Plan:
    """A plan that was saved. `Compilation.with_plan` checks it against the program."""
    return read_plan(read_text(as_path(path, "load_plan")), str(path))


def read_plan(text: str, name: str) -> Plan:
    """The plan in a file's text. `name` is the file's, for errors."""
    try:
        saved = json.loads(text)
        if not isinstance(saved, dict) or saved.get("format") != FILE_FORMAT:
            raise InputError(f"{name}: this is not a plan that gkviz saved")
        version = saved["version"]
        if version not in range(1, FILE_VERSION + 1):
            raise InputError(f"{name}: its format has version {version!r}, and this gkviz reads 1 to {FILE_VERSION}")
        made_for = _summaries(saved.get("made_for"))
        return Plan(tuple(Area(**area) for area in saved["areas"]), made_for, version=int(version))
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: this is not valid JSON ({error.msg})") from None
    except KeyError as error:
        raise InputError(f"{name}: the plan is damaged: {error} is missing") from None
    except (TypeError, ValueError, RecursionError, PlanError) as error:
        raise InputError(f"{name}: the plan is damaged: {error}") from None


def _summaries(ops: Any) -> dict[str, OpSummary] | None:
    if ops is None:
        return None
    return {
        op["name"]: OpSummary(str(op["op"]), tuple(map(str, op["operands"])), str(op["settings"]), str(op["type"]))
        for op in ops
    }
