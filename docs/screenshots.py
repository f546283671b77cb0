"""Makes the screenshots in docs/screenshots/, by running the demo and following the tutorial."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

FOLDER = Path(__file__).with_name("screenshots")
TUTORIAL = Path(__file__).parent.parent / "examples/shop/plan.yaml"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def wavecard(*arguments: str) -> Iterator[str]:
    """Runs the command on a new home, and gives its sign-in link."""
    argv = [str(Path(sys.executable).with_name("wavecard")), *arguments, "--no-browser", "--port", "0"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("WAVECARD_")}
    with tempfile.TemporaryDirectory() as home:
        env |= {"WAVECARD_HOME": home, "LOGNAME": "owner"}
        with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, text=True) as process:
            try:
                found = (re.search(r"Dashboard: (\S+)", line) for line in process.stdout or ())
                yield next(filter(None, found))[1]
            finally:
                process.terminate()
                process.communicate()


def shoot(page: Page, name: str, width: int = 1280, height: int = 860) -> None:
    page.set_viewport_size({"width": width, "height": height})
    page.screenshot(path=FOLDER / f"{name}.png")
    print(FOLDER / f"{name}.png")


def press(page: Page, name: str) -> None:
    """Presses the first button or link whose name starts so, and waits for the next page."""
    starts = re.compile(f"^{re.escape(name)}")
    with page.expect_navigation():
        page.get_by_role("button", name=starts).or_(page.get_by_role("link", name=starts)).first.click()


def review(page: Page, awaited: str) -> None:
    """Opens the card, once the inbox has that text."""
    press(page, "Inbox")
    page.get_by_text(awaited).first.wait_for()
    press(page, "Review")


def tour_demo(page: Page) -> None:
    press(page, "Inbox")
    page.get_by_role("link", name="Review").wait_for()
    page.get_by_text("flagged").wait_for()
    page.reload()
    shoot(page, "inbox", height=620)

    page.get_by_role("link", name="Review").click()
    page.locator("#flags").get_by_text("I'm sorry").first.wait_for()
    card = page.url
    shoot(page, "card", height=1200)
    page.emulate_media(color_scheme="dark")
    shoot(page, "phone", 390, 780)

    page.get_by_role("link", name="could not be finished").first.click()
    shoot(page, "failure", height=760)
    page.emulate_media(color_scheme="light")

    page.goto(card)
    page.get_by_role("button", name="Yes").click()
    page.get_by_role("link", name="handbook", exact=True).click()
    page.locator(".wave").nth(1).locator(".mark.done").nth(25).wait_for()
    shoot(page, "job", height=900)

    page.locator("a[href*=cause]", has_text="words").click()
    page.locator("#list .entry", has_text="approved").first.click()
    shoot(page, "order", height=1000)


def follow_tutorial(page: Page) -> None:
    """Does steps 3 to 8 of docs/tutorial.md, and fails where the pages do not say what it quotes."""
    review(page, "The pilot of describe has run")
    for _ in range(4):
        press(page, "Fine")
    press(page, "Yes")

    review(page, "3 flagged")
    shoot(page, "tutorial-flags", height=1000)
    press(page, "Redo these 3 with this note")

    press(page, "Fine")
    press(page, "Fine")
    page.locator("#sample").get_by_text("It has a lifetime guarantee.").first.wait_for()
    page.get_by_label("What is wrong").fill("The row says nothing about a guarantee.")
    press(page, "Defect")
    page.get_by_text("4 outputs after").first.wait_for()

    press(page, "Find others like this")
    page.get_by_label("A text that gives the fault away").fill("guarantee")
    page.keyboard.press("Enter")
    page.get_by_text("11 of 120 outputs match.").wait_for()
    shoot(page, "tutorial-find", height=800)
    press(page, "Keep as a check")
    page.get_by_text("109 still pass; 11 fail; redo them.").wait_for()
    press(page, "Keep the check, and redo 11")

    review(page, "15 outputs after")
    for _ in range(16):
        press(page, "Fine")
    page.get_by_text("as many as 30 of the 101 left (30%) could be bad").first.wait_for()
    press(page, "Yes")
    press(page, "Yes")
    page.get_by_text("The job has finished.").wait_for()


def main() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        for arguments, tour in [(["run", str(TUTORIAL)], follow_tutorial), (["demo"], tour_demo)]:
            with (
                wavecard(*arguments) as link,
                browser.new_page(device_scale_factor=1.5, locale="en-GB") as page,
            ):
                page.set_default_timeout(120_000)
                page.goto(link)
                page.wait_for_load_state("networkidle")
                tour(page)


if __name__ == "__main__":
    main()
