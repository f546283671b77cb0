import pytest

from coordination.actions import hand_in, steering
from coordination.models import Decision
from coordination.rules.outcomes import Outcome
from dashboard.pages.presenters.reading import address
from tests.dashboard.pages import scenes
from tests.dashboard.pages.conftest import hidden, words
from tests.support.plans import step

CARD = "/jobs/job/waves/1/"


def answer(visitor, item, /, choice="yes", **fields):
    return visitor.post(f"/items/{item.pk}/answer/", {"answer": choice, **fields})


def judge(visitor, item, sample, verdict, note=""):
    return visitor.post(f"/samples/{sample.pk}/verdict/", {"item": item.pk, "verdict": verdict, "note": note})


def test_a_card_says_what_the_wave_did_and_what_is_recommended(line, grace):
    scenes.settled(line)
    page = grace.read(CARD)
    assert "Ran 6 orders of “draft” in 8 attempts, for $2.00: 4 done, 2 stuck." in page
    assert "Recommended: read first" in page
    assert "Recommended: retry" in page
    assert f"If you accept now: {line.item('accept').advice}" in page
    assert f"with the seed {line.job.seed}" in page

    line.answer("failure", "skip")
    assert "4 done, 2 skipped." in grace.read(CARD)


def test_a_card_counts_only_the_attempts_of_its_own_wave_that_have_ended(line, grace):
    line.submit([step("draft"), step("polish", 2, needs=["draft"])])
    line.run(cost=1)
    line.answer("accept")
    first, _ = line.claim(), line.claim()
    assert "Ran 0 orders of “polish” in 0 attempts: 0 done" in grace.read("/jobs/job/waves/2/")
    hand_in.hand_in(first.attempt.pk, line.work_of(first, cost=0.25))
    assert "Ran 1 order of “polish” in 1 attempt, for $0.25" in grace.read("/jobs/job/waves/2/")


def test_a_card_does_not_count_an_attempt_that_could_not_start(line, grace):
    line.submit([step("draft", 2)])
    line.end(line.claim(), Outcome.BROKEN, "The set-up failed.")
    said = grace.read(CARD)
    assert "Ran 0 orders of “draft” in 0 attempts" in said
    assert "No attempt was used." in said


def test_a_card_counts_the_replaced_attempts_that_its_cost_includes(line, grace):
    for task in ("Write.", "Write briefly."):
        line.submit([step("draft", 2, task=task)], agreed=True)
        line.run(cost=1)
    assert "in 2 attempts (and 2 for orders since replaced), for $4.00: 2 done." in grace.read(CARD)


def test_a_card_names_the_repair_that_it_counts(line, grace):
    line.submit([step("draft", 2)], wave_checks=[{"run": "false"}])
    line.run(failing=["wave-check:1"])
    line.answer("wave-check")
    line.run()
    assert "Ran 3 orders of “draft, repair:1” in 3 attempts" in grace.read(CARD)


def test_an_unknown_cost_is_not_shown_as_zero(line, grace):
    line.submit([step("draft")])
    line.run(cost=None)
    assert "in 1 attempt, at an unknown cost" in grace.read(CARD)
    assert "Spent Unknown 1 attempt of unknown cost" in grace.read("/jobs/job/")


def test_yes_is_recorded_under_the_persons_name_and_moves_to_the_next_item(line, grace):
    accept, failure = scenes.settled(line)
    assert answer(grace, accept).url == address(failure)
    assert list(Decision.objects.values_list("answer", "actor", "read")) == [("accept", "grace", 0)]
    page = grace.read(address(failure))
    assert "1 of 2 answered" in page
    assert "For example, draft/1: Too short in draft/1" in page


def test_later_holds_the_next_wave_and_can_still_be_answered(line, grace):
    accept, failure = scenes.settled(line)
    answer(grace, failure, "skip")
    assert answer(grace, accept, "later", orders=[0]).url == address(accept)
    assert line.statuses()["index"] == "waiting"
    assert "Put off by grace" in grace.read(CARD)
    answer(grace, accept)
    assert line.statuses()["index"] == "ready"
    assert "This card is answered." in grace.read(CARD)


def test_a_note_is_in_the_next_brief(line, grace):
    _, failure = scenes.settled(line)
    answer(grace, failure, note="Write two lines.\r\nIn Norwegian: blåbær.")
    assert "Write two lines.\nIn Norwegian: blåbær." in line.claim().brief.text


def test_ticked_orders_are_answered_alone_and_the_rest_asked_again(line, grace):
    _, failure = scenes.settled(line)
    answer(grace, failure, "skip", orders=[1])
    assert (line.statuses()["draft/2"], line.item("failure").orders) == ("skipped", ["draft/1"])


@pytest.mark.parametrize("place", ["2", "-1", "x"])
def test_a_tick_that_names_no_order_does_not_become_all_of_them(line, grace, place):
    _, failure = scenes.settled(line)
    assert "not part of this item" in words(answer(grace, failure, "skip", orders=[place]))
    assert not Decision.objects.exists()


def test_the_second_of_two_answers_is_told_who_won_and_keeps_its_note(line, ada, grace):
    accept, _ = scenes.settled(line)
    answer(ada, accept)
    late = answer(grace, accept, "redo", note="Too formal.")
    assert late.status_code == 409
    assert "Your answer was not taken. ada has already answered: accepted." in words(late)
    assert "Your note, which was not sent Too formal." in words(late)
    assert Decision.objects.count() == 1


def test_a_yes_to_a_withdrawn_item_shows_its_successor_with_the_note(line, grace):
    accept, _ = scenes.settled(line)
    steering.steer_orders(line.job, [line.order("draft/3")], "retry", "ada")
    late = answer(grace, accept, note="Well done.")
    assert (late.status_code, late.context["item"]) == (409, line.item("accept"))
    assert "what it showed has changed. This is what is asked now. 3 outputs are done" in words(late)
    assert "Well done.</textarea>" in late.text
    assert line.approved() == []


def test_a_successor_keeps_the_place_of_its_forerunner(line, grace):
    scenes.settled(line)
    steering.steer_orders(line.job, [line.order("draft/3")], "retry", "ada")
    assert [item.kind for item in grace.get(CARD).context["card"].items] == ["accept", "failure"]


def test_a_question_needs_its_answer(line, grace):
    line.submit([step("draft")])
    line.end(line.claim(), Outcome.ASKED, "Formal or informal?")
    assert "Formal or informal?" in grace.read(CARD)
    assert "A question needs a note" in words(answer(grace, line.item()))
    answer(grace, line.item(), note="Informal.")
    assert "The answer: Informal." in line.claim().brief.text


def test_budget_outage_and_confirm_items_are_answered_like_any_other(line, grace):
    line.submit([step("paid", 3)], name="budget", budget=1)
    line.run(cost=0.6)
    line.submit([step("send", confirm=True)], name="confirm")
    line.submit([step("draft")], name="outage")
    line.end(line.claim(), Outcome.BROKEN, "The program is missing.")
    for name, button in {"budget": "raise the budget", "confirm": "run once", "outage": "retry"}.items():
        line.name = name
        item = line.item(name)
        assert f"Yes, {button}" in grace.read(address(item))
        answer(grace, item)
        assert item.decisions.get().answer == item.recommendation


def test_verdicts_move_through_the_sample_and_the_card_says_what_they_show(line, grace):
    accept, _ = scenes.settled(line, 22)
    first, second, third = accept.batch.samples.all()
    onward = judge(grace, accept, first, "fine").url
    accept = line.item("accept")  # its advice has lost the word "unread"
    assert onward == f"{address(accept)}&sample={second.pk}#sample"
    judge(grace, accept, second, "fine")
    assert judge(grace, accept, third, "fine").url == address(accept)
    shown = "found no defect. That is no assurance: as many as 12 of the 20 (60%) could be bad."
    assert shown in grace.read(CARD)


def test_a_defect_needs_a_note_then_sends_its_order_back_and_widens_the_sample(line, grace):
    accept, _ = scenes.settled(line, 22)
    sample = accept.batch.samples.first()
    assert "A defect needs a note" in words(judge(grace, accept, sample, "defect"))
    onward = judge(grace, accept, sample, "defect", "The title is missing.").url
    assert onward.startswith(address(line.item("accept")))
    page = grace.read(CARD, sample=sample.pk)
    assert "1 of 6 read, by grace" in page
    assert f"{sample.key} sent back defect Read by grace: The title is missing." in page


def test_a_pilot_shows_every_result_with_the_old_beside_the_new(line, grace):
    results = grace.read(address(scenes.piloted(line))).partition("Every output of the pilot")[2]
    assert results.count("Before the redo") == 2
    assert results.count("The first wording. Now") == results.count("The second wording.") == 2


def test_a_conflict_shows_both_sides(line, grace):
    page = grace.read(address(scenes.conflicted(line)))
    earlier, later = page.partition("what the job has now")[2].split("what this order handed in")
    assert ("+ by hand" in earlier, "by the agent" in earlier) == (True, False)
    assert ("+ by the agent" in later, "by hand" in later) == (True, False)


def test_a_viewer_reads_the_card_and_is_offered_no_answer(line, viewer):
    scenes.settled(line)
    page = viewer.get(CARD).text
    assert "4 outputs are done, with no checks set." in page
    assert "/answer/" not in page
    assert "/verdict/" not in page


def test_a_wave_that_has_not_settled_says_so(line, grace):
    line.submit([step("draft")])
    assert "Nothing to decide yet." in grace.read(CARD, item="²", sample="9" * 5000, page="x")


def test_after_a_defect_in_a_pilot_the_note_and_the_first_sample_stay_in_sight(line, grace):
    line.submit([step("draft", 9, pilot=3)])
    line.run()
    first = line.item("pilot")
    faulty, second, third = first.batch.samples.all()
    judge(grace, first, faulty, "defect", "Wrong tone")
    line.run()

    page = grace.read(address(line.item("pilot")))
    assert "grace had sent it back: Wrong tone" in page
    assert "Of 3 outputs, a person read 1, and found 1 defect." in page
    following = grace.get(judge(grace, first, second, "fine").url)
    assert following.context["evidence"].reading.reader.sample == third


def test_opening_the_address_that_a_refusal_was_shown_at_leads_to_the_card(line, grace):
    accept, _ = scenes.settled(line)

    assert grace.get(f"/items/{accept.pk}/answer/", {"answer": "yes"}).url == address(accept)
    assert grace.get(f"/samples/{accept.batch.samples.first().pk}/verdict/").url == CARD
    assert not Decision.objects.exists()


def test_the_confirmation_reports_what_the_ticks_did(line, grace):
    line.submit([step("draft", 7)], attempts=1)
    line.run(set(line.statuses()))

    onward = answer(grace, line.item(), "skip", orders=[1, 4]).url

    assert "Skipped 2 orders (draft/2, draft/5)." in grace.read(onward)
    assert "Too short. Skipped 2 orders (draft/2, draft/5)." in grace.read(CARD)


def test_a_refusal_keeps_the_ticks_on_their_orders(line, grace):
    line.submit([step("draft", 4)], attempts=1)
    line.run(set(line.statuses()))
    read = line.item()
    steering.steer_orders(line.job, [line.order("draft/1")], "skip", "ada")

    refused = answer(grace, read, "skip", orders=[2])

    assert 'data-order="draft/3" value="1" checked>' in refused.text
    assert "Retries 1 order (draft/3)" in words(refused)


def test_an_answer_that_has_grown_behind_the_page_is_refused_and_shown_again(line, grace):
    line.submit([step("draft"), step("index", 2, needs=["draft"])])
    line.run()
    read, page = line.item(), grace.get(CARD)
    line.submit([step("draft"), step("index", 9, needs=["draft"])])
    assert "Lets 9 orders of index start" in words(grace.poll(page))

    refused = answer(grace, read, **hidden(page))

    assert (refused.status_code, line.approved()) == (409, [])
    assert "does more than was shown at first. Approves 1 output unread. Lets 9 orders" in words(refused)
    assert answer(grace, line.item(), **hidden(refused)).status_code == 302


def test_a_second_press_by_the_same_person_is_no_failure(line, grace):
    accept, failure = scenes.settled(line)

    assert [answer(grace, accept).url for _ in range(2)] == [address(failure)] * 2
    assert Decision.objects.count() == 1


def test_an_item_that_was_put_off_is_not_answered_and_its_note_is_not_sent(line, grace):
    accept, _ = scenes.settled(line)
    answer(grace, accept, "later", note="Ask legal.")

    page = grace.get(address(accept))

    assert "0 of 2 answered, 1 put off" in words(page)
    assert "“Ask legal.” No agent got this note." in words(page)


def test_a_confirm_item_shows_every_task_with_the_approved_files(line, grace):
    mail = step("mail", 3, needs=["draft/{{ n }}"], confirm=True, task="Send mail {{ n }}.")
    line.submit([step("draft", 3), mail])
    line.run(files=lambda order: {order.writes[0]: f"Dear {order.key}"})
    line.answer("accept")

    top, _, below = grace.read(address(line.item())).partition("What will run")

    assert all(f"mail/{n}: Send mail {n}." in top and f"Dear draft/{n}" in below for n in (1, 2, 3))


def test_a_wave_check_shows_the_diffs_and_first_those_that_it_names(line, grace):
    line.submit([step("draft", 2)], {"draft/2.txt": "old\n"}, wave_checks=[{"run": "false"}])
    line.run({"wave-check:1": "draft/2.txt has a dead link"})

    page = grace.read(CARD).partition("What each order changed")[2]

    assert page.index("+ draft/2") < page.index("draft/1.txt")


def test_a_cancelled_job_does_not_read_as_complete(line, grace):
    line.submit([step("draft", 5)])
    line.run({"draft/3", "draft/4", "draft/5"})
    line.answer("accept", orders=["draft/1"])
    steering.steer_job(line.job, "cancel", "ada")

    assert "2 of 5 done; 3 cancelled" in grace.read("/jobs/job/")
    assert all("2 of 5 orders done; 3 cancelled" in grace.read(url) for url in ("/jobs/job/", "/jobs/"))


def test_ticks_on_a_stopped_step_leave_out_stop_and_keep_the_chosen_audience(line, grace):
    line.submit([step("draft", 12)], attempts=1)
    line.run(set(line.statuses()))

    page = grace.read(address(line.item()) + "&orders=0")
    answer(grace, line.item(), "skip", orders=[0], note="Longer.", note_for="step", usual="step")

    assert "Stop This answer is for the whole item" in page
    assert line.claim().brief.notes == ["Longer."]


def test_a_waive_that_would_be_refused_says_so_beforehand(line, grace):
    line.submit([step("draft", 2, writes=["log.txt"])], attempts=1)
    line.run({"draft/1"})

    page = grace.get(address(line.item("failure")))

    assert 'value="waive" formnovalidate disabled>' in page.text
    assert "Waive The files under the draft of draft/1 have changed since." in words(page)


def test_a_question_on_an_earlier_card_is_found_from_every_order_that_asks_it(line, grace):
    line.submit([step("a"), step("q"), step("later", needs=["a"])])
    line.finish(line.claim())
    line.end(line.claim(), Outcome.ASKED, "Which?")
    line.answer("accept")
    line.end(line.claim(), Outcome.ASKED, "Which?")

    for url in ("/jobs/job/waves/2/", f"/jobs/job/orders/{line.order('later').pk}/"):
        assert f'href="{address(line.item())}"' in grace.get(url).text
