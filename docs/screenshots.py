"""Makes the screenshots in docs/screenshots/, from the real demo: `.venv/bin/python docs/screenshots.py`."""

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
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def demo() -> Iterator[str]:
    """Gives its sign-in link."""
    argv = [str(Path(sys.executable).with_name("wavecard")), "demo", "--no-browser", "--port", "0"]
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


def tour(page: Page, link: str) -> None:
    page.set_default_timeout(120_000)
    page.goto(link)
    page.wait_for_load_state("networkidle")
    site = link.partition("/sign-in/")[0]
    page.goto(site)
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


def main() -> None:
    with demo() as link, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        tour(browser.new_page(device_scale_factor=1.5, locale="en-GB"), link)


if __name__ == "__main__":
    main()
