import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from dashboard.pages.presenters.reading import address
from tests.dashboard.pages import scenes
from tests.dashboard.pages.test_new_job import PLAN
from tests.dashboard.pages.test_order import url_of
from tests.support.plans import step

SERIOUS = {"resultTypes": ["violations"]}
CODE = '@cache\ndef add(a, b=2):  # sums\n    """Twice."""\n    return a + b\n'


def faults(page):
    """What axe finds in light on a wide screen and in dark on a phone, and whatever is wider than that."""
    page.evaluate("document.querySelectorAll('.fold').forEach(section => { section.open = true })")
    found = []
    for scheme, width in (("light", 1280), ("dark", 390)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        found += [
            (page.url, scheme, violation["id"], violation["nodes"][0]["html"])
            for violation in Axe().run(page, options=SERIOUS).response["violations"]
            if violation["impact"] in ("serious", "critical")
        ]
        if page.evaluate("document.documentElement.scrollWidth") > width:
            found.append((page.url, "scrolls sideways at", width))
    return found


@pytest.mark.timeout(400)
def test_no_page_has_a_serious_violation_or_scrolls_sideways(line, visit):
    urls = [address(scenes.piloted(line)), address(scenes.conflicted(line))]
    urls.append(f"{url_of(line.order('second'))}fix/")
    line.submit([step("code", writes=["a.json", "b.png", "c.py"])], name="kinds")
    line.finish(line.claim(), {"a.json": '{"a": [1, {"b": "c"}]}', "b.png": scenes.PNG, "c.py": CODE})
    urls += [address(line.item()), f"{url_of(line.order('code'))}attempts/1/"]
    _, failure = scenes.settled(line, budget=20)
    line.answer("accept")
    line.answer("failure", "later", "Ask first.")
    urls += [address(failure), url_of(line.order("draft/1")), "/jobs/job/", "/jobs/job/history/"]

    page, found = visit("/"), []
    for url in [*urls, "/", "/jobs/", "/nowhere/", "/new/", "/new/?plan"]:
        page.goto(url)
        found += faults(page)
    for plan in (PLAN, PLAN.replace('{files: "**/*.md"}', "[a, b]")):
        page.get_by_role("textbox", name="Plan").fill(plan)
        with page.expect_navigation():
            page.get_by_role("button", name="Check the plan").click()
        found += faults(page)
    assert found == []
    page.get_by_role("button", name="Start the job").click()
    expect(page.locator(".squares a")).to_have_count(3)


def test_markup_in_outputs_logs_names_rows_and_notes_shows_as_text(line, visit):
    accept, failure = scenes.hostile(line)
    page = visit("/")
    for url in (
        "/",
        "/jobs/hostile/",
        address(accept),
        address(failure),
        *map(url_of, line.job.orders.all()),
    ):
        page.goto(url)
        expect(page.locator("main")).to_contain_text(scenes.TRAP)
        assert page.locator("main :is(script, img, b, i, [onload], [onclick], [onerror])").count() == 0

    page.goto(address(accept))
    output = page.locator(".file", has_text="<b onclick=alert(5)>.md")
    expect(output.get_by_role("heading", name="Title")).to_be_visible()
    output.get_by_label("Source").check()
    expect(output.get_by_text("# Title")).to_be_visible()
    with page.expect_download() as download:
        page.locator(".file", has_text="b.html").get_by_role("link", name="Download").click()
    assert download.value.path().read_text() == scenes.TRAP


def test_an_image_in_an_output_is_displayed(line, visit):
    line.submit([step("draw", writes=["dot.png"])])
    line.finish(line.claim(), {"dot.png": scenes.PNG})
    expect(visit(address(line.item())).get_by_alt_text("dot.png")).to_have_js_property("naturalWidth", 1)
