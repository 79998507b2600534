"""The tour, used as a person would use it. Set GKVIZ_SCREENSHOTS to a folder to keep a picture of each view."""

import re

import pytest

from tests.browser.lab import (
    assert_readable,
    dark_theme,
    execute,
    first_explorer,
    keep,
    node,
    press,
    run_all,
    run_cells,
    settled,
)
from tests.support import corpus

expect = pytest.importorskip("playwright.sync_api").expect


def test_the_tour(page):
    run_all(page)
    expect(page.locator(".jp-OutputArea", has_text="A pointwise chain")).to_be_attached()  # the last cell has run
    expect(page.locator('[data-mime-type="application/vnd.jupyter.stderr"]')).to_have_count(0)
    explorer = first_explorer(page)
    sentence, inspector, canvases = (explorer.locator(f".gk-{part}") for part in ("sentence", "inspector", "canvas"))
    expect(explorer.locator(".gk-summary")).to_have_text(
        "12 ops → 4 kernels · 118 MB moved (floor 50.3 MB) · 259 µs predicted"
    )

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
    assert_readable(canvases.first)
    keep(explorer, "split-result")
    place, cut = node(explorer, "Sub_1").bounding_box(), explorer.locator(".edge.cut")
    press(explorer, "First step")
    expect(cut).to_have_count(13)
    page.keyboard.press("ArrowRight")
    expect(sentence).to_have_text("Merged Mul_1 into Add_2 by rule 2, elemwise depth.")
    expect(cut).to_have_count(12)
    expect(explorer.locator(".gk-step:has(.no)")).to_have_count(0)
    explorer.get_by_label("show refusals").check()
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
    expect(explorer.locator(".gk-step.current")).to_contain_text("Sub_Mul_ReduceSum")  # it holds the selection
    expect(explorer.locator(".gk-origin")).to_contain_text("centred = x - mean(x)")
    expect(explorer.locator(".gk-resources")).to_contain_text(re.compile(r"\d+ registers"))
    expect(explorer.locator(".gk-code")).to_contain_text('extern "C" __global__')
    expect(explorer.locator(".gk-line.selected", has_text="const float Sub_1 = Add_1 - Mul_1_1;")).to_be_visible()
    keep(explorer, "kernels")

    press(explorer, "Timing", "tab")
    press(explorer, "Check and time")
    expect(explorer.locator(".gk-plan")).to_have_text(
        [re.compile("unfused12 launches.*s"), re.compile("mindspore4 launches.*s")]
    )
    expect(explorer.locator(".gk-chart p")).to_contain_text(re.compile(r"Measured on (cpu|cuda) \(.*cold cache"))
    expect(explorer.locator(".gk-table").first.locator("tbody tr")).to_have_text([re.compile(r"\d (µs|ms)")] * 4)
    expect(explorer.get_by_role("button", name="Cancel")).to_be_hidden()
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
    dark_theme(page)
    explorer = run_cells(page, *cells)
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
    press(explorer, "Call graph")
    expect(explorer.locator(".node.subject")).to_contain_text(["@layernorm", "@mean"])
    keep(explorer, "call-graph")
    press(explorer, "Call site")
    explorer.get_by_label("This call site").select_option("forbid")
    expect(explorer.locator(".gk-sentence")).to_contain_text(
        "Kept the call to mean in layernorm: this call site was forbidden"
    )
    keep(settled(explorer), "inlining-forbidden")

    explorer.get_by_label("Graph", exact=True).select_option("control_flow")
    press(explorer, "Split", "tab")
    expect(explorer.locator(".node.control")).to_contain_text(["While", "If"])
    keep(settled(explorer), "control-flow")

    explorer.get_by_label("Graph", exact=True).select_option("adapters")
    expect(explorer.locator(".gk-summary")).to_contain_text("6 ops")
    press(explorer, "Timing", "tab")
    press(explorer, "Support report")
    expect(explorer.locator(".gk-support tr", has_text="SoftmaxSoftmax_1")).to_contain_text(
        "ScalarAdd_1 is not a constant"
    )
    expect(explorer.locator(".gk-support tr", has_text="ScalarAddScalarAdd_1")).to_contain_text("host only")
    keep(explorer, "support")
