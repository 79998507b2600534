"""The command line: a thin layer over the public names."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import gkviz
from gkviz import resources
from gkviz.frontends import samples
from gkviz.ir.words import listing, size
from gkviz.planning.registry import DEFAULT_PLANNER, PLANNERS
from gkviz.runtime.devices import DEVICES
from gkviz.runtime.timing import CACHES


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    options, extra = parser.parse_known_args(argv)
    if extra and options.command is not _lab:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    options.extra = extra
    try:
        options.command(options)
    except (gkviz.Error, OSError) as error:
        print(f"gkviz: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("gkviz", description="A workbench for graph-kernel fusion.")
    commands = parser.add_subparsers(required=True, metavar="command")

    lab = commands.add_parser(
        "lab", help="open the tour in JupyterLab; other options go to JupyterLab", allow_abbrev=False
    )
    lab.add_argument("--folder", type=Path, default=Path("gkviz-notebooks"), help="where to keep the notebooks")
    lab.set_defaults(command=_lab)

    for command in (_show, _plan, _run, _time):
        sub = commands.add_parser(command.__name__.strip("_"), help=command.__doc__)
        sub.set_defaults(command=command)
        sub.add_argument("graph", help="a .ir, .json or .info file, or the name of a sample")
        sub.add_argument("--planner", choices=PLANNERS, default=DEFAULT_PLANNER)
        if command is _show:
            sub.add_argument("-o", "--output", type=Path, required=True, help="the SVG file to write")
        if command in (_run, _time):
            sub.add_argument("--device", choices=DEVICES, default="auto")
            sub.add_argument("--threads", type=int, help="for cpu; all cores by default")
        if command is _time:
            sub.add_argument("--cache", choices=CACHES, default="cold")
    return parser


def _lab(options: argparse.Namespace) -> None:
    from jupyterlab.labapp import LabApp

    options.folder.mkdir(parents=True, exist_ok=True)
    for notebook in resources.folder("notebooks").glob("*.ipynb"):
        if not (options.folder / notebook.name).exists():  # never over the user's edits
            shutil.copyfile(notebook, options.folder / notebook.name)
    as_root = ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    where = [f"--ServerApp.root_dir={options.folder.resolve()}", "--LabApp.default_url=/lab/tree/tour.ipynb"]
    LabApp.launch_instance([*where, *as_root, *options.extra])  # type: ignore[no-untyped-call]


def _compile(options: argparse.Namespace) -> gkviz.Compilation:
    is_sample = options.graph in samples.index() and not Path(options.graph).is_file()
    return gkviz.compile((gkviz.sample if is_sample else gkviz.load)(options.graph), options.planner)


def _show(options: argparse.Namespace) -> None:
    """draw the kernels as an SVG file"""
    from gkviz.draw import draw

    picture = draw(_compile(options).module)
    options.output.write_text(picture.svg(), encoding="utf-8")
    print(f"Drew {len(picture.boxes):,} of {picture.total:,} nodes in {options.output}")


def _plan(options: argparse.Namespace) -> None:
    """list the kernels, and the merges that were refused"""
    compilation = _compile(options)
    print(compilation.summary(), end="\n\n")
    if compilation.launched:
        table = compilation.kernels
        print(
            table.assign(ops=table["ops"].map(listing), bytes=table["bytes"].map(size)).to_string(index=False),
            end="\n\n",
        )
    for decision in compilation.split.decisions:
        if decision.outcome in ("refused", "differs"):
            print(decision.sentence)


def _run(options: argparse.Namespace) -> None:
    """run on random inputs, and show how far each output is from the NumPy reference"""
    compilation = _compile(options)
    program = compilation.program
    outputs = compilation.run(program.random_inputs(), options.device, options.threads)
    for number, (output, expected) in enumerate(
        zip(outputs, gkviz.evaluate(program, program.random_inputs()), strict=True)
    ):
        got, wanted = (array.astype("float64")[output != expected] for array in (output, expected))
        differences = abs(got - wanted)[(got == got) | (wanted == wanted)]  # NaN where NaN is expected is right
        print(f"output {number}: {gkviz.TensorType.of(output)}, largest difference {differences.max(initial=0):.3g}")


def _time(options: argparse.Namespace) -> None:
    """time each kernel, and the whole plan against the unfused one"""
    compilation = _compile(options)
    settings = {"device": options.device, "threads": options.threads, "cache": options.cache}
    tables = [compilation.time(**settings)]
    problems = [info.problem for info in compilation.launched if info.problem]
    if not problems:
        tables.append(
            gkviz.compare({"unfused": compilation.with_planner("unfused"), options.planner: compilation}, **settings)
        )
    print(f"{tables[-1]['device'].iloc[0]}, {options.cache} cache")
    for table in tables:
        shown = table.drop(columns=["ops", "repeats", "device", "cache", "problem"], errors="ignore")
        print(f"\n{shown.to_string(index=False, formatters={'bytes': size}, float_format='{:,.1f}'.format)}")
    print(*problems, sep="\n")
