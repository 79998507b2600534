"""The package holds all that the checkout does and works once installed, and the docs are current."""

import json
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
import urllib.request
import venv
import zipfile

import pytest
from packaging.requirements import Requirement

from tests.browser.lab import running_lab
from tests.support import ROOT

DATA = ["notebooks", "sample_graphs", "widgets"]


@pytest.fixture
def source(tmp_path):
    """A copy of what the package is built from, since a build leaves files behind."""
    source = tmp_path / "source"
    for folder in ("gkviz", *DATA):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    return source


def built_wheel(source):
    options = ["--quiet", "--no-deps", "--no-build-isolation", "-w", source.parent]
    subprocess.run([sys.executable, "-m", "pip", "wheel", *options, source], check=True)
    return next(source.parent.glob("*.whl"))


def git_address(source):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Package"]):
        subprocess.run(["git", *command], cwd=source, check=True)
    return f"git+{source.as_uri()}"


def test_the_wheel_is_complete_and_works_outside_the_checkout(source, tmp_path):
    expected = {path.relative_to(source).as_posix() for path in source.glob("*/**/*") if path.is_file()}
    with zipfile.ZipFile(built_wheel(source)) as wheel:
        assert {name.removeprefix("gkviz/_data/") for name in wheel.namelist() if ".dist-info" not in name} == expected
        wheel.extractall(tmp_path / "site")
    script = "import gkviz; gkviz.explore(); print(gkviz.resources.folder('widgets'))"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path / "site", text=True)
    assert printed.strip() == str(tmp_path / "site" / "gkviz" / "_data" / "widgets")


@pytest.mark.corpus
@pytest.mark.parametrize("package", [built_wheel, git_address])
def test_a_fresh_install_serves_the_lessons_and_runs_the_tour(package, source, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    builder, home = venv.EnvBuilder(with_pip=True), tmp_path / "home"
    builder.create(tmp_path / "venv")
    scripts = builder.ensure_directories(tmp_path / "venv").bin_path
    pip, gkviz, jupyter = (f"{scripts}/{name}" for name in ("pip", "gkviz", "jupyter"))
    subprocess.run([pip, "install", "--quiet", "--no-compile", package(source)], check=True)

    with running_lab(home, [gkviz, "lab"]) as address:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(address.replace("/?", "/api/contents?")) as reply:
            served = {entry["name"] for entry in json.load(reply)["content"]}
    assert served == {path.name for path in (source / "notebooks").iterdir()}
    for command in ([gkviz, "doctor"], [jupyter, "execute", "tour.ipynb"]):
        subprocess.run(command, cwd=home / "gkviz-notebooks", check=True)
    shutil.rmtree(tmp_path / "venv")  # pytest would keep it, and it is large


def test_conda_brings_every_dependency_at_the_same_bound():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    listed = re.findall(r"- (\S+)", (ROOT / "environment.yml").read_text(encoding="utf-8").replace("-base", ""))
    assert {*project["dependencies"], f"python{project['requires-python']}"} <= set(listed)


def test_numpy_is_new_enough_for_bfloat16_in_cupy():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    (numpy,) = (one for one in map(Requirement, project["dependencies"]) if one.name == "numpy")
    assert "2.1.1" not in numpy.specifier


def test_the_operators_page_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "operators.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run python docs/operators.py"


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{path.name}" for path in sorted((ROOT / "docs").glob("*.md")))])
def test_links_lead_somewhere_and_examples_run(page, tmp_path, monkeypatch):
    text = (ROOT / page).read_text(encoding="utf-8")
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert ((ROOT / page).parent / link).exists(), link
    monkeypatch.chdir(tmp_path)
    scope = {}
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, scope)
