"""`tide ui` in headless Chromium, against the real operator."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.requests import viewer

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.fail("install Chromium, and put it on PATH", pytrace=False)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def url(operator, kube):
    with viewer(kube) as url:
        yield url


@pytest.fixture
def page(browser, url):
    """A page that fails its test if it throws, opens a dialog or asks another server for anything."""
    faults = []
    with browser.new_context(base_url=url, permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        yield page
    assert faults == []
