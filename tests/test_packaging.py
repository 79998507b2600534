"""The wheel holds all that the checkout does, and the docs' examples run."""

import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support import ROOT

DATA = ["notebooks", "sample_graphs", "widgets"]


def test_the_wheel_is_complete_and_works_outside_the_checkout(tmp_path):
    source, ignored = tmp_path / "source", shutil.ignore_patterns("__pycache__", ".*")
    for folder in ("gkviz", *DATA):
        shutil.copytree(ROOT / folder, source / folder, ignore=ignored)
    expected = {path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = [
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "-w",
        tmp_path,
        source,
    ]
    subprocess.run(build, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name.removeprefix("gkviz/_data/") for name in wheel.namelist() if ".dist-info" not in name} == expected
        wheel.extractall(tmp_path / "site")
    script = "import gkviz; gkviz.explore(); print(gkviz.resources.folder('widgets'))"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path / "site", text=True)
    assert printed.strip() == str(tmp_path / "site" / "gkviz" / "_data" / "widgets")


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{path.name}" for path in sorted((ROOT / "docs").glob("*.md")))])
def test_links_lead_somewhere_and_examples_run(page, tmp_path, monkeypatch):
    text = (ROOT / page).read_text(encoding="utf-8")
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert ((ROOT / page).parent / link).exists(), link
    monkeypatch.chdir(tmp_path)
    scope = {}
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, scope)
