"""The explorer's Python side: its traits, and what it answers."""

import json
from xml.etree import ElementTree

import pytest

import gkviz
from gkviz.draw import draw, graphviz
from gkviz.ui.explorer import STEPPED_TABS
from tests.support import ROOT, corpus


def assert_every_view_is_drawn(compilation, most=50):
    for tab in STEPPED_TABS.values():
        listing = tab.steps(compilation)
        assert all(step["sentence"].endswith(".") for step in listing["steps"])
        for step in range(len(listing["steps"]))[:most]:
            view = json.loads(json.dumps(tab.view(compilation, step, ""), allow_nan=False))
            for picture in [view[key] for key in ("before", "after", "picture") if key in view] or [view]:
                drawn = ElementTree.fromstring(f"<g>{picture['body']}</g>").iterfind(".//*[@data-name]")
                assert {node.get("data-name") for node in drawn} == {node["name"] for node in picture["nodes"]} != set()


@pytest.mark.parametrize("name", gkviz.samples().name)
def test_every_view_of_every_sample(name):
    assert_every_view_is_drawn(gkviz.explore(gkviz.sample(name)).compilation)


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
    assert_every_view_is_drawn(gkviz.compile(gkviz.load(next(corpus("ir").glob(pattern)))), most=10)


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
        patch.setattr(graphviz, "TIMEOUT", 0.2)
        with pytest.raises(graphviz.LayoutError):
            graphviz.lay_out(f"digraph {{{edges}}}")
    assert draw(gkviz.trace(lambda x: -x, gkviz.TensorType((12345,))).module).total == 3
