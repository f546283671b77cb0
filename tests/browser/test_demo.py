import re

import pytest
from playwright.sync_api import expect

SLOW = 120_000  # milliseconds for a wave of a hundred orders, on a busy machine


@pytest.mark.timeout(400)
def test_the_demo_is_answered_in_the_browser_and_exports_the_handbook(cli, open_link):
    def answer(button):
        with page.expect_navigation():
            page.get_by_role("button", name=button).click()

    def next_card():
        page.get_by_role("link", name="Inbox").click()
        page.get_by_role("link", name="Review").click()
        page.locator(".item").wait_for()

    def statuses(step):
        return {status for key, status in cli.statuses("handbook").items() if key.startswith(step)}

    page = open_link(cli.start("demo", "--no-browser", "--port", 0).link())
    page.set_default_timeout(SLOW)
    next_card()
    expect(page.locator("#looks")).to_contain_text("flagged")
    expect(page.locator("#looks")).not_to_contain_text("must still be screened")
    page.reload()
    redone = []
    while page.locator("#flags").count():
        title = page.locator("#flags-title").inner_text()
        if title.startswith("Cut off"):  # whether any page is merely short depends on Python's version
            answer(re.compile("^Fine|are fine"))
        else:
            redone.append(title)
            answer(re.compile("^Redo .*with this note"))
    assert redone == ["A refusal instead of the work", "Text that loops", "Chat before or after the work"]
    expect(page.locator("#sample .prose h1")).to_be_visible()
    answer("Later")
    page.locator(".rail").get_by_role("link", name="could not be finished").click()
    expect(page.locator(".item")).to_contain_text("has no docstring")
    page.get_by_text("Other answers", exact=True).click()
    answer("Skip")
    assert statuses("links/") == {"waiting", "skipped"}

    page.locator(".rail").get_by_role("link", name="Put off").click()
    answer("Yes")
    # The redone pages come up as items of their own, and so may their links.
    while not page.get_by_text("The job has finished.").count():
        next_card()
        answer("Yes")

    handbook = cli.exported(job="handbook")
    assert len(handbook) > 80
    assert "## See also" in handbook["handbook/glob.md"]
    assert "I'm sorry" not in handbook["handbook/getpass.md"]
    assert "(glob.md)" in handbook["handbook/README.md"]
