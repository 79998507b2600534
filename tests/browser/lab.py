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
