import os
from unittest import mock

import pytest
from django.db import connections
from playwright.sync_api import expect, sync_playwright

from coordination.queries import heartbeats
from dashboard.accounts.links import sign_in_link
from tests.dashboard.pages.scenes import person
from tests.support.services import find_chromium, need

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser(django_db_setup, request):
    """Playwright keeps an event loop running on this thread, so it is ended before other tests run."""
    firefox = request.config.getoption("--firefox")
    path = need("firefox") if firefox else find_chromium()
    with mock.patch.dict(os.environ, DJANGO_ALLOW_ASYNC_UNSAFE="1"), sync_playwright() as playwright:
        if firefox:  # this channel drives an ordinary Firefox, through WebDriver BiDi
            yield playwright.firefox.launch(executable_path=path, channel="moz-firefox")
        else:
            yield playwright.chromium.launch(executable_path=path, args=QUIET)
        connections.close_all()  # under a running loop, Django opened its own


@pytest.fixture
def open_link(browser):
    """Signs in, in a browser of its own. A script error, a dialog or a CSP report fails the test."""
    contexts, troubles = [], []

    def open_link(link, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security" in line.text and troubles.append(line.text))
        page.goto(link)
        page.wait_for_url(lambda url: "/sign-in/" not in url)
        return page

    yield open_link
    for context in contexts:
        context.close()
    assert troubles == []


@pytest.fixture
def visit(open_link, live_server):
    def visit(path, name="ada", **options):
        heartbeats.check_in("worker", "host", 1, 4, None, sandboxed=True)
        link = sign_in_link(live_server.url, person(name).username, path)
        return open_link(link, base_url=live_server.url, **options)

    return visit
