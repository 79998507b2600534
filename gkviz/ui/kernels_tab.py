"""The Kernels tab: each kernel's CUDA source, beside its ops."""

from __future__ import annotations

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from gkviz.compilation.kernel_info import KernelInfo
from gkviz.draw import draw
from gkviz.ir.words import count, size
from gkviz.kernels.packing import Launch
from gkviz.program.extract import extract
from gkviz.runtime import nvrtc
from gkviz.ui.payloads import Json, step_json
from gkviz.ui.subject import Look, Shown, Subject


def steps(subject: Subject) -> Json:
    listed = [
        step_json(info.name, _sentence(info), aside=size(info.cost.nbytes), subjects=[op.name for op in info.ops])
        for info in subject.compilation.launched
    ]
    return {"steps": listed or [step_json("none", "This program launches no kernels.")], "start": 0}


def _sentence(info: KernelInfo) -> str:
    if info.problem:
        return f"{info.problem[0].upper()}{info.problem[1:]}."
    ops, launches = count(len(info.ops), "op"), count(info.launches, "launch", "launches")
    return f"{info.name} runs {ops} in {launches} ({info.schedules}), and moves {size(info.cost.nbytes)}."


def pictures(subject: Subject, step: int, look: Look) -> list[Shown]:
    module = subject.compilation.module
    if not subject.compilation.launched:
        return [Shown("", draw(module), module)]
    info = subject.compilation.launched[step]
    focus = [look.around] * bool(look.around) + [op.name for op in info.ops]
    function = next(iter(info.node.inputs), 0)
    if not module.calls_kernel(info.node):  # a library call, with only its operands around it
        module = extract(module, info.ops, info.name).module
        function = module.entry
    return [Shown("", draw(module, [function], focus=focus, toggled=look.toggled), module, focus)]


def extras(subject: Subject, step: int, look: Look) -> Json:
    launches: list[Json] = []
    for info in subject.compilation.launched[step : step + 1]:
        for number, launch in enumerate(info.schedule.launches if info.schedule else ()):
            why = f" It is a launch of its own, because {launch.reason}." if number and launch.reason else ""
            if not isinstance(launch, Launch):
                words = "NumPy runs it on the CPU, and CuPy on a GPU."
                launches.append({"heading": f"{launch.op.label} is a library call", "words": words, "lines": []})
                continue
            source = info.cuda[launch]
            html = highlight(source.text, get_lexer_by_name("cuda"), HtmlFormatter(nowrap=True))
            lines = list(zip(html.splitlines(), source.line_ops, strict=True))
            heading = f"{count(source.grid, 'block')} of {source.block} threads"
            launches.append({"heading": heading, "words": source.summary + why, "lines": lines})
    return {"launches": launches}


def resources(subject: Subject, step: int) -> list[str]:
    """For each generated launch, if NVRTC is there to say."""
    sources = subject.compilation.launched[step].cuda.values() if nvrtc.is_installed() else ()
    return [f"{nvrtc.resources(source.text)} on {nvrtc.ARCHITECTURE}" for source in sources]
