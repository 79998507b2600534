"""The command line: a thin layer over the public names."""

from __future__ import annotations

import argparse
import io
import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gkviz
from gkviz import resources
from gkviz.compilation.tables import frame
from gkviz.compilation.usual import open_source, usual_stage
from gkviz.frontends.files import parse_sizes
from gkviz.frontends.folders import Folder
from gkviz.ir.words import listing, size
from gkviz.planning.recorded import holds_split
from gkviz.planning.registry import DEFAULT_PLANNER, PLANNERS
from gkviz.program.given_values import KEEP, Values
from gkviz.program.unconfirmed import refusal
from gkviz.runtime.devices import DEVICES, get_device
from gkviz.runtime.timing import CACHES

if TYPE_CHECKING:
    import pandas as pd


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a redirected Windows console has no "→"
    parser = _parser()
    options, extra = parser.parse_known_args(argv)
    if extra and options.command is not _lab:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    options.extra = extra
    try:
        return int(options.command(options) or 0)
    except (gkviz.Error, OSError) as error:
        print(f"gkviz: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("gkviz", description="A workbench for graph-kernel fusion.")
    commands = parser.add_subparsers(required=True, metavar="command")
    for command in (_lab, _show, _plan, _run, _time, _export, _doctor):
        sub = commands.add_parser(command.__name__.strip("_"), help=command.__doc__, allow_abbrev=command is not _lab)
        sub.set_defaults(command=command)
        if command is _lab:
            sub.add_argument("--folder", type=Path, default=Path("gkviz-notebooks"), help="where to keep the lessons")
        if command in (_lab, _doctor):
            continue
        sub.add_argument("graph", help="a .ir, .json, .info or .onnx file, a dump folder, or the name of a sample")
        choice = sub.add_mutually_exclusive_group()
        choice.add_argument(
            "--planner", choices=PLANNERS, help=f"by default, {DEFAULT_PLANNER}; for pictures, as the explorer"
        )
        choice.add_argument("--plan", type=Path, help="a plan that was saved")
        sub.add_argument("--size", action="append", default=[], metavar="NAME=N", help="of an ONNX model")
        if command in (_show, _export):
            sub.add_argument("-o", "--output", type=Path, required=True, help="an .svg, .png, .pdf, .dot or .html file")
            sub.add_argument(
                "--tab",
                choices=["passes", "inlining", "split", "kernels"],
                default="split" if command is _show else "passes",
            )
            sub.add_argument("--step", type=int, help="counted from 0")
        if command in (_plan, _run, _time):
            sub.add_argument("--format", choices=["table", "json", "csv"], default="table")
        if command is _plan:
            sub.add_argument("--save", type=Path, help="write the plan to this file")
            sub.add_argument("--why-not", nargs=2, metavar="OP", help="ask why two ops are not in one kernel")
        if command in (_run, _time):
            sub.add_argument("--device", choices=DEVICES, default="auto")
            sub.add_argument("--threads", type=int, help="for cpu; all cores by default")
        if command is _run:
            sub.add_argument(
                "--values",
                action="append",
                default=[],
                metavar="keep|JSON",
                help="confirm the constants of a file that was saved after resizing, or give new ones by name",
            )
        if command is _time:
            sub.add_argument("--cache", choices=CACHES, default="cold")
            sub.add_argument("--grouped", action="store_true", help="give identical kernels one row")
    return parser


def _lab(options: argparse.Namespace) -> None:
    """copy the lessons to a folder, and open the tour in JupyterLab; other options go to JupyterLab"""
    from jupyterlab.labapp import LabApp

    options.folder.mkdir(parents=True, exist_ok=True)
    for file in resources.folder("notebooks").iterdir():
        if file.suffix in (".ipynb", ".py") and not (options.folder / file.name).exists():  # never over an edit
            shutil.copyfile(file, options.folder / file.name)
    as_root = ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    where = [f"--ServerApp.root_dir={options.folder.resolve()}", "--LabApp.default_url=/lab/tree/tour.ipynb"]
    LabApp.launch_instance([*where, *as_root, *options.extra])  # type: ignore[no-untyped-call]


def _doctor(options: argparse.Namespace) -> bool:
    """try each part that gkviz needs or can use, and say how to mend those that do not work"""
    from gkviz.doctor import examine  # which loads the drawing layer

    is_broken = False
    for finding in examine():
        print(finding, flush=True)
        is_broken |= not (finding.works or finding.part.is_optional)
    return is_broken


def _source(options: argparse.Namespace) -> gkviz.Program | Folder:
    return open_source(options.graph, parse_sizes(options.size))


def _program(options: argparse.Namespace) -> gkviz.Program:
    source = _source(options)
    return source[usual_stage(source)] if isinstance(source, Folder) else source


def _confirmed(program: gkviz.Program, answers: Sequence[str]) -> gkviz.Program:
    """The program with each `--values` applied in turn. It is an error if a constant is still unconfirmed."""
    for answer in answers:
        try:
            values: Values = KEEP if answer == KEEP else json.loads(answer)
        except (ValueError, RecursionError):
            raise gkviz.InputError(f'--values takes keep, or JSON such as {{"Mul_1": 2}}, not {answer!r:.40}') from None
        program = program.with_shapes(values=values)
    if program.unconfirmed:
        example = json.dumps(program.unconfirmed[0].name)
        advice = f"Give new values, as in --values '{{{example}: ...}}', or confirm these with --values keep"
        raise refusal(program.name, program.unconfirmed, advice)
    return program


def _compile(program: gkviz.Program, options: argparse.Namespace) -> gkviz.Compilation:
    if options.plan:
        return gkviz.compile(program, "unfused").with_plan(gkviz.load_plan(options.plan))
    return gkviz.compile(program, options.planner or DEFAULT_PLANNER)


def _title(compilation: gkviz.Compilation) -> str:
    return f"{compilation.program.name} under {compilation.label}: {compilation.summary()}"


def _export(options: argparse.Namespace) -> None:
    """write a view of the explorer as a picture, or all of it as one HTML page"""
    explorer = gkviz.explore(_source(options), planner=options.planner, tab=options.tab)
    if options.plan:
        explorer.plan = gkviz.load_plan(options.plan)
    if options.step is not None:
        explorer.step = options.step
    explorer.export(options.output)
    print(f"Wrote {options.output}: {_title(explorer.compilation)}")


def _show(options: argparse.Namespace) -> None:
    """draw the plan's areas as a picture"""
    _export(options)


def _plan(options: argparse.Namespace) -> None:
    """list the kernels, and the merges that were refused"""
    compilation = _compile(_program(options), options)
    notes = [d.sentence for d in compilation.split.decisions if d.outcome in ("refused", "differs")]
    notes = [str(compilation.why_not(*options.why_not))] if options.why_not else notes
    if not (options.planner or options.plan) and holds_split(compilation.program):
        notes.append("The file holds a split of MindSpore's own; --planner recorded shows that.")
    if options.save:
        compilation.plan.save(options.save)
    _report(options.format, _title(compilation), {"kernels": compilation.kernels}, notes)


def _run(options: argparse.Namespace) -> int:
    """run on random inputs, and check the results against a float64 run"""
    compilation = _compile(_confirmed(_program(options), options.values), options)
    device = get_device(options.device, options.threads).description
    verdict = gkviz.check(compilation, device=options.device, threads=options.threads)
    facts = {"outcome": verdict.outcome, "correct": bool(verdict), "error": verdict.error, "compared": verdict.compared}
    row = {"outputs": str(compilation.program.output), **facts, "device": device, "verdict": str(verdict)}
    _report(options.format, f"{_title(compilation)}, on {device}", {"result": frame([row], list(row))}, [str(verdict)])
    return {"right": 0, "wrong": 1, "undecided": 3}[verdict.outcome]  # 2 is for a wrong option


def _time(options: argparse.Namespace) -> None:
    """time each kernel, and the whole plan against the unfused one"""
    compilation = _compile(_program(options), options)
    settings = {"device": options.device, "threads": options.threads, "cache": options.cache}
    tables = {"kernels": compilation.time(grouped=options.grouped, **settings)}
    problems = list(dict.fromkeys(filter(None, tables["kernels"]["problem"])))
    if not problems and options.format != "csv":
        plans = {"unfused": compilation.with_planner("unfused"), compilation.planner.name: compilation}
        tables["plans"] = gkviz.compare(plans, **settings)
        problems = list(dict.fromkeys(filter(None, tables["plans"]["problem"])))
    device = get_device(options.device, options.threads).description
    heading = f"{_title(compilation)}, on {device}, {options.cache} cache"
    _report(options.format, heading, tables, problems)


_LEFT_OUT = [
    "work",
    "peak_gop_per_s",
    "repeats",
    "device",
    "cache",
    "group",
    "correct",
    "problem",
]  # of a table for reading


def _report(style: str, heading: str, tables: dict[str, pd.DataFrame], notes: list[str]) -> None:
    """CSV holds the first table alone."""
    if style == "json":
        records = {
            name: json.loads(table.to_json(orient="records", double_precision=15)) for name, table in tables.items()
        }
        print(json.dumps({"summary": heading, **records, "notes": notes}, indent=1))
    elif style == "csv":
        next(iter(tables.values())).map(_inert).to_csv(sys.stdout, index=False, lineterminator="\n")
    else:
        texts = [_as_text(table) for table in tables.values() if len(table)]
        print(*filter(None, (heading, *texts, "\n".join(notes))), sep="\n\n")


def _as_text(table: pd.DataFrame) -> str:
    formats: Any = {"bytes": size, "ops": listing, "error": "{:.1e}".format, "speedup": "{:.2f}".format}
    left_out = [*_LEFT_OUT, "verdict"] if "outputs" in table else _LEFT_OUT
    shown = table.drop(columns=left_out, errors="ignore")
    return shown.to_string(index=False, formatters=formats, float_format="{:,.1f}".format, na_rep="")


def _inert(cell: object) -> object:
    """A spreadsheet would take a name that starts with one of these signs for a formula."""
    text = " ".join(cell) if isinstance(cell, tuple) else cell
    return re.sub(r"^(?=[=+\-@\t\r])", "'", text) if isinstance(text, str) else text
