"""Real JupyterLab, started by `gkviz lab`, in real Chromium."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import need

BROWSER_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
SETTINGS = {"checkForUpdates": False, "fetchNews": "false"}


def find_browser():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@contextlib.contextmanager
def running_lab(folder, command=(sys.executable, "-m", "gkviz", "lab")):
    """Yields the address that a user would be sent to."""
    settings = folder / "settings" / "@jupyterlab" / "apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text(json.dumps(SETTINGS))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    token = secrets.token_hex()
    options = [
        *("--no-browser", "--ip=127.0.0.1", f"--port={port}", "--ServerApp.port_retries=0", "--expose-app-in-browser"),
        *(f"--IdentityProvider.token={token}", "--LabApp.extension_manager=readonly"),
        *(f"--LabApp.user_settings_dir={folder / 'settings'}", f"--LabApp.workspaces_dir={folder / 'workspaces'}"),
    ]
    private = {name: str(folder / "jupyter") for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")}
    with (folder / "lab.log").open("w") as log:
        server = subprocess.Popen([*command, *options], cwd=folder, env=os.environ | private, stdout=log, stderr=log)
    try:
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0 or server.poll() is not None:
                    break
            time.sleep(0.1)
        assert server.poll() is None, (folder / "lab.log").read_text()
        yield f"http://127.0.0.1:{port}/?token={token}"
    finally:
        server.terminate()
        server.wait(30)


@contextlib.contextmanager
def browser_page(width=1280, height=1000):
    need(find_browser(), "Chromium")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=find_browser(), args=BROWSER_FLAGS)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(90_000)
        playwright.expect.set_options(timeout=60_000)
        yield page
        browser.close()


def execute(page, command, **arguments):
    page.evaluate(
        "([name, args]) => window.jupyterapp.commands.execute(name, args).then(() => null)", [command, arguments]
    )


def run_all(page):
    page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'")
    execute(page, "application:toggle-left-area")
    execute(page, "notebook:run-all-cells")


def first_explorer(page):
    page.evaluate("window.jupyterapp.shell.currentWidget.content.scrollToItem(1, 'start')")
    explorer = page.locator(".gk-explorer").first
    explorer.scroll_into_view_if_needed()
    return settled(explorer)


def settled(explorer):
    explorer.and_(explorer.page.locator("[aria-busy=false]")).wait_for()
    return explorer


def press(explorer, name, role="button"):
    explorer.get_by_role(role, name=name, exact=True).first.click()
    settled(explorer)


@contextlib.contextmanager
def watched(page, origin):
    faults = []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on(
        "request", lambda request: origin in request.url or request.url[:5] == "data:" or faults.append(request.url)
    )
    yield
    assert not faults, faults


def run_cells(page, *sources):
    """Run these in place of the tour's cells, and give the first explorer."""
    page.wait_for_function("window.jupyterapp?.shell.currentWidget?.context?.isReady")
    page.evaluate(
        """(sources) => {
            const notebook = window.jupyterapp.shell.currentWidget.model.sharedModel;
            notebook.deleteCellRange(1, notebook.cells.length);
            notebook.insertCells(1, sources.map((source) => ({cell_type: "code", source})));
        }""",
        sources,
    )
    run_all(page)
    return first_explorer(page)


def dark_theme(page):
    page.wait_for_function("window.jupyterapp?.shell.currentWidget?.context?.isReady")
    execute(page, "apputils:change-theme", theme="JupyterLab Dark")
    page.locator("body[data-jp-theme-light=false]").wait_for(state="attached")


def downloaded(explorer, menu, item):
    press(explorer, menu)
    with explorer.page.expect_download() as download:
        press(explorer, item)
    return Path(download.value.path())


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
