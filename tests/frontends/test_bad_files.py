"""A file that cannot be read gives an InputError with the file, the line and the cause."""

import itertools
import json
import random
import subprocess
import sys

import pytest

import gkviz
from gkviz.frontends.dump import write_dump
from tests.frontends.test_dialects import FIRST, LITE
from tests.support import ROOT

DUMP = (ROOT / "sample_graphs/nested_calls.ir").read_text(encoding="utf-8")
KERNEL = json.dumps(json.loads((ROOT / "sample_graphs/recompute.json").read_text()), indent=1)


def cut_at(text, marker):
    return text[: text.index(marker) + len(marker)]


def line_of(text, marker):
    return cut_at(text, marker).count("\n") + 1


BAD = {
    "empty": ("", "line 1: the file is empty"),
    "blank": (" \n\n", "line 1: the file is empty"),
    "prose": ("\nDear all,\n", "line 2: this is neither a MindSpore graph dump"),
    "binary": (b"\x89PNG\r\n\x1a\n\xff", "line 1: this is not UTF-8 text"),
    "other json": ('{"cells": []}', "line 1: this JSON is not a composite kernel"),
    "deep json": ('{"op_desc":' + "[" * 100_000, "line 1: brackets are nested past the limit of 200"),
    "cut json": (cut_at(KERNEL, '"op_desc": ['), f"line {line_of(KERNEL, 'op_desc')}: the JSON ends early"),
    "cut in a node": (cut_at(DUMP, "= Sub(%para7"), f"line {line_of(DUMP, '= Sub(')}: the file ends inside subgraph"),
    "cut in the header": (cut_at(DUMP, "%para2_y : <Ten"), "line 7: the file ends inside a parameter"),
    "cut between blocks": (cut_at(DUMP, "\n}\n"), "line 22: the file ends before its entry graph"),
    "last block missing": (
        DUMP[: DUMP.rindex("subgraph attr")],
        f"line {line_of(DUMP, 'call @5_apply')}: it uses @5_apply_twice.47",
    ),
    "undefined node": (DUMP.replace("(%2, %3)", "(%2, %9)"), f"line {line_of(DUMP, '(%2, %3)')}: %9 is not defined"),
    "deep dump": (DUMP.replace("(%2, %3)", "(" * 300 + ")" * 300), "brackets are nested past the limit of 200"),
    "trailing comma": ('{"op_desc": [1,]}', r"line 1: this is not valid JSON \(.* at column 1\d\)"),
    "shape as text": (
        KERNEL.replace('"shape": [', '"shape": ["4",', 1),
        "the shape of input_0 should be a list of whole",
    ),
    "undefined tensor": (KERNEL.replace('"input_0"', '"other"', 1), r"op_desc\[0\]: it uses input_0, which no input"),
}


@pytest.mark.parametrize("case", BAD)
def test_error_names_the_file_the_line_and_the_cause(case, tmp_path):
    content, message = BAD[case]
    path = tmp_path / "graph.ir"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(gkviz.InputError, match=message) as caught:
        gkviz.load(path)
    assert str(caught.value).startswith(str(path))


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(gkviz.InputError, match=r"nothing\.ir: No such file"):
        gkviz.load(tmp_path / "nothing.ir")
    with pytest.raises(gkviz.InputError, match=tmp_path.name):
        gkviz.load(tmp_path)


@pytest.mark.parametrize("case", ["missing", "empty", "cut in a node", "prose"])
def test_command_line_prints_no_traceback(case, tmp_path):
    path = tmp_path / "graph.ir"
    if case in BAD:
        path.write_text(BAD[case][0], encoding="utf-8")
    run = subprocess.run([sys.executable, "-m", "gkviz", "plan", path], capture_output=True, text=True)
    assert run.returncode == 1
    assert run.stderr.startswith(f"gkviz: {path}")
    assert run.stderr.count("\n") == 1


def reordered(value):
    if isinstance(value, dict):
        return {key: reordered(value[key]) for key in reversed(value)}
    return list(map(reordered, value)) if isinstance(value, list) else value


RESAVES = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "trailing spaces": lambda text: text.replace("\n", " \t \n"),
    "no final newline": lambda text: "\n" + text.rstrip(),
    "blank lines": lambda text: text.replace("\n", "\n\n"),
}
JSON_RESAVES = {
    "one line": lambda text: json.dumps(json.loads(text), separators=(",", ":")),
    "tabs": lambda text: json.dumps(json.loads(text), indent="\t"),
    "reordered": lambda text: json.dumps(reordered(json.loads(text))),
}
CLEAN = {"2.0": DUMP, "1.0": FIRST, "Lite": LITE, "json": KERNEL}


@pytest.mark.parametrize(
    ("form", "resave"), [*itertools.product(CLEAN, RESAVES), *(("json", name) for name in JSON_RESAVES)]
)
def test_a_resaved_file_reads_the_same(form, resave, tmp_path):
    clean, other = tmp_path / "clean.ir", tmp_path / "мои 图" / f"мой граф.{'JSON' if form == 'json' else 'IR'}"
    other.parent.mkdir()
    clean.write_bytes(CLEAN[form].encode())
    other.write_bytes((RESAVES | JSON_RESAVES)[resave](CLEAN[form]).encode())
    programs = [gkviz.load(path) for path in (clean, other)]
    assert len({write_dump(program.module) for program in programs}) == 1
    assert gkviz.compile(programs[1]).kernels.equals(gkviz.compile(programs[0]).kernels)


def test_only_an_onnx_model_takes_sizes():
    with pytest.raises(gkviz.InputError, match="only an ONNX model takes sizes"):
        gkviz.load(ROOT / "sample_graphs/case.ir", sizes={"batch": 2})


def test_a_file_past_the_size_limit_is_not_read(tmp_path):
    with (tmp_path / "huge.ir").open("wb") as file:
        file.truncate(513 * 2**20)
    with pytest.raises(gkviz.InputError, match="past the limit of 512 MB"):
        gkviz.load(tmp_path / "huge.ir")


@pytest.mark.parametrize("text", [DUMP, KERNEL], ids=["dump", "json"])
def test_a_damaged_file_raises_only_gkviz_errors(text, tmp_path):
    generator, path, refused = random.Random(0), tmp_path / "damaged", 0
    for _ in range(400):
        start = generator.randrange(len(text))
        filler = generator.choice(
            ["", "", "0", "-1", "(", "]", '"', "%0", "null", "\n", text[generator.randrange(len(text)) :][:20]]
        )
        path.write_text(text[:start] + filler + text[start + generator.choice([0, 1, 1, 5, 80]) :], encoding="utf-8")
        try:
            compilation = gkviz.compile(gkviz.load(path))
            compilation.run(compilation.program.random_inputs(), "cpu")
        except gkviz.InputError:
            refused += 1
    assert 50 < refused < 400
