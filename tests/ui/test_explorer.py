"""The explorer's Python side: its traits, and what it answers."""

import json
import re
import shutil
import subprocess
import sys
import time
from xml.etree import ElementTree

import psutil
import pytest

import gkviz
from gkviz.draw import draw, graphviz
from gkviz.planning.regroup import replayed
from gkviz.planning.simple import Unfused
from gkviz.ui import views
from gkviz.ui.actions import act
from gkviz.ui.view_types import ViewOptions
from tests.support import ROOT, corpus


def assert_every_view_is_drawn(subject, most=50):
    for tab, mode in [
        *((tab, "") for tab in views.STEPPED_TABS),
        ("passes", "text"),
        ("inlining", "calls"),
        ("split", "areas"),
    ]:
        steps = views.listing(subject, tab)["steps"]
        assert all(step["sentence"].endswith(".") for step in steps)
        for step in range(len(steps))[: 1 if tab == "split" else most]:
            view = json.loads(json.dumps(views.view(subject, tab, step, {"mode": mode}), allow_nan=False))
            assert view["pictures"] or view["diff"]
            for picture in view["pictures"]:
                drawn = ElementTree.fromstring(f"<g>{picture['body']}</g>").iterfind(".//*[@data-name]")
                assert {node.get("data-name") for node in drawn} == {node["name"] for node in picture["nodes"]}


@pytest.mark.parametrize("name", gkviz.samples().name)
def test_every_view_of_every_sample(name):
    assert_every_view_is_drawn(gkviz.explore(gkviz.sample(name)).subject)


@pytest.mark.parametrize(
    "pattern",
    [
        "2.0.0/while_loop/*parse*",
        "2.10.0/adam/03_*",
        "2.0.0/mlp_grad/05_*",
        "2.0.0/adam/graph_kernel/*stage3*eliminate*",
        "2.0.0/transformer12_grad/graph_kernel/0016*",
    ],
)
def test_every_view_of_a_dump(pattern):
    assert_every_view_is_drawn(gkviz.explore(next(corpus("ir").glob(pattern))).subject, most=10)


def test_the_default_has_nested_calls_and_refused_merges():
    compilation = gkviz.explore().compilation
    assert compilation.planner.name == "mindspore"
    assert {"moved", "cloned", "merged", "refused"} <= set(compilation.decisions.outcome)


def test_each_tab_keeps_its_step():
    explorer = gkviz.explore()
    explorer.step = 3
    explorer.tab = "inlining"
    assert explorer.step == 0
    with pytest.raises(gkviz.InputError, match="no step 99"):
        explorer.step = 99
    explorer.tab = "passes"
    assert explorer.step == 3


def test_setting_the_plan_recompiles_and_a_bad_one_changes_nothing():
    explorer = gkviz.explore()
    panel = explorer.panel("kernels")
    explorer.plan = whole = gkviz.Plan([gkviz.Area(explorer.plan.home)])
    assert len(panel.compilation.kernels) == 1
    with pytest.raises(gkviz.PlanError):
        explorer.plan = gkviz.Plan([])
    assert explorer.plan == explorer.compilation.plan == whole


def test_a_saved_notebook_keeps_a_picture_in_which_names_are_text(tmp_path):
    name = '<script>"\\ 名'
    text = (ROOT / "sample_graphs/recompute.json").read_text().replace('"output_0_1"', json.dumps(name))
    (tmp_path / "kernel.json").write_text(text)
    data, _ = gkviz.explore(tmp_path / "kernel.json")._repr_mimebundle_()
    assert name in "".join(ElementTree.fromstring(data["image/svg+xml"]).itertext())


def test_a_layout_that_runs_long_is_stopped_and_the_next_one_works(monkeypatch):
    edges = " ".join(f"{i}->{(i * 7 + j * j) % 2000};" for i in range(2000) for j in range(5))
    with monkeypatch.context() as patch:
        patch.setattr(graphviz, "LAYOUT_SECONDS", 0.2)
        with pytest.raises(graphviz.LayoutError):
            graphviz.lay_out(f"digraph {{{edges}}}")
    assert draw(gkviz.trace(lambda x: -x, gkviz.TensorType((12345,))).module).total == 3


def chain(length):
    def function(x):
        for _ in range(length):
            x = -x
        return x

    return gkviz.trace(function, gkviz.TensorType((8,)))


def test_a_coarser_view_replaces_a_layout_that_was_stopped(monkeypatch):
    def impatient(dot):
        if dot.count("->") > 30:
            raise graphviz.LayoutError
        return graphviz.lay_out(dot)

    monkeypatch.setattr("gkviz.draw.layout.lay_out", impatient)
    picture = draw(chain(200).module, focus=["Neg_99"])
    assert (len(picture.boxes), picture.total, "Neg_99" in picture.boxes) == (20, 202, True)


def test_the_worker_ends_when_its_parent_is_killed_in_the_middle_of_a_layout():
    script = """
import os, threading
from gkviz.draw import graphviz
graphviz.lay_out("digraph {a}")
print(graphviz.WORKER.start().pid, flush=True)
threading.Timer(0.5, os._exit, [0]).start()
graphviz.lay_out("digraph {%s}" % " ".join(f"{i}->{(i * 7 + j * j) % 3000};" for i in range(3000) for j in range(5)))
"""
    pid = int(subprocess.check_output([sys.executable, "-c", script]))
    for _ in range(300):
        if not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
            return
        time.sleep(0.1)
    pytest.fail("the worker is still running")


def test_in_a_large_program_kernels_collapse_unless_they_hold_the_focus():
    module = gkviz.compile(chain(1000), "mindspore").module
    first = module.functions[1].name
    assert [box.role for box, _ in draw(module).boxes.values()].count("collapsed") == 5
    assert "Neg_450" in draw(module, focus=["Neg_450"]).boxes
    assert len(draw(module, toggled=[first]).boxes) == 206


@pytest.mark.corpus
def test_a_graph_of_50_000_nodes_opens():
    explorer = gkviz.explore(chain(50_000), planner="mindspore", tab="split")
    assert views.search(explorer.subject, "split", 0, {}, ["neg_43210"]) == ["Neg_43210"]
    assert "Neg_43210" in views.view(explorer.subject, "split", 0, {"around": "Neg_43210"})["pictures"][0]["focus"]


def test_undo_and_redo_and_an_edit_that_moves_no_node():
    explorer = gkviz.explore(tab="split")
    first, picture = explorer.compilation, views.view(explorer.subject, "split", 0, {})
    explorer.compilation = edited = first.merge("Sub_1", "Sqrt_1")
    assert views.view(explorer.subject, "split", 0, {}) == picture
    explorer.undo()
    assert (explorer.compilation, explorer.plan) == (first, first.plan)
    explorer.redo()
    assert explorer.compilation is edited
    assert list(explorer.time("cpu", "warm").plans.plan) == ["unfused", "mindspore", "edited"]


def test_any_two_passes_compare():
    subject = gkviz.explore().subject
    whole = views.view(subject, "passes", 9, {"against": -1, "mode": "text"})["diff"]
    assert "-function @mean(x: f32[4096,1024])" in whole
    assert any(line.startswith("+kernel @Sub_Mul_ReduceSum_split") for line in whole)
    assert not views.view(subject, "passes", 4, {"against": 0})["counts"]


def test_a_dump_folder_opens_on_mindspores_own_split():
    explorer = gkviz.explore(corpus("ir/2.10.0/softmax"))
    folder, steps = explorer.subject.folder, views.listing(explorer.subject, "passes")["steps"]
    assert [step["file"] for step in steps[: len(folder)]] == list(folder.names)
    assert_every_view_is_drawn(explorer.subject)
    assert views.view(explorer.subject, "passes", len(folder) + 2, {"against": 0})["pictures"]
    stage = max(i for i, name in enumerate(folder.names) if "graph_kernel/" in name)
    assert explorer.subject.stage == stage
    compilation = explorer.compilation
    assert compilation.planner.name == "recorded"
    a, b = (area.ops[0] for area in compilation.plan.areas[:2])
    assert "A dump records no reasons" in compilation.why_not(a, b).reason
    assert gkviz.check(compilation.merge(*compilation.plan.home))


def test_a_program_a_plan_and_a_compilation_show_as_pictures():
    compilation = gkviz.compile(gkviz.sample("softmax"), "mindspore")
    for thing, words in (
        (compilation.program, "Exp_1"),
        (compilation.plan, "2: Sub, Exp and"),
        (compilation, "3 kernels"),
    ):
        assert words in "".join(ElementTree.fromstring(thing._repr_mimebundle_()["image/svg+xml"]).itertext())


def test_a_real_dump_folder_tells_which_passes_changed_and_survives_a_cut_file(tmp_path):
    folder = shutil.copytree(corpus("ir/2.0.0/tiny/dump"), tmp_path / "dump")
    for name in gkviz.load_folder(folder).names[-1::-60]:
        (folder / name).write_text((folder / name).read_text()[:400])
    explorer = gkviz.explore(folder)
    assert (explorer.compilation.label, explorer.compilation.cost.launches) == ("recorded", 2)
    steps = [step for step in views.listing(explorer.subject, "passes")["steps"] if "file" in step]
    assert sum(step["dim"] for step in steps) > 100
    assert any(step["aside"] == "unreadable" for step in steps)
    explorer.export(tmp_path / "all.html")
    explorer.compilation = explorer.compilation.with_planner("mindspore", stitch=True)
    assert explorer.subject.at(explorer.subject.stage - 1).planner.stitch


def test_a_panel_shares_undo_and_is_told_of_edits_set_aside():
    explorer = gkviz.explore("softmax")
    panel, first = explorer.panel("split"), explorer.compilation
    panel.compilation = first.cut("Sub_1")
    explorer.compilation = first.with_planner("traffic")
    assert panel._overview["notice"] == "That set aside 1 edit, which Undo brings back."
    explorer.undo()
    panel.undo()
    assert explorer.compilation is panel.compilation is first


def test_an_overruled_plan_is_timed_against_the_planners_own():
    explorer = gkviz.explore(gkviz.sample("softmax").with_shapes((8, 1024)), planner="mindspore")
    explorer.compilation = explorer.compilation.reversing(0, "veto")
    assert list(explorer.time("cpu", "warm").plans.plan) == ["unfused", "mindspore", "overruled mindspore"]


@pytest.mark.parametrize("name", gkviz.samples().name)
def test_replaying_the_decisions_gives_the_plan(name):
    _, graph, plan, decisions = gkviz.explore(name).compilation.split
    found, wanted = (
        {(frozenset(a.ops), frozenset(a.recomputed)) for a in p.areas} for p in (replayed(graph.ops, decisions), plan)
    )
    assert found == wanted


def test_an_exported_split_shows_the_step_the_copies_the_other_plan_and_the_times():
    explorer = gkviz.explore("recompute", tab="split")
    assert b'label=" recomputed"' in explorer.exported("dot", ViewOptions())
    assert b"area 3" in explorer.exported("dot", ViewOptions(beside="unfused"))
    assert b"area 3" not in explorer.exported("dot", ViewOptions())
    explorer.step = 0
    assert b"area 3" in explorer.exported("dot", ViewOptions())
    explorer.tab = "timing"
    explorer.time("cpu", "warm")
    assert re.search("area 1  [0-9.]+ [µm]s", explorer.exported("dot", ViewOptions(mode="graph")).decode())


def test_a_program_with_no_ops_exports(tmp_path):
    gkviz.explore(gkviz.trace(lambda x: x, gkviz.TensorType((2,)))).export(tmp_path / "page.html")
    assert "launches no kernels" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_checking_and_timing_print_nothing(capsys):
    gkviz.explore(corpus("ir/2.10.0/print_string")).time("cpu", "warm")
    assert not capsys.readouterr().out


def test_an_exported_step_carries_its_sentence_and_marks_a_refusal():
    explorer = gkviz.explore("softmax", planner="mindspore", tab="split")
    decisions = explorer.compilation.split.decisions
    explorer.step = 1 + next(index for index, one in enumerate(decisions) if one.outcome == "refused")
    text = explorer.exported("dot", ViewOptions()).decode()
    assert text.count(" not merged") == 1
    assert decisions[explorer.step - 1].sentence[:30] in text
    assert "traffic: 5 ops → 1 kernel" in explorer.exported("dot", ViewOptions(beside="traffic")).decode()


def test_a_users_planner_stays_in_the_menu_and_goes_along_to_other_samples():
    class Mine:
        name = "mine"
        propose = Unfused().propose

    explorer = gkviz.explore("gelu", planner=Mine())
    act(explorer.history, "planner", ["traffic"])
    assert explorer._overview["own_planners"] == ["mine"]
    act(explorer.history, "planner", ["mine"])
    act(explorer.history, "graph", ["softmax"])
    assert (explorer.compilation.label, explorer.compilation.cost.launches) == ("mine", 5)

    Mine.name = "traffic"  # the menu's traffic stays gkviz's own
    explorer = gkviz.explore("gelu", planner=Mine())
    act(explorer.history, "planner", ["traffic"])
    assert explorer.compilation.cost.launches == 1
