"""A real browser, whose pages fail a test with any error or any request that leaves their own server."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

MARKUP = """=</script><!--<a href="#x" class="made">'b'</a><i class="made">{{ 7*7 }} %{y} &amp;"""
"""A user's text that would act in HTML, a script, a template, a plot or a spreadsheet."""
_PATIENCE = 60_000
expect.set_options(timeout=_PATIENCE)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert path, "These tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def complaints():
    """A test takes out those that it expects."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def new_page(browser, complaints):
    def new_page(home, **options):
        page = browser.new_page(base_url=home, **options)
        page.set_default_timeout(_PATIENCE)
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda request: request.url.startswith(home) or complaints.append(request.url))
        return page

    yield new_page
    for context in browser.contexts:
        context.close()


def follow(target):
    """Presses Enter on what leads to a page, and waits until that has its scripts, without which its forms misfire."""
    with target.page.expect_event("load"):
        target.press("Enter")


def unfold(part):
    part.locator("details").evaluate_all("steps => steps.forEach(step => step.open = true)")


def fits_a_phone(page):
    """With every step unfolded. The page must have `MARKUP` on it."""
    page.set_viewport_size({"width": 360, "height": 700})
    unfold(page)
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    expect(page.locator("main")).to_contain_text(MARKUP)
    expect(page.locator(".made")).to_have_count(0)
