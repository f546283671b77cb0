import re

import pytest
from playwright.sync_api import expect

SLOW = 120_000  # milliseconds for a wave of a hundred orders, on a busy machine


@pytest.mark.timeout(400)
def test_the_demo_is_answered_in_the_browser_and_exports_the_handbook(cli, open_link):
    def answer(button):
        with page.expect_navigation():
            page.get_by_role("button", name=button).click()

    def next_card(wave):
        page.get_by_role("link", name="Inbox").click()
        expect(page.get_by_role("heading", name=f"wave {wave}")).to_be_visible(timeout=SLOW)
        page.get_by_role("link", name="Review").click()

    def statuses(step):
        return {status for key, status in cli.statuses("handbook").items() if key.startswith(step)}

    page = open_link(cli.start("demo", "--no-browser", "--port", 0).link())
    next_card(1)
    expect(page.locator("#looks")).to_contain_text("flagged")
    expect(page.locator("#looks")).not_to_contain_text("must still be screened")
    page.reload()
    for _ in range(3):  # the refusals, the chat and the loop
        answer(re.compile("^Redo .*with this note"))
    expect(page.locator("#sample .prose h1")).to_be_visible()
    answer("Later")
    expect(page.locator(".item")).to_contain_text("has no docstring")
    page.get_by_text("Other answers", exact=True).click()
    answer("Skip")
    assert statuses("links/") == {"waiting", "skipped"}

    page.locator(".rail").get_by_role("link", name="Put off").click()
    answer("Yes")
    for wave in (2, 3):
        next_card(wave)
        answer("Yes")
    expect(page.locator(".item")).to_contain_text("The job has finished.")

    handbook = cli.exported(job="handbook")
    assert len(handbook) > 80
    assert "## See also" in handbook["handbook/glob.md"]
    assert "(glob.md)" in handbook["handbook/README.md"]
