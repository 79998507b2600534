"""Editing, searching, exporting and large graphs, by mouse and keys."""

import json
import re
from xml.etree import ElementTree

import pytest

import gkviz
from tests.browser.lab import (
    assert_readable,
    browser_page,
    dark_theme,
    downloaded,
    execute,
    keep,
    node,
    press,
    run_cells,
    settled,
    watched,
)
from tests.support import ROOT, corpus

expect = pytest.importorskip("playwright.sync_api").expect

NAMES = {"output_0_0": '</script><script>alert("x")</script>', "output_0_1": "../a\\N*/ 名 &lt;'", "input_0": '"q" <b>'}


def select(explorer, first, second):
    node(explorer, first).click()
    node(explorer, second).click(modifiers=["Shift"])


def test_edit_check_time_and_undo(page):
    explorer = run_cells(page, "import gkviz\nex = gkviz.explore(tab='split')\nex")
    summary, why = explorer.locator(".gk-summary"), explorer.locator(".gk-why")
    place = node(explorer, "Sub_1").bounding_box()

    select(explorer, "Add_1", "Add_3")
    expect(why).to_contain_text("They cannot be merged")
    press(explorer, "Merge")
    expect(explorer.locator(".gk-error")).to_contain_text("The areas form a cycle")
    expect(node(explorer, "Sub_1")).to_have_class(re.compile("fault"))
    keep(explorer, "edit-refused")

    select(explorer, "ReduceSum_1", "Sqrt_1")
    expect(why).to_contain_text("from 1024 up the rule expects an atomic reduce")
    press(explorer, "Dismiss")
    keep(explorer, "why-not")
    press(explorer, "Merge")
    expect(summary).to_contain_text("3 kernels · 84 MB moved")
    expect(explorer.locator(".area-number")).to_have_text(["1", "2", "3"])
    assert node(explorer, "Sub_1").bounding_box() == place
    keep(explorer, "edited")

    node(explorer, "Mul_2").click()
    keep(explorer, "op-actions")
    press(explorer, "Cut here")
    expect(summary).to_contain_text("4 kernels")
    select(explorer, "Sub_1", "RealDiv_1")
    press(explorer, "Recompute Sub_1 in RealDiv_1")
    expect(explorer.locator(".edge.copied")).to_have_attribute("data-to", "RealDiv_1")
    expect(explorer.locator(".edge.copied .weight")).to_have_text("recomputed")
    keep(explorer, "recomputed")
    select(explorer, "ReduceSum_1", "Mul_2")
    press(explorer, "Move ReduceSum_1 to Mul_2")
    expect(explorer.locator(".gk-sentence")).to_contain_text("Moved ReduceSum_1 to the area of Mul_2")
    for _ in range(4):
        press(explorer, "Undo")
    expect(summary).to_contain_text("4 kernels · 118 MB moved")
    expect(explorer.get_by_label("Undo")).to_be_disabled()
    press(explorer, "Redo")
    expect(summary).to_contain_text("3 kernels")

    select(explorer, "Add_1", "Add_3")
    press(explorer, "Merge all 3 areas")
    expect(summary).to_contain_text("1 kernel · 50.3 MB")
    page.keyboard.press("Escape")
    explorer.get_by_label("Beside it").select_option("planned")
    expect(explorer.locator(".gk-canvas").last.locator(".area-number")).to_have_count(4)
    keep(settled(explorer), "beside")
    saved = downloaded(explorer, "Plan", "Save the plan")
    assert len(gkviz.load_plan(saved).areas) == 1

    press(explorer, "Timing", "tab")
    press(explorer, "Check and time")
    plans = [re.compile(f"{name}.*✓ error") for name in ("unfused12", "mindspore4", "edited1")]
    expect(explorer.locator(".gk-plan")).to_have_text(plans)
    expect(explorer.locator(".gk-table")).to_have_count(3)
    expect(explorer.locator(".gk-roofline .point")).not_to_have_count(0)
    expect(explorer.locator(".gk-table").last).to_contain_text("× 2")
    keep(explorer, "timing-edited")

    explorer.get_by_label("Planner").select_option("mindspore")
    expect(summary).to_contain_text("4 kernels")
    press(explorer, "On the graph")
    press(explorer, "Check and time")
    expect(explorer.locator(".area-number")).to_have_text([re.compile(r"\d (µs|ms)")] * 4)
    keep(explorer, "timing-painted")

    press(explorer, "Split", "tab")
    press(explorer, "Plan")
    with page.expect_file_chooser() as chooser:
        press(explorer, "Load a plan…")
    chooser.value.set_files(saved)
    expect(summary).to_contain_text("1 kernel")


def test_flags_vetoes_passes_and_two_explorers(page):
    page.set_viewport_size({"width": 1920, "height": 1080})
    dark_theme(page)
    explorer = run_cells(page, "import gkviz\ngkviz.explore()", "gkviz.explore(gkviz.sample('softmax'))")
    summary, steps = explorer.locator(".gk-summary"), explorer.locator(".gk-step")
    explorer.get_by_label("hide unchanged passes").check()
    expect(steps.locator(".gk-label")).to_have_text(["inline", "cluster", "split"])
    press(explorer, "Next change")
    expect(explorer.locator(".gk-node-card")).to_be_visible()
    keep(explorer, "wide-passes")
    explorer.locator('[data-toggle="mean"]').click()
    expect(explorer.locator(".node.collapsed")).to_have_count(1)
    steps.last.click()
    explorer.get_by_label("Compare with").select_option("-1")
    press(explorer, "Text")
    expect(explorer.locator(".gk-diff .removed").first).to_be_visible()
    expect(explorer.locator(".gk-diff")).to_contain_text("-function @mean")
    keep(explorer, "wide-diff")

    page.keyboard.press("3")
    press(explorer, "First step")
    press(explorer, "Next step")
    press(explorer, "Veto it, and replay the rest")
    expect(summary).to_contain_text("5 kernels")
    page.keyboard.press("z")
    expect(summary).to_contain_text("4 kernels")
    explorer.get_by_label("Search").fill("reducesum 4096,1]")
    expect(explorer.locator(".node.found")).to_have_count(2)
    press(explorer, "Legend and keys")
    keep(explorer, "wide-help")
    page.keyboard.press("Escape")
    press(explorer, "Area graph")
    expect(explorer.locator(".node.area")).to_have_count(4)
    keep(explorer, "wide-areas")
    press(explorer, "Ops")
    for graph, ops in (("softmax", "5 ops"), ("layernorm", "12 ops")):
        node(explorer, "RealDiv_1").click()  # which both have, in other areas
        explorer.get_by_label("Graph", exact=True).select_option(graph)
        expect(summary).to_contain_text(ops)
        expect(settled(explorer).locator(".gk-area")).to_have_count(1)
    node(explorer, "Mul_2").click()  # which the next graph lacks
    explorer.get_by_label("Graph", exact=True).select_option("stitch")
    expect(summary).to_contain_text("1 kernel")
    settled(explorer).get_by_label("stitch", exact=True).uncheck()
    expect(summary).to_contain_text("2 kernels")

    page.evaluate("window.jupyterapp.shell.currentWidget.content.scrollToItem(2, 'start')")
    other = page.locator(".gk-explorer", has_text="5 ops → 3 kernels")
    expect(other).to_have_attribute("data-tab", "passes")
    expect(other.locator(".node.found, .node.selected, .node.collapsed")).to_have_count(0)


FAILING_PLANNER = """
import gkviz, warnings

class Mine:
    name = "mine"

    def propose(self, graph):
        raise ValueError("no <b>areas</b> to offer")

warnings.simplefilter("ignore")
gkviz.explore(planner=Mine(), tab="split")
"""

DATA_DEPENDENT_LOOP = """
import gkviz, numpy as np

def settle(x):
    return gkviz.while_loop(lambda x: x[0] > 0.1, lambda x: np.tanh(x) * 0.5, x)

gkviz.explore(gkviz.trace(settle, gkviz.TensorType((2**20,))), tab="split")
"""

WINDOWS = {"full": {"width": 1920, "height": 1080}, "small": {"width": 1024, "height": 700}}


def assert_uncut(element):
    assert element.evaluate("e => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight")


def in_each_window(explorer):
    """Yield each window's name once it has that size. JupyterLab's file browser is open, as it is by default."""
    execute(explorer.page, "application:toggle-left-area")
    for name, size in WINDOWS.items():
        explorer.page.set_viewport_size(size)
        explorer.page.wait_for_function(
            "document.querySelector('#jp-main-dock-panel').getBoundingClientRect().right > innerWidth - 60"
            " && document.querySelector('.gk-explorer').getBoundingClientRect().right < innerWidth"
        )
        yield name


def test_the_top_bar_shows_a_failing_planner_for_as_long_as_it_is_chosen(page):
    explorer = run_cells(page, FAILING_PLANNER)
    failure = explorer.locator(".gk-failure")
    expect(failure).to_contain_text(re.compile("mine.*ValueError: no <b>areas</b> to offer"))
    expect(explorer.locator(".gk-step:has(.note)")).to_contain_text("planner failed")
    for window in in_each_window(explorer):
        keep(explorer, f"failure-{window}")
        assert_uncut(failure)
        assert_uncut(explorer.locator(".gk-summary"))
    explorer.get_by_label("Planner").select_option("mindspore")
    expect(explorer.locator(".gk-summary")).to_contain_text("4 kernels")
    expect(failure).to_be_hidden()
    press(explorer, "Undo")
    expect(failure).to_be_visible()


def test_the_top_bar_says_when_a_cost_is_for_one_turn_of_a_loop(page):
    explorer = run_cells(page, DATA_DEPENDENT_LOOP)
    summary = explorer.locator(".gk-summary")
    expect(summary).to_contain_text(re.compile("moved per turn.*predicted per turn"))
    for window in in_each_window(explorer):
        keep(explorer, f"per-turn-{window}")
        assert_uncut(summary)


ON_THE_GPU = """\
import contextlib, sys
sys.path.append({root!r})
from tests.stand_in import installation
import gkviz
from gkviz.runtime import cuda, timing
if not installation.has_real_gpu():
    session = contextlib.ExitStack()
    session.enter_context(installation.plugged_in())
    timing.COPIED_BYTES["cuda"] = cuda.FLUSH_BYTES = 4096
    timing.MIN_REPEATS = timing.MAX_REPEATS = 2
gkviz.explore(gkviz.load({dump!r}), planner="mindspore", tab="timing")
"""


@pytest.mark.gpu
@pytest.mark.corpus
def test_a_real_dump_is_timed_on_the_gpu(page):
    dump = next(corpus("ir/2.10.0/softmax").glob("*_auto_monad_*.ir"))
    explorer = run_cells(page, ON_THE_GPU.format(root=str(ROOT), dump=str(dump)))
    expect(explorer.get_by_label("Device")).to_have_value("cuda")
    press(explorer, "Check and time")
    expect(explorer.locator(".gk-plan")).to_have_text([re.compile("✓ error")] * 2)
    expect(explorer.locator(".gk-table")).to_have_count(2)
    method = explorer.locator(".gk-chart p").first
    expect(method).to_contain_text(re.compile(r"Measured on cuda \(.*each replayed as a CUDA graph"))
    for window in in_each_window(explorer):
        keep(explorer, f"timing-cuda-{window}")
        assert_uncut(method)


def test_a_large_graph_and_a_dump_folder(page):
    path = max(corpus("ir/2.0.0/transformer12_grad").rglob("*.ir"), key=lambda path: path.stat().st_size)
    explorer = run_cells(page, f"import gkviz\ngkviz.explore({str(path)!r}, planner='mindspore')")
    canvases = explorer.locator(".gk-canvas")
    assert_readable(canvases.first)
    expect(canvases.first.locator(".gk-minimap")).to_be_visible()
    keep(explorer, "large-passes")
    explorer.locator(".gk-step", has_text="split").click()
    assert_readable(settled(explorer).locator(".gk-canvas").last)
    keep(explorer, "large-split-pass")

    press(explorer, "Split", "tab")
    explorer.get_by_label("Search").fill("tanh")
    page.keyboard.press("Shift+Enter")
    expect(explorer.locator(".node.selected")).to_be_in_viewport()
    assert_readable(canvases.first)
    before = explorer.locator(".gk-summary").text_content()
    keep(explorer, "large-split")
    press(explorer, "Cut here")
    expect(explorer.locator(".gk-summary")).not_to_have_text(before)
    expect(explorer.locator(".node.selected")).to_be_in_viewport()

    press(explorer, "Timing", "tab")
    press(explorer, "Check and time")
    press(explorer, "Cancel")
    expect(explorer.get_by_role("button", name="Check and time")).to_be_enabled()

    press(explorer, "Passes", "tab")
    for wanted in ("no such file.ir", str(corpus("ir/2.10.0/softmax"))):
        press(explorer, "Open")
        explorer.get_by_label("Path").fill(wanted)
        page.keyboard.press("Enter")
        expect(explorer.locator(".gk-error")).to_have_text(
            re.compile("such file.ir: No such" if " " in wanted else "^$")
        )
    expect(explorer.locator(".gk-steps h4").first).to_have_text("MindSpore")
    keep(settled(explorer), "folder")
    press(explorer, "Go on from here")
    expect(explorer.locator(".gk-sentence")).to_contain_text("gkviz goes on from here")


def test_names_stay_text_when_drawn_exported_and_run(page, tmp_path):
    text = (ROOT / "sample_graphs/recompute.json").read_text()
    for old, new in NAMES.items():
        text = text.replace(f'"{old}"', json.dumps(new))
    (path := tmp_path / "<i>名.json").write_text(text)
    page.on("dialog", lambda dialog: pytest.fail("a name ran as a script"))
    explorer = run_cells(page, "import gkviz\ngkviz.explore(tab='split')")
    press(explorer, "Open")
    with page.expect_file_chooser() as chooser:
        press(explorer, "Choose a file on this computer…")
    chooser.value.set_files(path)
    explorer.locator(".node", has_text=NAMES["output_0_1"]).click()
    expect(explorer.locator(".gk-node-card h3")).to_contain_text(NAMES["output_0_1"])
    keep(explorer, "names")
    picture = ElementTree.parse(downloaded(explorer, "Export", "The picture as SVG")).getroot()
    assert NAMES["output_0_1"] in "".join(picture.itertext())
    assert downloaded(explorer, "Export", "The picture as PNG").read_bytes().startswith(b"\x89PNG")
    press(explorer, "Kernels", "tab")
    with page.expect_download() as script:
        press(explorer, "Save as a CuPy script")
    compile(script.value.path().read_text(), "script", "exec")
    press(explorer, "Timing", "tab")
    press(explorer, "Check and time")
    expect(explorer.locator(".gk-plan").last).to_contain_text("✓ error")

    saved = downloaded(explorer, "Export", "Everything, as one HTML page").rename(tmp_path / "names.html")
    alone = page.context.browser.new_page()
    with watched(alone, saved.as_uri()):
        alone.goto(saved.as_uri())
        press(alone.locator(".gk-explorer"), "Split", "tab")
        expect(alone.locator(".node", has_text="</script><script>")).to_be_visible()
        assert alone.title() == "<i>名 · gkviz"


def test_an_exported_page_steps_with_no_python_and_no_network(tmp_path):
    gkviz.explore().export(path := tmp_path / "layernorm.html")
    with browser_page() as page, watched(page, path.as_uri()):
        page.context.set_offline(True)
        page.goto(path.as_uri())
        explorer = settled(page.locator(".gk-explorer"))
        for tab, last in {
            "Passes": "changed nothing",
            "Inlining": "inlined 3 calls",
            "Split": "4 areas",
            "Kernels": "6 ops",
        }.items():
            press(explorer, tab, "tab")
            press(explorer, "First step")
            for _ in range(14):
                page.keyboard.press("ArrowRight")
                expect(settled(explorer).locator(".gk-error")).to_be_empty()
            expect(explorer.locator(".gk-sentence")).to_contain_text(last)
        press(explorer, "Split", "tab")
        expect(explorer.locator(".gk-area")).to_have_count(4)
        expect(explorer.get_by_label("Undo")).to_have_count(0)
        select(explorer, "ReduceSum_1", "Sqrt_1")
        expect(explorer.locator(".gk-why")).to_contain_text("from 1024 up the rule expects an atomic reduce")
        expect(explorer.locator(".gk-why button")).to_have_count(0)
        explorer.get_by_label("Beside it").select_option("traffic")
        expect(explorer.locator(".gk-canvas-title").last).to_contain_text("traffic: 1 kernel")
        keep(settled(explorer), "exported")


def test_a_partial_picture_pans_zooms_and_follows_the_steps_in_an_exported_page(tmp_path):
    def chain(x):
        for _ in range(400):
            x = -x
        return x

    path = tmp_path / "chain.html"
    gkviz.explore(gkviz.trace(chain, gkviz.TensorType((8,))), planner="mindspore", tab="split").export(path)
    with browser_page() as page, watched(page, path.as_uri()):
        page.goto(path.as_uri())
        explorer = settled(page.locator(".gk-explorer"))
        shape = node(explorer, "Neg_3").locator(".shape")
        start = shape.bounding_box()
        page.mouse.move(300, 400)
        page.mouse.down()
        page.mouse.move(340, 430, steps=2)
        page.mouse.up()
        assert shape.bounding_box() == pytest.approx(start | {"x": start["x"] + 40, "y": start["y"] + 30}, abs=0.1)
        page.mouse.wheel(0, 600)
        expect(shape).not_to_be_in_viewport()
        explorer.locator(".gk-minimap").first.click(position={"x": 18, "y": 3})
        expect(shape).to_be_in_viewport()
        page.keyboard.press("+")
        assert shape.bounding_box()["width"] == pytest.approx(1.25 * start["width"], rel=0.01)
        expect(node(explorer, "Neg_90")).not_to_be_in_viewport()
        press(explorer, "Fit the whole picture")
        expect(node(explorer, "Neg_90")).to_be_in_viewport()

        for step in (50, 200, 350):
            explorer.get_by_label("Step", exact=True).fill(str(step))
            expect(settled(explorer).locator(".gk-error")).to_be_empty()
            expect(explorer.locator(".node.subject").first).to_be_in_viewport()


@pytest.mark.corpus
def test_an_exported_page_of_a_large_graph_holds_every_step(tmp_path):
    gkviz.explore(corpus("ir/2.0.0/transformer12_grad"), tab="split").export(path := tmp_path / "large.html")
    with browser_page() as page, watched(page, path.as_uri()):
        page.goto(path.as_uri())
        explorer = settled(page.locator(".gk-explorer"))
        for tab, shown in (("Split", ".node.subject"), ("Kernels", ".gk-code h4")):
            press(explorer, tab, "tab")
            slider = explorer.get_by_label("Step", exact=True)
            for step in range(1, int(slider.get_attribute("max")), 37):
                slider.fill(str(step))
                expect(settled(explorer).locator(".gk-error")).to_be_empty()
                expect(explorer.locator(shown).first).to_be_visible()
