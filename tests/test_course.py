"""The lessons run, say what their cells print, and have exercises that tell right from wrong.

A cell's metadata, under "gkviz", may hold `prints`, the phrases that the text around it relies on. An exercise has
`wrong`, a likely mistake; its last statement is the check, and the next cell holds its solution.
"""

import ast
import re

import nbformat
import pytest
from jupyterlab.labapp import LabApp
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell

from gkviz.cli import main
from tests.support import ROOT

FOLDER = ROOT / "notebooks"
LESSONS = ["tour.ipynb", *sorted(path.name for path in FOLDER.glob("[0-9]*.ipynb"))]


def read(name):
    return nbformat.read(FOLDER / name, as_version=4)


def notes(cell):
    return cell.metadata.get("gkviz", {})


def printed(cell):
    return "".join(output.get("text") or output.data.get("text/plain", "") for output in cell.outputs)


@pytest.fixture
def execute(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    return lambda notebook: NotebookClient(notebook, timeout=300, resources={"metadata": {"path": FOLDER}}).execute()


@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_is_clean_numbered_and_linked(name):
    lesson = read(name)
    nbformat.validate(lesson)
    assert lesson.cells[0].source.startswith(f"# {LESSONS.index(name) + 1}. ")
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in lesson.cells)
    assert any("wrong" in notes(cell) for cell in lesson.cells)
    links = re.findall(r"\]\((.+?)\)", "\n".join(cell.source for cell in lesson.cells if cell.cell_type == "markdown"))
    following = LESSONS[LESSONS.index(name) + 1 :]
    assert links == (following if name == "tour.ipynb" else following[:1])


@pytest.mark.corpus
@pytest.mark.parametrize("name", LESSONS)
def test_run_all_reaches_the_end_and_gives_hints(name, execute):
    for cell in execute(read(name)).cells:
        assert [phrase for phrase in notes(cell).get("prints", ()) if phrase not in printed(cell)] == [], printed(cell)
        if "wrong" in notes(cell):
            assert re.match(r"(Not answered yet|✗ Not yet)\. Hint: ", printed(cell)), printed(cell)


@pytest.mark.corpus
@pytest.mark.parametrize("name", LESSONS)
def test_each_check_rejects_a_mistake_and_accepts_the_solution(name, execute):
    lesson, cells = read(name), []
    for index, cell in enumerate(lesson.cells):
        cells.append(cell)
        if "wrong" in notes(cell):
            check = ast.unparse(ast.parse(cell.source).body[-1])
            (solution,) = re.findall(r"^<details>.*```python\n(.*?)```", lesson.cells[index + 1].source, re.DOTALL)
            for answer, verdict in ((notes(cell)["wrong"], "✗ Not yet. Hint"), (solution, "✓ Right")):
                cells.append(new_code_cell(f"{answer}\n{check}", metadata={"gkviz": {"verdict": verdict}}))
    lesson.cells = cells
    for cell in execute(lesson).cells:
        if verdict := notes(cell).get("verdict"):
            assert printed(cell).startswith(verdict), cell.source


def test_lab_copies_the_lessons_but_never_over_an_edit(tmp_path, monkeypatch):
    monkeypatch.setattr(LabApp, "launch_instance", lambda arguments: None)
    assert main(["lab", "--folder", str(tmp_path)]) == 0
    assert {path.name for path in tmp_path.iterdir()} == {*LESSONS, "exercises.py"}
    edited, deleted = tmp_path / LESSONS[0], tmp_path / LESSONS[1]
    edited.write_text("my answers")
    deleted.unlink()
    assert main(["lab", "--folder", str(tmp_path)]) == 0
    assert edited.read_text() == "my answers"
    assert deleted.read_bytes() == (FOLDER / deleted.name).read_bytes()
