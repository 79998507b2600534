"""`gkviz doctor` passes what works, and notices each part that is really taken away."""

import os
import re
import subprocess
import sys
import tomllib
from importlib.util import find_spec

import pytest

from gkviz import doctor
from gkviz.cli import main
from gkviz.runtime import cpu, cuda, nvrtc, simulator
from tests.support import ROOT, need


def report(**environment):
    """The exit status, and each part's status with all that is said of it."""
    command = [sys.executable, "-m", "gkviz", "doctor"]
    run = subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True, check=False)
    assert not run.stderr
    entries = re.findall(r"^(\w+) +(.+?)  +(.*(?:\n .*)?)", run.stdout, re.MULTILINE)
    return run.returncode, {name: f"{status}: {said}" for status, name, said in entries}


def failing(parts):
    return {name for name, said in parts.items() if not said.startswith("ok")}


def spoil(folder, *modules):
    """A folder for PYTHONPATH, in which these modules are installed but do not load."""
    for module in modules:
        (folder / f"{module}.py").write_text(f"raise ImportError('{module} is damaged')")
    return str(folder)


def test_a_complete_machine_lacks_at_most_a_gpu():
    need(simulator.compiler() and nvrtc.is_installed(), "a C++ compiler and NVRTC")
    status, parts = report()
    assert list(parts) == ["cpu device", "Graphviz", "explorer", "fonts", "C++ compiler", "NVRTC", "GPU", "ONNX"]
    assert (status, failing(parts)) == (0, {"GPU"} if cuda.missing() else set())
    assert ('pip install "cupy-cuda13x[ctk]>=14"' in parts["GPU"]) == (find_spec("cupy") is None)


@pytest.mark.skipif(sys.platform != "linux", reason="takes fonts away through Fontconfig, and expects apt's commands")
def test_optional_parts_are_missed_and_each_has_its_command(tmp_path):
    (fonts := tmp_path / "fonts.conf").write_text("<fontconfig></fontconfig>")
    status, parts = report(PATH="", FONTCONFIG_FILE=str(fonts), PYTHONPATH=spoil(tmp_path, "cuda", "cupy", "onnx"))
    remedies = {
        "fonts": "apt-get install fonts-dejavu-core",
        "C++ compiler": "apt-get install g++",
        "NVRTC": 'pip install "cuda-bindings==13.*" "cuda-toolkit[nvrtc,cudart]==13.0.*"',
        "GPU": "CuPy is installed; check with nvidia-smi",
        "ONNX": 'pip install "onnx>=1.19"',
    }
    assert (status, failing(parts)) == (0, set(remedies))
    assert [name for name, remedy in remedies.items() if remedy not in parts[name]] == []
    assert "onnx is damaged" in parts["ONNX"]


@pytest.mark.parametrize(
    ("module", "part"), [("llvmlite", "cpu device"), ("pygraphviz", "Graphviz"), ("anywidget", "explorer")]
)
def test_a_broken_essential_part_fails_the_command(module, part, tmp_path):
    status, parts = report(PYTHONPATH=spoil(tmp_path, module))
    assert status == 1
    assert re.fullmatch(f'BROKEN: .*--force-reinstall "{module}"', parts[part], re.DOTALL)


def test_a_device_that_runs_but_is_wrong_is_broken(monkeypatch, capsys):
    monkeypatch.setattr(cpu.Cpu, "build", lambda self, routine: lambda arrays: arrays[-1].fill(1))
    monkeypatch.setattr(doctor, "_parts", lambda parts=doctor._parts: parts()[:1])
    assert main(["doctor"]) == 1
    assert capsys.readouterr().out.startswith("BROKEN  cpu device")


def test_the_remedies_install_what_the_extras_would():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["optional-dependencies"]
    assert list(doctor.NVRTC_PACKAGES) == [requirement.partition(";")[0] for requirement in extras["nvrtc"]]
    assert doctor.CUPY_PACKAGE in extras["cuda13"]
    assert doctor.ONNX_PACKAGE in extras["onnx"]
