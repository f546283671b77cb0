"""What only a browser can tell: that the pages which libraries draw work under the CSP."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.plans import step
from tests.support.services import find_chromium

PASSWORD = "a long way round"


def barriers(page):
    found = Axe().run(page, options={"preload": False}).response["violations"]  # preloading breaks the CSP
    return [each["id"] for each in found if each["impact"] in ("serious", "critical")]


def test_a_person_signs_in_acts_in_the_admin_and_tries_the_api(cli):
    cli("submit", cli.plan([step("a", 2)], command="false", attempts=1))
    cli("user", "add", "editor", "--role", "operator", stdin=PASSWORD)
    token = cli("user", "token", "editor").stdout.strip()
    url = cli.start("serve", "--port", 0).link().partition("/sign-in/")[0]
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=find_chromium()).new_page()
        requests, blocked = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda line: "Content Security Policy" in line.text and blocked.append(line.text))

        page.goto(f"{url}/admin/coordination/order/")
        page.get_by_label("Name").fill("editor")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        page.locator("#action-toggle").check()
        page.locator("select[name=action]").select_option("skip")
        page.locator("button[name=index]").click()
        page.get_by_role("button", name="Yes, skip").click()
        expect(page.locator(".field-status")).to_have_text(["skipped", "skipped"])
        assert barriers(page) == []
        page.get_by_role("link", name="a/1", exact=True).click()
        expect(page.locator("pre")).to_have_text("Do a.")

        page.goto(f"{url}/api/v1/docs")
        expect(page.get_by_text("List Jobs")).to_be_visible()
        assert barriers(page) == []
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".auth-container input").fill(token)
        page.locator(".auth-container button[type=submit]").click()
        page.locator(".auth-container .btn-done").click()
        page.get_by_text("List Jobs").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text('"skipped": 2')

    assert blocked == []
    assert [request for request in requests if not request.startswith((url, "data:", "blob:"))] == []
