"""The command line."""

import csv
import io
import json
import re
from xml.etree import ElementTree

import pytest

import gkviz
from gkviz.cli import main
from tests.support import ROOT, corpus


def test_plan_lists_kernels_and_refusals(capsys):
    assert main(["plan", "softmax", "--planner", "mindspore"]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("softmax under mindspore: 5 ops → 3 kernels")
    assert "Sub_Exp_ReduceSum_split" in printed
    assert "Not merged, ReduceMax_1 into Sub_1" in printed


def test_run_checks_the_result(capsys):
    assert main(["run", "softmax", "--device", "cpu", "--format", "json"]) == 0
    (result,) = json.loads(capsys.readouterr().out)["result"]
    assert (result["correct"], result["compared"]) == (True, 1)
    assert 0 < result["error"] < 1e-6


def test_run_asks_for_the_constants_of_a_resized_file(tmp_path, capsys):
    path = str(tmp_path / "resized.ir")
    gkviz.save(gkviz.sample("split_layernorm").with_shapes((6, 16)), path)
    assert main(["time", path, "--device", "cpu", "--threads", "1", "--cache", "warm"]) == 0
    run, means = ["run", path, "--device", "cpu"], ["--values", '{"Mul_4": 0.0625, "Mul_1": 0.0625}']
    assert main(run) == 1
    assert re.fullmatch(r"gkviz: .*Mul_4 = 0\.125.*--values keep\n", capsys.readouterr().err)
    assert main([*run, *means]) == 1
    assert "1 unconfirmed constant " in capsys.readouterr().err
    assert main([*run, *means, "--values", "keep"]) == 0
    assert main([*run, "--values", "Mul_4=1"]) == 1
    assert "--values takes keep, or JSON" in capsys.readouterr().err


def test_a_plan_is_saved_and_used(tmp_path, capsys):
    path = str(tmp_path / "plan.json")
    assert main(["plan", "softmax", "--planner", "mindspore", "--save", path, "--why-not", "Exp_1", "ReduceMax_1"]) == 0
    assert "Merging them is legal" in capsys.readouterr().out
    assert main(["time", "softmax", "--plan", path, "--device", "cpu", "--format", "json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (len(printed["kernels"]), [row["launches"] for row in printed["plans"]]) == (3, [5, 3])
    assert main(["plan", "gelu", "--plan", path]) == 1
    assert "made for another program: it has ReduceMax_1" in capsys.readouterr().err


def test_a_name_in_csv_is_no_formula(tmp_path, capsys):
    text = (ROOT / "sample_graphs/recompute.json").read_text().replace('"output_0_1"', json.dumps('=1+2,"x"'))
    (tmp_path / "kernel.json").write_text(text)
    assert main(["plan", str(tmp_path / "kernel.json"), "--planner", "unfused", "--format", "csv"]) == 0
    assert """'=1+2,"x\"""" in [row["ops"] for row in csv.DictReader(io.StringIO(capsys.readouterr().out))]


def test_time_names_its_device_and_the_baseline(capsys):
    assert main(["time", "nested_calls", "--device", "cpu", "--threads", "1", "--cache", "warm"]) == 0
    printed = capsys.readouterr().out
    assert re.match(r"nested_calls under traffic: .*, on cpu \(.*, 1 thread\), warm cache", printed)
    assert "unfused" in printed


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("PDF", b"%PDF"), ("dot", b"digraph"), ("html", b"<!doc")]
)
def test_export_writes_each_format(suffix, start, tmp_path):
    assert main(["export", "softmax", "--tab", "kernels", "--step", "1", "-o", str(tmp_path / f"out.{suffix}")]) == 0
    assert (tmp_path / f"out.{suffix}").read_bytes().startswith(start)


def test_show_draws_the_areas_and_their_cut_edges(tmp_path, capsys):
    assert main(["show", "softmax", "--planner", "mindspore", "-o", str(tmp_path / "out.svg")]) == 0
    texts = [text.strip() for text in ElementTree.parse(tmp_path / "out.svg").getroot().itertext()]
    assert {"area 3", "16.8 MB", "Exp_1 f32[4096,1024]"} <= set(texts)
    assert main(["show", "softmax", "-o", str(tmp_path / "out.gif")]) == 1
    assert "there is no format 'gif'" in capsys.readouterr().err


def test_a_folder_names_the_file_that_stands_for_it(capsys):
    assert main(["plan", str(corpus("ir/2.10.0/layernorm")), "--planner", "recorded"]) == 0
    name = capsys.readouterr().out.partition(" under recorded")[0]
    assert "graph_kernel" in corpus(f"ir/2.10.0/layernorm/graph_kernel/{name}.ir").read_text()


@pytest.mark.parametrize(("size", "cause"), [("batch=8", "only an ONNX model"), ("8", "written as in batch=8")])
def test_a_size_that_cannot_apply_is_refused(size, cause, capsys):
    assert main(["plan", "softmax", "--size", size]) == 1
    assert cause in capsys.readouterr().err


def test_saving_over_a_folder_is_a_plain_error(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["plan", "softmax", "--save", "."]) == 1
    assert capsys.readouterr().err.startswith("gkviz: cannot write .")
    assert not list(tmp_path.iterdir())
