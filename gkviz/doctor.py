"""What works on this machine. Each part is really used, since being installed proves little."""

from __future__ import annotations

import importlib
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import gkviz
from gkviz.draw import graphviz
from gkviz.runtime import nvrtc, simulator
from gkviz.runtime.devices import get_device


class Part(NamedTuple):
    name: str
    attempt: Callable[[], str]  # says what it did, or raises
    remedy: str
    is_optional: bool = True


class Finding(NamedTuple):
    part: Part
    works: bool
    detail: str

    def __str__(self) -> str:
        status = "ok" if self.works else "missing" if self.part.is_optional else "BROKEN"
        line = f"{status:8}{self.part.name:14}{self.detail}"
        return line if self.works else f"{line}\n{'':22}To mend it: {self.part.remedy}"


def examine() -> Iterator[Finding]:
    """One at a time, so that a part which hangs or crashes is the one after the last that was reported."""
    for part in _parts():
        try:
            finding = Finding(part, True, part.attempt())
        except Exception as error:  # each library raises errors of its own
            finding = Finding(part, False, " ".join(str(error).split())[:300] or type(error).__name__)
        yield finding


def _parts() -> list[Part]:
    compiler = _by_system("sudo apt-get install g++", "xcode-select --install", "use WSL, as cuda-sim needs POSIX")
    fonts = _by_system("sudo apt-get install fonts-dejavu-core", "brew install --cask font-dejavu", "install DejaVu")
    return [
        Part("cpu device", lambda: _run_on("cpu"), _pip("llvmlite", "--force-reinstall"), is_optional=False),
        Part("Graphviz", _lay_out, _pip("pygraphviz", "--force-reinstall"), is_optional=False),
        Part("explorer", _explore, _pip("anywidget", "--force-reinstall"), is_optional=False),
        Part("fonts", _draw_letters, fonts),
        Part("C++ compiler", _simulate, compiler),
        Part("NVRTC", _compile_for_gpu, _unless_macos(_pip("gkviz[nvrtc]"))),
        Part("GPU", _run_on_gpu, _unless_macos(_gpu_remedy())),
        Part("ONNX", _read_onnx, _pip("gkviz[onnx]")),
    ]


def _gpu_remedy() -> str:
    if find_spec("cupy"):  # a second CuPy would break the first
        return "CuPy is installed; check with nvidia-smi that there is a GPU, and a driver as new as CuPy's CUDA"
    command = f"{_pip('gkviz[cuda13]')} (cuda12 for an older driver)"
    return command if shutil.which("nvidia-smi") else f"with an NVIDIA GPU and its driver, {command}"


def _pip(requirement: str, *options: str) -> str:
    """Through this very Python, as the `pip` on the PATH may be another's."""
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return " ".join([python, "-m pip install", *options, f'"{requirement}"'])


def _by_system(linux: str, macos: str, windows: str) -> str:
    return {"Darwin": macos, "Windows": windows}.get(platform.system(), f"{linux}, or your distribution's equivalent")


def _unless_macos(remedy: str) -> str:
    return "use Linux or Windows, as CUDA has no macOS build" if platform.system() == "Darwin" else remedy


def _softmax() -> gkviz.Compilation:
    return gkviz.compile(gkviz.sample("softmax").with_shapes((8, 256)))


def _run_on(device: str) -> str:
    if not (verdict := gkviz.check(_softmax(), device=device)):
        raise gkviz.Error(str(verdict))
    return f"ran a softmax on {get_device(device).description}"


def _simulate() -> str:
    return f"{_run_on('cuda-sim')}, built by {simulator.compiler()}"


def _run_on_gpu() -> str:
    importlib.import_module("cupy")  # the device's own error would repeat the remedy
    return _run_on("cuda")


def _compile_for_gpu() -> str:
    if not nvrtc.is_installed():
        raise gkviz.Error("NVRTC or its headers were not found")
    (registers,) = _softmax().resources()["registers"]
    return f"compiled a softmax for {nvrtc.ARCHITECTURE}, in {registers} registers"


def _lay_out() -> str:
    graphviz.render("digraph { a -> b }", "json0")
    return "laid out a graph in its worker process"


def _explore() -> str:
    gkviz.explore().close()
    return f"built the widget, with ipywidgets {importlib.import_module('ipywidgets').__version__}"


def _draw_letters() -> str:
    """With no font, Graphviz raises nothing: all letters come out alike, and a PDF embeds none."""
    graphs = [f"digraph {{ a [fixedsize=true, label={letter}] }}" for letter in "im"]
    if len({graphviz.render(graph, "png") for graph in graphs}) == 1:
        raise gkviz.Error("a PNG has no letters")
    if b"/FontFile" not in graphviz.render(graphs[0], "pdf"):
        raise gkviz.Error("a PDF has no font")
    return "drew letters in a PNG and a PDF"


def _read_onnx() -> str:
    import onnx

    text = '<ir_version: 8, opset_import: ["" : 13]> g (float[2, 8] x) => (float[2, 8] y) { y = Softmax(x) }'
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(onnx.parser.parse_model(text), path := Path(folder, "softmax.onnx"))
        program = gkviz.load(path)
    gkviz.evaluate(program, program.random_inputs())
    return f"read and evaluated a model, with onnx {onnx.__version__}"
