import re
import time

import pytest
from playwright.sync_api import expect

from coordination.actions import steering
from coordination.models import Attempt, Decision, Sample
from coordination.rules.outcomes import Outcome
from tests.browser.conftest import PHONE
from tests.coordination.cards.test_effects import BUDGET
from tests.dashboard.pages import scenes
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

    go(page, "r")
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
    assert now[1] - now[0] == pytest.approx(places[1] - places[0], abs=0.01)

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
    expect(page.locator(".item h2")).to_have_text("7 outputs are done, with no checks set.")
    expect(page.get_by_label("Note")).to_have_value("For the next wave")
    assert decisions() == [("redo", "ada", "No title")]


def test_the_list_of_keys_opens_where_its_button_is_out_of_sight(line, visit):
    page = visit("/", viewport={"width": 500, "height": 600})
    page.keyboard.press("?")
    expect(page.locator("#keys").get_by_text("Esc")).to_be_visible()


def test_a_menu_closes_at_escape_and_at_a_click_outside_it(line, visit):
    line.submit([step("draft")])
    page = visit("/jobs/job/")
    for leave in (lambda: page.keyboard.press("Escape"), page.locator("h1").click):
        page.get_by_text("Limits", exact=True).click()
        page.get_by_label("Slots").click()
        leave()
        expect(page.get_by_label("Slots")).to_be_hidden()


@pytest.mark.skipif("config.option.firefox", reason="Playwright sends Firefox no taps")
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
    steering.steer_orders(line.job, [line.order("draft/3")], "retry", "grace")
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
    steering.steer_orders(line.job, [line.order("draft/3")], "retry", "grace")
    expect(page.locator("#item-state")).to_contain_text("This item was withdrawn")
    expect(page.get_by_label("Note")).to_be_focused()
    expect(page.get_by_role("button", name=re.compile("Yes|Later|Redo"))).to_have_count(0)
    page.get_by_role("link", name="See what is asked now").click()
    expect(page.locator(".item h2")).to_have_text("3 outputs are done, with no checks set.")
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


def test_two_presses_of_y_give_one_answer(line, visit):
    line.submit([step("draft", 4)], budget=1)
    line.run(cost=0.3)
    page = visit(CARD)
    page.clock.install()
    page.clock.pause_at(time.time() + 5)
    go(page, "y")
    for _ in range(3):
        page.clock.run_for(450)
        page.keyboard.press("y")
    expect(page.get_by_role("button", name="Yes, raise")).to_be_disabled()
    assert decisions() == [("accept", "ada", "")]

    page.clock.run_for(1000)
    go(page, "y")
    assert decisions()[1:] == [("raise", "ada", "")]


def test_a_quick_reader_loses_no_verdict(line, visit):
    scenes.settled(line)
    page = visit(CARD)
    page.clock.install()
    page.clock.pause_at(time.time() + 5)
    go(page, "r")
    for _ in range(3):
        page.clock.run_for(500)
        go(page, "f")
    expect(page.locator("#sample")).to_contain_text("3 of 3 read")


def test_the_decision_stays_in_view_while_the_sample_is_read(line, visit):
    line.submit([step("draft", 30)])
    line.run(files=lambda order: {order.writes[0]: "".join(f"{order} says {n}.\n" for n in range(100))})
    page = visit(CARD, viewport={"width": 1100, "height": 600})
    page.keyboard.press("f")  # out of sight, so it is only brought into view
    expect(page.get_by_role("button", name="Fine")).to_be_in_viewport()
    assert not Sample.objects.exclude(verdict="").exists()

    for note in ("Cut off", "Wrong language"):
        page.keyboard.press("d")
        page.keyboard.type(note)
        go(page, "Control+Enter")

    expect(page.locator(".item h2")).not_to_be_in_viewport()
    expect(page.get_by_role("button", name="Yes, redo")).to_be_in_viewport(ratio=1)
    expect(page.locator("#advice").get_by_text("Redoes 28 orders")).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("The recommendation has changed")).to_be_in_viewport()


def test_the_box_and_the_buttons_follow_the_ticks(line, visit):
    line.submit([step("draft", 7)], attempts=2)
    line.run(set(line.statuses()), cost=1)
    page = visit(CARD)
    page.keyboard.press("o")
    expect(page.get_by_role("button", name="Retry as it is")).to_be_focused()
    for key in ("draft/2", "draft/5"):
        page.get_by_label(key).check()
    expect(page.locator("#others")).to_contain_text("Skips 2 orders (draft/2, draft/5).")
    page.get_by_text("Other answers", exact=True).click()
    steering.set_limits(line.job, "grace", slots=2)
    page.wait_for_event("response", lambda response: response.status == 200)
    expect(page.locator("#advice")).to_contain_text("Retries 2 orders (draft/2, draft/5) with the reason")

    page.get_by_role("button", name="Yes, retry with a note (2 ticked)").click()
    expect(page.get_by_label("Note")).to_be_focused()
    page.keyboard.type("Write more.")
    go(page, "Control+Enter")
    expect(page.get_by_role("status")).to_contain_text("Retried 2 orders (draft/2, draft/5)")
    assert line.run() == ["draft/2", "draft/5"]


def test_the_person_sees_and_chooses_who_gets_a_note(line, visit):
    line.submit([step("draft", 9, pilot=2)])
    line.run()
    page = visit(CARD)
    page.get_by_label("Note").fill("Shorter.")
    everyone = page.get_by_role("radio", name="Also the rest of draft: 7 orders")
    expect(everyone).to_be_checked()
    page.get_by_text("Other answers", exact=True).click()
    page.locator("#ticks input").first.check()
    expect(page.get_by_role("radio", name="Only the ticked orders")).to_be_checked()
    everyone.check()
    page.get_by_role("button", name="Redo").click()

    expect(page.get_by_role("status").first).to_contain_text("Your note goes to 8 orders")


def test_stop_asks_first_with_the_present_figures(line, visit):
    line.submit([step("draft", 4), step("page", 40, needs=["draft/1"])], **BUDGET)
    line.run(cost=0.3)
    page = visit(f"{CARD}?item={line.item('budget').pk}")
    line.answer("accept")
    expect(page.locator(".item h2")).to_contain_text("41 orders cannot start")
    page.keyboard.press("o")
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("alertdialog")).to_contain_text("Cancels 41 orders")
    assert "cancelled" not in line.statuses().values()

    page.get_by_role("button", name="Cancel 41 orders").click()
    expect(page.get_by_role("status")).to_contain_text("Cancelled 41 orders")


def test_a_reply_is_taken_while_more_orders_ask_the_same(line, visit):
    line.submit([step("draft", 9)])
    line.end(line.claim(), Outcome.ASKED, "Which tone?")
    page = visit(CARD)
    page.keyboard.press("n")
    page.keyboard.type("Plain.")
    line.end(line.claim(), Outcome.ASKED, "Which tone?")
    expect(page.locator(".item h2")).to_contain_text("2 orders asked")
    line.end(line.claim(), Outcome.ASKED, "Which tone?")
    go(page, "Control+Enter")

    expect(page.get_by_role("status")).to_contain_text("Sent your note as the answer to 3 orders")


def test_no_label_is_under_12_pixels_on_a_phone(line, visit):
    scenes.settled(line)
    sizes = (
        visit(CARD, **PHONE)
        .locator(".label")
        .evaluate_all("all => all.map(e => getComputedStyle(e).fontSize)")
    )
    assert min(float(size.removesuffix("px")) for size in sizes) >= 12


def test_ticks_stay_with_their_note_through_later_and_a_withdrawal(line, visit):
    line.submit([step("draft", 4)], attempts=1)
    line.run(set(line.statuses()))
    page = visit(CARD)
    page.keyboard.press("o")
    page.get_by_label("draft/3").check()
    page.get_by_label("Note").fill("Only for the third.")
    page.get_by_role("button", name="Later").click()
    expect(page.locator("#item-state")).to_contain_text("Put off")
    steering.steer_orders(line.job, [line.order("draft/1")], "skip", "grace")
    page.get_by_role("link", name="See what is asked now").click()

    page.get_by_role("button", name="Yes, retry with a note (1 ticked)").click()

    expect(page.get_by_role("status").first).to_contain_text("Retried 1 order (draft/3)")
    assert line.claim().brief.notes == ["Only for the third."]


def test_a_retry_that_grows_behind_an_open_menu_is_shown_again(line, visit):
    line.submit([step("draft"), step("index", needs=["draft"])])
    line.run()
    page = visit(f"/jobs/job/orders/{line.order('draft').pk}/")
    page.locator("#steering").click()
    line.answer("accept")
    line.run()
    expect(page.locator("#commands")).to_contain_text("1 order of index will be redone")

    page.get_by_role("button", name="Retry it").click()

    expect(page.get_by_role("alert")).to_contain_text("does more than was shown at first")
    assert line.order("draft").round == 1
