"""The Kernels tab: each kernel's CUDA source, beside its ops."""

from __future__ import annotations

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from gkviz.compilation.kernel_info import KernelInfo
from gkviz.draw import draw
from gkviz.ir.words import count, size
from gkviz.kernels.cuda import CudaSource
from gkviz.kernels.packing import Launch
from gkviz.program.extract import extract
from gkviz.runtime import nvrtc
from gkviz.ui.payloads import Json, step_json
from gkviz.ui.subject import Subject
from gkviz.ui.view_types import ShownPicture, ViewOptions


def steps(subject: Subject) -> Json:
    """List a step for each kernel."""
    listed = []
    for kernel in subject.compilation.launched:
        op_names = [op.name for op in kernel.ops]
        listed.append(step_json(kernel.name, _sentence(kernel), aside=size(kernel.cost.nbytes), subjects=op_names))
    if not listed:
        listed.append(step_json("none", "This program launches no kernels."))
    return {"steps": listed, "start": 0}


def _sentence(kernel: KernelInfo) -> str:
    if kernel.problem:
        return f"{kernel.problem[0].upper()}{kernel.problem[1:]}."
    ops = count(len(kernel.ops), "op")
    launches = count(kernel.launches, "launch", "launches")
    return f"{kernel.name} runs {ops} in {launches} ({kernel.schedules}), and moves {size(kernel.cost.nbytes)}."


def pictures(subject: Subject, step: int, options: ViewOptions) -> list[ShownPicture]:
    """Draw one kernel's ops, or the whole program if it has no kernels."""
    module = subject.compilation.module
    if not subject.compilation.launched:
        return [ShownPicture(draw(module), module)]
    kernel = subject.compilation.launched[step]
    if module.calls_kernel(kernel.node):
        function = kernel.node.inputs[0]
    else:  # a library call, which is drawn with only its operands around it
        module = extract(module, kernel.ops, kernel.name).module
        function = module.entry
    focus = [op.name for op in kernel.ops]
    if options.around:
        focus.insert(0, options.around)
    return [ShownPicture(draw(module, [function], focus=focus, toggled=options.toggled), module, focus)]


def details(subject: Subject, step: int, options: ViewOptions) -> Json:
    """Return each launch of one kernel, with its highlighted source."""
    kernels = subject.compilation.launched
    schedule = kernels[step].schedule if kernels else None
    if schedule is None:
        return {"launches": []}
    launches = []
    for index, launch in enumerate(schedule.launches):
        if isinstance(launch, Launch):
            reason = launch.reason if index > 0 else ""
            launches.append(_generated_launch_json(kernels[step].cuda[launch], reason))
        else:
            launches.append(_library_call_json(launch.op.label))
    return {"launches": launches}


def _generated_launch_json(source: CudaSource, reason_for_own_launch: str) -> Json:
    description = source.summary
    if reason_for_own_launch:
        description += f" It is a launch of its own, because {reason_for_own_launch}."
    html = highlight(source.text, get_lexer_by_name("cuda"), HtmlFormatter(nowrap=True))
    return {
        "heading": f"{count(source.grid, 'block')} of {source.block} threads",
        "description": description,
        "lines": list(zip(html.splitlines(), source.line_ops, strict=True)),
        "helper_lines": source.helper_lines,
    }


def _library_call_json(label: str) -> Json:
    description = "NumPy runs it on the CPU, and CuPy on a GPU."
    return {"heading": f"{label} is a library call", "description": description, "lines": [], "helper_lines": 0}


def resources(subject: Subject, step: int) -> list[str]:
    """Describe the registers and memory that each generated launch uses. Without NVRTC the list is empty."""
    if not nvrtc.is_installed():
        return []
    sources = subject.compilation.launched[step].cuda.values()
    return [f"{nvrtc.resources(source.text)} on {nvrtc.ARCHITECTURE}" for source in sources]
