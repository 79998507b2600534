"""The tour, used as a person would use it. Set GKVIZ_SCREENSHOTS to a folder to keep a picture of each view."""

import os
import re
from pathlib import Path

import pytest

from tests.browser.lab import browser_page, execute, first_explorer, press, run_all, running_lab, settled
from tests.support import corpus

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def page(tmp_path):
    with browser_page() as page, running_lab(tmp_path) as address:
        faults, origin = [], address.partition("/?")[0]
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on(
            "request", lambda request: origin in request.url or request.url[:5] == "data:" or faults.append(request.url)
        )
        page.goto(address)
        yield page
        assert not faults


def keep(explorer, name):
    if folder := os.environ.get("GKVIZ_SCREENSHOTS"):
        explorer.page.mouse.move(0, 0)
        explorer.screenshot(path=Path(folder, f"{name}.png"), animations="disabled")


def node(within, name):
    return within.locator(f'.node[data-name="{name}"]')


def assert_readable(canvas):
    """A picture fitted to its pane can be a smudge while every other assertion passes."""
    pane = canvas.bounding_box()
    boxes = [shape.bounding_box() for shape in canvas.locator(".shape").all()]
    in_sight = [
        box for box in boxes if 0 <= box["x"] - pane["x"] < pane["width"] and 0 <= box["y"] - pane["y"] < pane["height"]
    ]
    assert len(in_sight) >= min(len(boxes), 5)
    assert min(box["height"] for box in in_sight) >= 16


def test_the_tour(page):
    run_all(page)
    expect(page.locator(".jp-OutputArea", has_text="A pointwise chain")).to_be_attached()  # the last cell has run
    expect(page.locator('[data-mime-type="application/vnd.jupyter.stderr"]')).to_have_count(0)
    explorer = first_explorer(page)
    sentence, inspector, canvases = (explorer.locator(f".gk-{part}") for part in ("sentence", "inspector", "canvas"))
    expect(explorer.locator(".gk-summary")).to_have_text("12 ops → 4 kernels · 118 MB moved")

    expect(canvases.first.locator(".heading")).to_have_text(["@layernorm", "@normalise", "@mean"])
    expect(canvases.last.locator(".node.call")).to_have_count(0)
    assert_readable(canvases.first)
    keep(explorer, "passes-inline")
    explorer.locator(".gk-step", has_text="split").click()
    expect(canvases.last.locator(".kernel.added")).to_have_count(4)
    expect(canvases.first.locator(".kernel.removed")).to_have_count(1)
    assert_readable(canvases.last)
    keep(explorer, "passes-split")

    press(explorer, "Inlining", "tab")
    expect(sentence).to_contain_text("Moved the body of normalise into layernorm")
    press(explorer, "Next step")
    expect(sentence).to_contain_text("Cloned the body of mean into layernorm")
    expect(explorer.locator(".node.subject")).to_contain_text("call @mean")
    expect(inspector.locator(".gk-check.failed", has_text="unique use")).to_contain_text("mean has 2 uses")
    keep(explorer, "inlining")

    press(explorer, "Split", "tab")
    expect(inspector.locator(".gk-area")).to_have_count(4)
    assert_readable(canvases)
    keep(explorer, "split-result")
    place, cut = node(explorer, "Sub_1").bounding_box(), explorer.locator(".edge.cut")
    press(explorer, "First step")
    expect(cut).to_have_count(13)
    page.keyboard.press("ArrowRight")
    expect(sentence).to_have_text("Merged Mul_1 into Add_2 by rule 2, elemwise depth.")
    expect(cut).to_have_count(12)
    explorer.locator(".gk-step:has(.no)").nth(1).click()
    expect(sentence).to_contain_text("the row has 1024 elements; from 1024 up the rule expects an atomic reduce")
    expect(explorer.locator(".edge.refused")).to_have_attribute("data-from", "ReduceSum_1.1")
    assert node(explorer, "Sub_1").bounding_box() == place
    keep(explorer, "split-refusal")

    node(explorer, "Sub_1").click()
    expect(inspector.locator(".gk-node-card")).to_contain_text("float32[4096, 1024] · 16.8 MB")
    expect(inspector.locator(".gk-source")).to_contain_text("centred = x - mean(x)")
    keep(explorer, "split-node")

    press(explorer, "Kernels", "tab")
    explorer.locator(".gk-step", has_text="Sub_Mul_ReduceSum").click()
    expect(explorer.locator(".gk-code")).to_contain_text('extern "C" __global__')
    expect(explorer.locator(".gk-line.selected", has_text="const float Sub_1 = Add_1 - Mul_1_1;")).to_be_visible()
    keep(explorer, "kernels")

    press(explorer, "Timing", "tab")
    press(explorer, "Run timing")
    expect(explorer.locator(".gk-plan")).to_have_text(
        [re.compile("unfused12 launches.*s"), re.compile("mindspore4 launches.*s")]
    )
    expect(explorer.locator(".gk-chart p")).to_contain_text(re.compile(r"Measured on (cpu|cuda) \(.*cold cache"))
    expect(explorer.locator(".gk-table").first.locator("tbody tr")).to_have_text([re.compile(r"\d (µs|ms)")] * 4)
    keep(explorer, "timing")

    explorer.get_by_label("Planner").select_option("unfused")
    expect(explorer.locator(".gk-summary")).to_contain_text("12 ops → 12 kernels")
    expect(explorer.locator(".gk-chart")).to_have_count(0)  # those times were of another plan


def test_a_file_opens_and_follows_python(page):
    path = corpus("split/generated/layernorm_fwd_4096x1024.json")
    cells = [
        f"import gkviz\nex = gkviz.explore({str(path)!r}, planner='mindspore')\nex",
        "ex.tab = 'split'",
        "print(ex.selection)",
    ]
    page.wait_for_function("window.jupyterapp?.shell.currentWidget?.context?.isReady")
    page.evaluate(
        """(sources) => {
            const notebook = window.jupyterapp.shell.currentWidget.model.sharedModel;
            notebook.deleteCellRange(1, notebook.cells.length);
            notebook.insertCells(1, sources.map((source) => ({cell_type: "code", source})));
        }""",
        cells,
    )
    execute(page, "apputils:change-theme", theme="JupyterLab Dark")
    page.locator("body[data-jp-theme-light=false]").wait_for(state="attached")
    run_all(page)
    explorer = first_explorer(page)
    expect(explorer.locator(".gk-area")).to_have_count(5)
    expect(explorer.locator(".area-number")).to_have_text(list("12345"))
    keep(settled(explorer), "json-dark")
    node(explorer, "output_0_4").click()
    expect(explorer.locator(".gk-node-card")).to_be_visible()
    page.evaluate("window.jupyterapp.shell.currentWidget.content.activeCellIndex = 3")
    execute(page, "notebook:run-cell")
    expect(page.locator(".jp-OutputArea-output", has_text="['output_0_4']")).to_be_attached()


def test_forbidding_a_call_and_the_support_report(page):
    run_all(page)
    explorer = first_explorer(page)
    press(explorer, "Inlining", "tab")
    press(explorer, "Next step")
    explorer.get_by_label("This call site").select_option("forbid")
    expect(explorer.locator(".gk-sentence")).to_contain_text(
        "Kept the call to mean in layernorm: this call site was forbidden"
    )
    keep(settled(explorer), "inlining-forbidden")

    explorer.get_by_label("Graph").select_option("control_flow")
    press(explorer, "Split", "tab")
    expect(explorer.locator(".node.control")).to_contain_text(["While", "If"])
    keep(settled(explorer), "control-flow")

    explorer.get_by_label("Graph").select_option("adapters")
    expect(explorer.locator(".gk-summary")).to_contain_text("6 ops")
    press(explorer, "Timing", "tab")
    press(explorer, "Support report")
    expect(explorer.locator(".gk-support tr", has_text="SoftmaxSoftmax_1")).to_contain_text(
        "ScalarAdd_1 is not a constant"
    )
    expect(explorer.locator(".gk-support tr", has_text="ScalarAddScalarAdd_1")).to_contain_text("host only")
    keep(explorer, "support")
