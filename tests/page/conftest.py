import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.page import shop

PATIENCE_MS = 120_000  # A loaded machine may take over half a minute to open a report.
# Without these, Chromium calls home.
FLAGS = [
    "--disable-gpu", "--disable-quic", "--no-first-run",
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
]  # fmt: skip


@pytest.fixture(scope="module")
def browser():
    """For one module only, since Playwright holds an event loop while it runs."""
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH; install it (Debian: apt-get install chromium)")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture(scope="module")
def new_page(browser):
    @contextmanager
    def new_page(width=1280, height=1000, **options):
        """Any script error or breach of the page's security policy fails the test. `requested` lists all addresses."""
        page, faults = browser.new_page(viewport={"width": width, "height": height}, **options), []
        page.set_default_timeout(PATIENCE_MS)
        page.requested = []
        page.on("request", lambda request: page.requested.append(request.url))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        yield page
        page.close()
        assert not faults

    return new_page


@pytest.fixture
def page(new_page):
    with new_page() as page:
        yield page


@pytest.fixture
def show(page, tmp_path_factory):
    def show(html):
        path = tmp_path_factory.mktemp("page") / "report.html"
        path.write_bytes(html)
        page.goto(path.as_uri())
        path.unlink()

    return show


@pytest.fixture(scope="session")
def shop_report(tmp_path_factory):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on PATH; install it (Debian: apt-get install poppler-utils)")
    return shop.write_report(tmp_path_factory.mktemp("shop"))
