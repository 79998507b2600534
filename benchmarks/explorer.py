"""The explorer in real JupyterLab and Chromium, timed in the page from a click to the painted result.

Run as `python -m benchmarks.explorer CORPUS`, with the folder of MindSpore files.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.browser.lab import browser_page, press, run_cells, running_lab, settled

TIMED = """async (target, until) => {
    const explorer = target.closest(".gk-explorer"), shown = () => explorer.querySelector(until)?.textContent;
    const frame = () => new Promise(requestAnimationFrame), before = shown(), start = performance.now();
    target.dispatchEvent(new MouseEvent("click", {bubbles: true}));
    do await frame(); while (explorer.ariaBusy === "true" || shown() === before);
    await new Promise(setTimeout);
    return performance.now() - start;
}"""
FIRST_PICTURE = """() => new Promise((resolve) => {
    const count = () => document.querySelectorAll(".gk-explorer[aria-busy=false]").length;
    const before = count(), start = performance.now(), notebook = window.jupyterapp.shell.currentWidget.content;
    notebook.activeCellIndex = 2;
    window.jupyterapp.commands.execute("notebook:run-cell");
    const look = () => count() > before ? resolve(performance.now() - start) : requestAnimationFrame(look);
    look();
})"""


def report(what, times):
    print(f"| {what} | {statistics.median(times):,.0f} | {max(times):,.0f} |", flush=True)


def measure(page, title, source):
    run_cells(page, "import gkviz, numpy as np\ngkviz.explore(gkviz.sample('gelu'))", "")
    page.evaluate("(text) => window.jupyterapp.shell.currentWidget.model.sharedModel.cells[2].setSource(text)", source)
    page.evaluate("window.jupyterapp.shell.currentWidget.content.scrollToItem(2, 'start')")
    report(f"{title}: from running the cell to the first picture", [page.evaluate(FIRST_PICTURE)])
    explorer = page.locator(".gk-explorer").nth(1)

    def timed(name, until=".gk-count"):
        return explorer.get_by_role("button", name=name, exact=True).evaluate(TIMED, until)

    press(explorer, "First step")
    report(f"{title}: a pass switch", [timed("Next step") for _ in range(9)])
    press(explorer, "Split", "tab")
    press(explorer, "First step")
    report(f"{title}: a step of the split", [timed("Next step") for _ in range(8 if "layer" in title else 30)])
    press(explorer, "Last step")
    explorer.get_by_label("Search").fill("sub_1" if "layer" in title else "tanh")
    page.keyboard.press("Enter")
    edits = []
    for _ in range(5):
        explorer.get_by_role("button", name="Cut here").wait_for()
        edits.append(timed("Cut here", ".gk-summary"))
        timed("Undo", ".gk-summary")
        time.sleep(0.2)
    report(f"{title}: an edit, with its predicted cost", edits)
    if "layer" in title:
        checks = []
        for _ in range(3):
            press(explorer, "Split", "tab")
            timed("Cut here", ".gk-summary")
            press(settled(explorer), "Timing", "tab")
            checks.append(timed("Check and time", ".gk-chart"))
            explorer.get_by_role("button", name="Cancel").wait_for(state="hidden")
            page.keyboard.press("z")
        report(f"{title}: checking and timing three plans after an edit", checks)


def main(corpus):
    dump = max((corpus.resolve() / "ir/2.0.0/transformer12_grad").rglob("*.ir"), key=lambda path: path.stat().st_size)
    chain = "def f(x):\n    for _ in range(25_000): x = np.tanh(x) * 2\n    return x\n"
    sources = {
        "layernorm, 12 ops": "gkviz.explore()",
        "Transformer, 3,098 nodes": f"gkviz.explore({str(dump)!r})",
        "Chain, 50,000 ops": chain + "gkviz.explore(gkviz.trace(f, np.zeros(8)), planner='mindspore')",
    }
    print("| What | Median, ms | Slowest, ms |\n|---|--:|--:|")
    for title in sys.argv[2:] or sources:
        with tempfile.TemporaryDirectory() as folder, running_lab(Path(folder)) as address, browser_page() as page:
            page.goto(address)
            measure(page, *next(item for item in sources.items() if item[0].startswith(title)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
