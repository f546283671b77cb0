import re

from playwright.sync_api import expect

from coordination.jobs import steering
from coordination.models import Attempt, Decision
from tests.browser.conftest import PHONE
from tests.pages import scenes
from tests.support.plans import step

CARD = "/jobs/job/waves/1/"


def go(page, key):
    """Presses a key that loads another page."""
    with page.expect_navigation():
        page.keyboard.press(key)


def decisions():
    return list(Decision.objects.values_list("answer", "actor", "note"))


def test_a_card_is_decided_with_the_keyboard_alone(line, visit):
    scenes.settled(line)
    page = visit("/")
    expect(page).to_have_title("(2) Inbox · Wavecard")
    page.keyboard.press("?")
    expect(page.get_by_role("heading", name="Keys")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.press("j")
    go(page, "Enter")
    go(page, "j")
    expect(page.locator(".item h2")).to_contain_text("could not be finished")
    go(page, "k")

    go(page, "f")
    expect(page.locator("#sample")).to_contain_text("1 of 3 read, by ada")
    places = [entry.bounding_box()["y"] for entry in page.locator(".rail .entry").all()]
    page.keyboard.press("n")
    page.keyboard.type("yes, lovely")  # its letters are keys too
    page.keyboard.press("Escape")
    go(page, "y")
    expect(page.locator(".rail")).to_contain_text("1 of 2 answered")
    expect(page.get_by_label("Note")).to_have_value("")
    now = [entry.bounding_box()["y"] for entry in page.locator(".rail .entry").all()]
    assert now[1] - now[0] == places[1] - places[0]

    page.evaluate(
        "document.body.dispatchEvent(new KeyboardEvent('keydown', {key: 'y', repeat: true, bubbles: true}))"
    )
    page.keyboard.press("Control+y")
    go(page, "l")
    expect(page).to_have_title("job, wave 1 · Wavecard")
    assert decisions() == [("accept", "ada", "yes, lovely"), ("later", "ada", "")]


def test_a_defect_is_reported_with_the_keyboard_and_the_items_note_survives(line, visit):
    scenes.settled(line, 10)
    page = visit(CARD)
    page.get_by_label("Note").fill("For the next wave")
    page.keyboard.press("Escape")
    go(page, "]")
    page.keyboard.press("d")
    page.keyboard.type("No title")
    go(page, "Control+Enter")
    expect(page.locator(".item h2")).to_have_text("7 outputs passed both checks.")
    expect(page.get_by_label("Note")).to_have_value("For the next wave")
    assert decisions() == [("redo", "ada", "No title")]


def test_on_a_phone_yes_is_one_tap_on_the_first_screen(line, visit):
    scenes.settled(line)
    page = visit(CARD, **PHONE)
    yes = page.get_by_role("button", name="Yes")
    expect(yes).to_be_in_viewport(ratio=1)
    assert yes.bounding_box()["height"] >= 44
    yes.tap()
    expect(page.locator(".item h2")).to_contain_text("could not be finished")
    assert decisions() == [("accept", "ada", "")]


def test_everything_on_a_card_works_without_javascript(line, visit):
    scenes.settled(line)
    page = visit("/", java_script_enabled=False)
    page.get_by_role("link", name="Review").click()
    page.get_by_role("button", name="Fine").click()
    page.get_by_role("button", name="Yes").click()
    page.get_by_text("Other answers", exact=True).click()
    page.get_by_label("draft/2").check()
    page.get_by_label("Note").fill("Not needed")
    page.get_by_role("button", name="Skip").click()
    expect(page.locator(".item h2")).to_contain_text("1 order could not be finished")
    assert decisions() == [("accept", "ada", ""), ("skip", "ada", "Not needed")]
    assert line.statuses()["draft/2"] == "skipped"


def test_of_two_people_who_answer_at_once_one_wins_and_the_other_is_told(line, visit):
    scenes.settled(line)
    pages = {name: visit(CARD, name) for name in ("ada", "grace")}
    for name, page in pages.items():
        page.get_by_label("Note").fill(f"From {name}")
    moment = pages["ada"].evaluate("Date.now() + 500")
    for page in pages.values():
        page.evaluate(
            "at => { setTimeout(() => document.getElementById('yes').click(), at - Date.now()) }", moment
        )
    for page in pages.values():
        page.wait_for_url(lambda url: not url.endswith(CARD))
    ((_, winner, _),) = decisions()
    (loser,) = set(pages) - {winner}
    expect(pages[loser].get_by_role("alert")).to_contain_text(f"{winner} has already answered")
    expect(pages[loser].get_by_label("Your note")).to_have_value(f"From {loser}")


def test_someone_who_is_reading_the_sample_sees_that_its_item_was_withdrawn(line, visit):
    scenes.settled(line)
    page = visit(CARD)
    page.set_viewport_size({"width": 390, "height": 400})
    page.get_by_text("The sample is the top of a ranking").scroll_into_view_if_needed()
    expect(page.locator(".item h2")).not_to_be_in_viewport()
    steering.retry(line.job, [line.order("draft/3")], "grace")
    expect(page.get_by_role("link", name="See what is asked now")).to_be_in_viewport()


def test_a_half_typed_note_survives_live_updates_and_its_items_withdrawal(line, visit):
    scenes.settled(line)
    page = visit(CARD)
    page.get_by_text("Other answers", exact=True).click()
    page.keyboard.press("n")
    page.keyboard.type("Half a")
    line.answer("failure", "skip")
    expect(page.locator(".rail")).to_contain_text("1 of 2 answered")
    expect(page).to_have_title(re.compile(r"^\(1\)"))
    page.keyboard.type(" thought")
    steering.retry(line.job, [line.order("draft/3")], "grace")
    expect(page.locator("#standing")).to_contain_text("This item was withdrawn")
    expect(page.get_by_label("Note")).to_be_focused()
    expect(page.get_by_role("button", name="Redo")).to_be_visible()
    page.get_by_role("link", name="See what is asked now").click()
    expect(page.locator(".item h2")).to_have_text("3 outputs passed both checks.")
    expect(page.get_by_label("Note")).to_have_value("Half a thought")


def test_the_grid_and_a_log_are_live_and_leave_open_sections_alone(line, visit):
    line.submit([step("draft", 2)])
    claim = line.claim()
    page = visit("/jobs/job/")
    page.get_by_text("The orders as a list").click()
    page.get_by_label("Search orders").fill("dra")
    line.finish(claim)
    line.claim()
    expect(page.locator(".squares .done")).to_have_count(1)
    expect(page.get_by_label("Search orders")).to_have_value("dra")
    page.locator("#list").get_by_role("link", name="draft/2 running").click()
    page.get_by_text("The brief", exact=True).click()
    Attempt.objects.live().update(tail="Reading page 4")
    expect(page.locator(".tail")).to_have_text("Reading page 4")
    expect(page.get_by_text("# Order draft/2")).to_be_visible()


def test_banners_tell_of_a_lost_connection_and_of_a_lost_sign_in(line, visit):
    page = visit("/")
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("The connection is lost")
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_have_count(0)
    page.context.clear_cookies()
    expect(page.get_by_role("alert")).to_contain_text("You are signed out")
