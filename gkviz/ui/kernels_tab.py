"""The Kernels tab: each kernel's CUDA source, beside its ops."""

from __future__ import annotations

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from gkviz.compilation import Compilation
from gkviz.compilation.kernel_info import KernelInfo
from gkviz.draw import draw
from gkviz.ir.words import count, size
from gkviz.kernels.packing import Launch
from gkviz.ui.payloads import Json, picture_json, step_json


def steps(compilation: Compilation) -> Json:
    listed = [step_json(info.name, _sentence(info), aside=size(info.cost.nbytes)) for info in compilation.launched]
    return {"steps": listed or [step_json("none", "This program launches no kernels.")], "start": 0}


def _sentence(info: KernelInfo) -> str:
    if info.problem:
        return f"{info.problem[0].upper()}{info.problem[1:]}."
    launches = count(info.launches, "launch", "launches")
    ops = count(len(info.ops), "op")
    return f"{info.name} runs {ops} in {launches} ({info.schedules}), and moves {size(info.cost.nbytes)}."


def view(compilation: Compilation, step: int, around: str) -> Json:
    module = compilation.module
    if not compilation.launched:
        return {"picture": picture_json(draw(module), module), "launches": []}
    info = compilation.launched[step]
    launches = []
    for number, launch in enumerate(info.schedule.launches if info.schedule else ()):
        why = f"A launch of its own, because {launch.reason}." if number and launch.reason else ""
        if isinstance(launch, Launch):
            source = info.cuda[launch]
            html = highlight(source.text, get_lexer_by_name("cuda"), HtmlFormatter(nowrap=True))
            heading = f"{count(source.grid, 'block')} of {source.block} threads"
            launches.append(
                {"heading": heading, "why": why, "lines": list(zip(html.splitlines(), source.line_ops, strict=True))}
            )
        else:
            heading = f"{launch.op.label} is a library call: NumPy on the CPU, and CuPy on a GPU."
            launches.append({"heading": heading, "why": why, "lines": []})
    focus = [op.name for op in info.ops]
    function = info.node.inputs[0] if module.calls_kernel(info.node) else info.node.graph
    return {"picture": picture_json(draw(module, [function], focus=focus), module, focus), "launches": launches}
