from contextlib import ExitStack

import pytest

from tests.support.helpers import need_program
from tests.support.playground import settle
from tests.support.serving import serving


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = need_program("chromium")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def visit(browser):
    """Opens the page. Afterwards, checks that it ran cleanly and asked only its own server."""
    page, urls, requests, problems = browser.new_page(), [], [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and problems.append(line.text))

    def visit(*worlds, **options):
        urls.append(stack.enter_context(serving(*worlds, **options)))
        page.goto(urls[-1])
        settle(page)
        return page

    with ExitStack() as stack:
        yield visit
        assert page.locator("img, body script").count() == 0
        page.close()
    assert problems == []
    assert [url for url in requests if not url.removeprefix("blob:").startswith(tuple(urls))] == []
