from django.db import OperationalError
from playwright.sync_api import expect

from coordination.db import database
from dashboard.accounts.links import sign_in_link
from dashboard.pages.layout import Layout
from tests.dashboard.pages.scenes import person


def test_a_link_clicked_on_another_site_asks_before_it_replaces_a_session(line, visit, live_server):
    page = visit("/")
    link = sign_in_link(live_server.url, person("rita", "viewer").username, "/jobs/")
    chat = live_server.url.replace("localhost", "127.0.0.1") + "/chat"  # to a browser, another site
    page.route(chat, lambda route: route.fulfill(body=f'<a href="{link}">Open</a>', content_type="text/html"))
    page.goto(chat)
    page.get_by_role("link", name="Open").click()
    page.get_by_role("button", name="Sign in as rita").click()
    expect(page.get_by_text("You are signed in as ada")).to_be_visible()
    page.get_by_role("button", name="Sign in as rita").click()
    expect(page.locator(".who")).to_have_text("rita")
    assert page.url == f"{live_server.url}/jobs/"


def test_an_open_page_says_that_the_database_is_down_until_it_is_back(line, visit, monkeypatch):
    def fail():
        raise OperationalError

    page = visit("/", viewport={"width": 800, "height": 200})
    with monkeypatch.context() as patch:
        patch.setattr(Layout, "now", fail)
        patch.setattr(database, "answers", lambda: False)
        expect(page.get_by_role("alert")).to_contain_text("The database does not answer")
        page.evaluate("scrollTo(0, document.body.scrollHeight)")
        expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(page.get_by_role("alert")).to_have_count(0)
