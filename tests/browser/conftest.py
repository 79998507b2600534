import pytest

from tests.browser.lab import browser_page, running_lab, watched


@pytest.fixture
def page(tmp_path):
    """JupyterLab, on the tour. A console error or a request to anywhere else fails the test."""
    with browser_page() as page, running_lab(tmp_path) as address, watched(page, address.partition("/?")[0]):
        page.goto(address)
        yield page
