"""The command line."""

import re
from xml.etree import ElementTree

from gkviz.cli import main


def test_plan_lists_kernels_and_refusals(capsys):
    assert main(["plan", "softmax", "--planner", "mindspore"]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("5 ops → 3 kernels")
    assert "Sub_Exp_ReduceSum_split" in printed
    assert "Not merged, ReduceMax_1 into Sub_1" in printed


def test_run_reports_the_difference_from_the_reference(capsys):
    assert main(["run", "softmax", "--device", "cpu"]) == 0
    difference = re.fullmatch(r"output 0: float32\[4096, 1024\], largest difference (.*)\n", capsys.readouterr().out)
    assert float(difference[1]) < 1e-7


def test_time_names_its_device_and_the_baseline(capsys):
    assert main(["time", "nested_calls", "--device", "cpu", "--threads", "1", "--cache", "warm"]) == 0
    printed = capsys.readouterr().out
    assert re.match(r"cpu \(.*, 1 thread\), warm cache", printed)
    assert "unfused" in printed


def test_show_writes_a_picture(tmp_path):
    assert main(["show", "softmax", "--planner", "mindspore", "-o", str(tmp_path / "out.svg")]) == 0
    assert "Sub_Exp_ReduceSum_split" in "".join(ElementTree.parse(tmp_path / "out.svg").getroot().itertext())
