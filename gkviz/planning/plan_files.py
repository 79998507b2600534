"""Plans as JSON."""

from __future__ import annotations

import dataclasses
import json
import os

from gkviz.frontends.files import as_path, read_text, writing
from gkviz.ir import InputError, PlanError
from gkviz.planning.plan import Area, OpSummary, Plan

FORMAT, VERSION = "gkviz plan", 1


def plan_text(plan: Plan) -> str:
    """A line for each area and each op, so that two files can be compared by eye."""

    def lines(items: list[object]) -> str:
        return "[" + ",".join(f"\n  {json.dumps(item, ensure_ascii=False)}" for item in items) + "\n ]"

    areas = lines([{key: value for key, value in dataclasses.asdict(area).items() if value} for area in plan.areas])
    ops = "null" if plan.made_for is None else lines([{"name": k} | op._asdict() for k, op in plan.made_for.items()])
    return f'{{\n "format": "{FORMAT}",\n "version": {VERSION},\n "areas": {areas},\n "made_for": {ops}\n}}\n'


def save_plan(plan: Plan, path: str | os.PathLike[str]) -> None:
    with writing(as_path(path, "save")) as file:
        file.write(plan_text(plan).encode(errors="backslashreplace"))


def load_plan(path: str | os.PathLike[str]) -> Plan:
    """A plan that was saved. `Compilation.with_plan` checks it against the program."""
    return read_plan(read_text(as_path(path, "load_plan")), str(path))


def read_plan(text: str, name: str) -> Plan:
    try:
        saved = json.loads(text)
        if not isinstance(saved, dict) or saved.get("format") != FORMAT:
            raise InputError(f"{name}: this is not a plan that gkviz saved")
        if saved["version"] != VERSION:
            raise InputError(f"{name}: its format has version {saved['version']!r}, and this gkviz reads {VERSION}")
        made_for = (
            None
            if saved.get("made_for") is None
            else {
                op["name"]: OpSummary(op["op"], tuple(op["operands"]), op["settings"], op["type"])
                for op in saved["made_for"]
            }
        )
        return Plan(tuple(Area(**area) for area in saved["areas"]), made_for)
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: this is not valid JSON ({error.msg})") from None
    except KeyError as error:
        raise InputError(f"{name}: the plan is damaged: {error} is missing") from None
    except (TypeError, ValueError, RecursionError, PlanError) as error:
        raise InputError(f"{name}: the plan is damaged: {error}") from None
