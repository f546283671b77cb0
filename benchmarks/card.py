"""Answers the card of a large translation in Chromium, as a careful person would, and counts what that took.

The reader is a script. It knows whether an output is faulty only once the page has shown it.
"""

import os
import re
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from playwright.sync_api import Locator, Page, sync_playwright

from benchmarks import translated_pages as site
from benchmarks.rig import Rig, rig
from tests.support.services import wait_for

OUTPUTS = int(os.environ.get("OUTPUTS", 5000))
FAULTY = 7 / 124
AGENT = """
n=${WAVECARD_OUTPUT##*/}; [ $WAVECARD_ATTEMPT = 1 ] && [ -f "$OUT/faulty/$n" ] && kind=faulty || kind=good
cp "$OUT/$kind/$n" "$WAVECARD_OUTPUT"
"""


@dataclass
class Reader:
    page: Page
    faults: dict[int, str]
    reads: int = 0
    waits: list[float] = field(default_factory=list)

    def press(self, control: Locator) -> None:
        start = time.monotonic()
        with self.page.expect_navigation():
            control.click()
        self.waits.append(time.monotonic() - start)

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=re.compile(name))

    def is_faulty(self, name: Locator) -> bool:
        """Reads the output that is open."""
        self.reads += 1
        return int(re.findall(r"\d+", name.inner_text())[0]) in self.faults

    def answer_flags(self) -> None:
        while self.page.locator("#flags").count():
            name, strip = self.page.locator("#flags .banner a"), self.page.locator("#flags .strip a")
            faulty = [self.is_faulty(name)]
            if strip.count():
                self.press(strip.last)
                faulty.append(self.is_faulty(name))
            self.press(self.button("^Redo .*with this note" if any(faulty) else "are fine|^Fine"))

    def read_sample(self) -> None:
        while self.page.locator("#read").count():
            if self.is_faulty(self.page.locator("#sample h3 a")):
                self.page.get_by_label("What is wrong").fill("It is not a whole translation.")
                self.press(self.button("^Defect"))
            else:
                self.press(self.button("^Fine"))


def _prepare(fresh: Rig) -> dict[int, str]:
    faults = site.faults_of(OUTPUTS, FAULTY, seed=int(os.environ.get("SEED", 1)))
    answers, pages = fresh.outside, site.pages(OUTPUTS)
    for kind in ("good", "faulty"):
        (answers / kind).mkdir(parents=True)
    for n, page in enumerate(pages):
        (answers / f"good/{n}.md").write_text(good := site.translated(page))
        if n in faults:
            (answers / f"faulty/{n}.md").write_text(site.FAULTS[faults[n]](page, good))
    step = {
        "id": "translate",
        "each": {"page": {"files": "en/*.md"}},
        "task": "Translate {{ page }}.",
        "reads": ["{{ page }}"],
        "writes": ["out/{{ page.removeprefix('en/') }}"],
    }
    files = {f"en/{n}.md": page for n, page in enumerate(pages)}
    fresh.plan([step], files, command=AGENT, slots=4)
    return faults


def _redone(fresh: Rig) -> set[int]:
    keys = fresh.query("SELECT key FROM coordination_order WHERE started > 1")
    return {int(re.findall(r"\d+", key)[0]) for (key,) in keys}


def measure() -> Iterator[tuple[str, str]]:
    with rig() as fresh, sync_playwright() as playwright:
        faults = _prepare(fresh)
        run = fresh.start("run", "plan.json", "--port", 0, "--no-browser")
        fresh.wait_for_done(OUTPUTS)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(120_000)
        page.goto(link := run.link())
        page.wait_for_url(lambda url: "/sign-in/" not in url)
        card = re.sub("/sign-in/.*", "/jobs/job/waves/1/", link)
        wait_for(lambda: page.goto(card) and page.locator("#flags").count(), "the flags", 300, every=1)

        reader = Reader(page, faults)
        reader.answer_flags()
        by_flags = reader.reads
        reader.read_sample()
        statement = page.locator("#looks .entry", has_text="read").locator(".grow").inner_text()
        reader.press(page.locator("#yes"))
        wait_for(lambda: fresh.json("status", "job")["state"] != "running", "the redos", 600, every=1)

        redone = _redone(fresh)
        planted, found = Counter(faults.values()), Counter(faults[n] for n in redone if n in faults)
        for kind in site.FAULTS:
            yield f"Faults found: {kind}", f"{found[kind]} of {planted[kind]}"
        yield "Reads", f"{by_flags} of flagged outputs, and {reader.reads - by_flags} of the sample"
        yield "Orders paid again", f"{len(redone)}, of which {len(redone - faults.keys())} were good"
        yield "Faulty outputs accepted", f"{len(faults.keys() - redone)} of {OUTPUTS - len(redone):,}"
        yield "What the card said of those", statement
        waits = reader.waits
        yield "Waiting for pages", f"{sum(waits):.0f} s over {len(waits)} presses, at most {max(waits):.1f} s"
