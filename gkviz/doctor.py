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

# gkviz is on no package index, so a remedy names what an extra of pyproject.toml would install.
NVRTC_PACKAGES = ("cuda-bindings==13.*", "cuda-toolkit[nvrtc,cudart]==13.0.*")
CUPY_PACKAGE = "cupy-cuda13x[ctk]>=14"
ONNX_PACKAGE = "onnx>=1.19"

STATUS_WIDTH = 8
NAME_WIDTH = 14
MAX_ERROR_LENGTH = 300


class Part(NamedTuple):
    name: str
    attempt: Callable[[], str]  # says what it did, or raises
    remedy: str
    is_optional: bool = True


class Finding(NamedTuple):
    part: Part
    works: bool
    detail: str

    @property
    def status(self) -> str:
        if self.works:
            return "ok"
        return "missing" if self.part.is_optional else "BROKEN"

    def __str__(self) -> str:
        line = f"{self.status:{STATUS_WIDTH}}{self.part.name:{NAME_WIDTH}}{self.detail}"
        if self.works:
            return line
        indent = " " * (STATUS_WIDTH + NAME_WIDTH)
        return f"{line}\n{indent}To mend it: {self.part.remedy}"


def examine() -> Iterator[Finding]:
    """Try the parts one at a time, so that a part which hangs or crashes is the one after the last reported."""
    for part in _parts():
        try:
            finding = Finding(part, works=True, detail=part.attempt())
        except Exception as error:  # each library raises errors of its own
            one_line = " ".join(str(error).split())
            finding = Finding(part, works=False, detail=one_line[:MAX_ERROR_LENGTH] or type(error).__name__)
        yield finding


def _parts() -> list[Part]:
    install_compiler = _for_this_system(
        linux="sudo apt-get install g++", macos="xcode-select --install", windows="use WSL, as cuda-sim needs POSIX"
    )
    install_fonts = _for_this_system(
        linux="sudo apt-get install fonts-dejavu-core",
        macos="brew install --cask font-dejavu",
        windows="install DejaVu",
    )
    return [
        Part("cpu device", lambda: _run_on("cpu"), _pip_install("llvmlite", reinstall=True), is_optional=False),
        Part("Graphviz", _lay_out, _pip_install("pygraphviz", reinstall=True), is_optional=False),
        Part("explorer", _explore, _pip_install("anywidget", reinstall=True), is_optional=False),
        Part("fonts", _draw_letters, install_fonts),
        Part("C++ compiler", _simulate, install_compiler),
        Part("NVRTC", _compile_for_gpu, _unless_macos(_pip_install(*NVRTC_PACKAGES))),
        Part("GPU", _run_on_gpu, _unless_macos(_gpu_remedy())),
        Part("ONNX", _read_onnx, _pip_install(ONNX_PACKAGE)),
    ]


def _gpu_remedy() -> str:
    if find_spec("cupy"):  # a second CuPy would break the first
        return "CuPy is installed; check with nvidia-smi that there is a GPU, and a driver as new as CuPy's CUDA"
    command = f"{_pip_install(CUPY_PACKAGE)} (cupy-cuda12x for an older driver)"
    if shutil.which("nvidia-smi"):
        return command
    return f"with an NVIDIA GPU and its driver, {command}"


def _pip_install(*requirements: str, reinstall: bool = False) -> str:
    """Return a shell command that uses this very Python, as the `pip` on the PATH may be another's."""
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    words = [python, "-m pip install"]
    if reinstall:
        words.append("--force-reinstall")
    words += [f'"{requirement}"' for requirement in requirements]
    return " ".join(words)


def _for_this_system(*, linux: str, macos: str, windows: str) -> str:
    if platform.system() == "Darwin":
        return macos
    if platform.system() == "Windows":
        return windows
    return f"{linux}, or your distribution's equivalent"


def _unless_macos(remedy: str) -> str:
    return "use Linux or Windows, as CUDA has no macOS build" if platform.system() == "Darwin" else remedy


def _softmax() -> gkviz.Compilation:
    return gkviz.compile(gkviz.sample("softmax").with_shapes((8, 256)))


def _run_on(device: str) -> str:
    verdict = gkviz.check(_softmax(), device=device)
    if not verdict:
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
    narrow_letter = "digraph { a [fixedsize=true, label=i] }"
    wide_letter = "digraph { a [fixedsize=true, label=m] }"
    if graphviz.render(narrow_letter, "png") == graphviz.render(wide_letter, "png"):
        raise gkviz.Error("a PNG has no letters")
    if b"/FontFile" not in graphviz.render(narrow_letter, "pdf"):
        raise gkviz.Error("a PDF has no font")
    return "drew letters in a PNG and a PDF"


def _read_onnx() -> str:
    import onnx

    text = '<ir_version: 8, opset_import: ["" : 13]> g (float[2, 8] x) => (float[2, 8] y) { y = Softmax(x) }'
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "softmax.onnx")
        onnx.save(onnx.parser.parse_model(text), path)
        program = gkviz.load(path)
    gkviz.evaluate(program, program.random_inputs())
    return f"read and evaluated a model, with onnx {onnx.__version__}"
