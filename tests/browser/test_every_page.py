import pytest
from axe_playwright_python.sync_playwright import Axe
from django.core.management import call_command
from django.test.signals import template_rendered
from playwright.sync_api import expect

from coordination.models import Item
from dashboard.pages.presenters.reading import address
from tests.browser.tours import TOURS
from tests.dashboard.pages import scenes
from tests.dashboard.pages.test_order import url_of
from tests.support.paths import ROOT
from tests.support.plans import step

AXE = """async options => {
    for (const each of document.getAnimations()) if (each instanceof CSSTransition) each.finish();
    const found = await axe.run({resultTypes: ["violations"], preload: false, ...options});
    return found.violations.filter(each => each.impact != "minor").map(each => [each.id, each.nodes[0].html]);
}"""  # preloading breaks the CSP
BY_LOOKS = ["color-contrast", "link-in-text-block", "scrollable-region-focusable", "link-name", "button-name"]
VIEWS = [("light", 1280, {}), ("dark", 390, {"runOnly": BY_LOOKS})]
ELSEWHERE = {"accounts/api_docs.html"}  # in tests/dashboard/test_in_chromium.py
SQUEEZED = """all => all
    .filter(text => text.offsetWidth < 120 && text.offsetHeight > text.offsetWidth)
    .map(text => text.innerText)"""


def faults(page):
    """What axe finds in light on a wide screen and in dark on a phone, and whatever does not fit there."""
    page.evaluate("document.querySelectorAll('.fold').forEach(section => { section.open = true })")
    page.evaluate(Axe().axe_script)
    found = []
    for scheme, width, options in VIEWS:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        found += [(page.url, scheme, *violation) for violation in page.evaluate(AXE, options)]
        if page.evaluate("document.documentElement.scrollWidth") > width:
            found.append((page.url, "scrolls sideways at", width))
    return found + [(page.url, "squeezed", text) for text in page.locator(".grow").evaluate_all(SQUEEZED)]


@pytest.fixture
def rendered():
    """The names of the templates that were rendered, and the kinds of item that they showed."""
    names = set()

    def note(template, context, **_):
        names.add(template.name)
        if template.name == "card/item.html":
            names.add(context["item"].kind)

    template_rendered.connect(note)
    yield names
    template_rendered.disconnect(note)


@pytest.mark.timeout(600)
def test_every_template_and_kind_of_item_is_accessible_and_fits(line, visit, rendered, settings, tmp_path):
    settings.WAVECARD_HOME = tmp_path
    found = []
    for tour in TOURS:
        with visit("/") as page:
            for _ in tour(line, page):
                found += faults(page)
        call_command("flush", interactive=False, reset_sequences=False)

    templates = {str(path.relative_to(ROOT / "templates")) for path in ROOT.glob("templates/**/*.html")}
    assert (found, (templates - ELSEWHERE | set(Item.Kind)) - rendered) == ([], set())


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
