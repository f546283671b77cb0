"""What a card says needs a look, and how a person gets through it."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

from coordination.actions import judging, steering
from coordination.models import Sample, Summary
from dashboard.pages.presenters import flags
from dashboard.pages.presenters.reading import address
from tests.dashboard.pages import scenes
from tests.dashboard.pages.conftest import hidden, words
from tests.dashboard.pages.test_card import judge
from tests.support.plans import step

CARD = "/jobs/manual/waves/1/"


def act(visitor, page, action, **fields):
    return visitor.post("/jobs/manual/outputs/", hidden(page) | {"action": action, **fields}, follow=True)


def test_the_flagged_come_first_then_the_sample_and_only_then_is_accept_advised(line, grace):
    scenes.translated(line)
    page = grace.get(CARD)
    said = words(page)
    assert said.index("1 flagged A refusal") < said.index("1 flagged Cut off") < said.index("0 of 3 read")
    assert "Look at 2 flagged outputs r Yes: Accept unread" in said

    page = act(grace, page, "redo", note="Translate it.")
    assert line.statuses()["translate/en/07.md/fr"] == "ready"
    assert page.context["evidence"].flagged.group.keys == ["translate/en/03.md/de"]

    page = act(grace, page, "fine")
    assert "Read 3 outputs r Yes: Accept unread" in words(page)
    for sample in line.item().batch.samples.all():
        page = grace.get(judge(grace, line.item(), sample, "fine").url)
    assert "That is no assurance" in words(page)
    assert "Your call: read more, or accept Approves 39 outputs. Yes, accept" in words(page)

    judging.draw_more(line.item().batch_id, 20, "grace")
    for sample in line.item().batch.samples.filter(verdict=""):
        page = grace.get(judge(grace, line.item(), sample, "fine").url)
    assert "Recommended: Accept Approves 39 outputs. Yes, accept" in words(page)


def test_under_approve_unflagged_a_fine_group_leads_to_the_next(line, grace):
    scenes.translated(line, approve="unflagged")
    page = act(grace, grace.get(CARD), "fine")
    assert line.item().orders == ["translate/en/03.md/de"]
    assert page.context["item"] == line.item()
    assert page.context["evidence"].flagged.group.keys == ["translate/en/03.md/de"]


def test_each_redo_keeps_its_own_sample_in_the_item_that_they_share(line, grace):
    line.submit([step("draft", 30)])
    line.run()
    for key in ("draft/1", "draft/2", "draft/3"):
        steering.steer_orders(line.job, [line.order(key)], "retry", "ada")
        line.run()

    def redone():
        (item,) = (item for item in line.items() if item.count != 27)
        return item

    first, second, _ = Sample.objects.filter(batch__in=redone().batch_ids)
    said = grace.read(address(redone()))
    assert "Read 3 outputs r Yes: Accept unread" in said
    assert "0 of 1 read Redo 3 of 3: The sample" in said

    said = words(grace.get(judge(grace, redone(), second, "fine").url))
    assert "Approves 3 outputs, some of them from a redo that nobody has read." in said
    assert "Read 2 more outputs" in said

    page = grace.get(judge(grace, redone(), first, "defect", "Wrong.").url)
    assert page.context["item"].orders == ["draft/2", "draft/3"]


def test_a_large_group_of_flags_is_asked_about_before_it_is_marked(line, grace, monkeypatch):
    monkeypatch.setattr(flags, "MANY", 1)
    scenes.extracted(line, [{"name": f"Firm {n}" if n > 1 else ""} for n in range(60)])
    page = grace.get("/jobs/job/waves/1/")
    assert "These 2 are fine…" in words(page)
    asked = grace.post("/jobs/job/outputs/", hidden(page) | {"action": "fine"})
    assert "Marks 2 outputs as fine" in words(asked)
    assert not line.job.decisions.exists()


def test_yes_still_says_unread_while_a_flag_is_unseen(line, grace):
    scenes.translated(line)
    for sample in line.item().batch.samples.all():
        judge(grace, line.item(), sample, "fine")
    assert "Look at 2 flagged outputs r Yes: Accept unread" in grace.read(CARD)


def test_a_card_screens_what_no_worker_has_and_an_open_one_learns_of_it(line, grace):
    scenes.translated(line)
    Summary.objects.all().delete()
    before = grace.get(address(line.item()), headers={"HX-Request": "true"})
    assert "40 outputs must still be screened" in words(before)

    assert "A refusal instead of the work" in grace.read(CARD)
    assert "A refusal instead of the work" in words(grace.poll(before))


def test_a_group_of_flags_leads_to_the_check_that_stops_it(line, grace):
    scenes.translated(line)
    onward = grace.get(f"/items/{line.item().pk}/check-for/translate/refusal/").url
    assert json.loads(parse_qs(urlsplit(onward).query)["check"][0]) == {"avoids": ["refusal"]}
    assert "39 still pass; 1 fail" in grace.read(onward)

    nowhere = grace.get(f"/items/{line.item().pk}/check-for/translate/loop/", follow=True)
    assert "No built-in check can tell these outputs from the others." in words(nowhere)


@pytest.mark.parametrize(("odd", "offered"), [(5000, True), ("5000", False)])
def test_a_check_is_offered_only_where_one_fits(line, grace, monkeypatch, odd, offered):
    def files(order):
        n = int(order.variables["n"])
        return {order.writes[0]: json.dumps({"score": odd if n == 7 else type(odd)(n % 5 + 1)})}

    line.submit([step("a", 30, writes=["{{ n }}.json"])])
    line.run(files=files)
    card = address(line.item(), flag="field-range")
    said = grace.read(card)
    assert ("A number far out of range" in said, "Make it a check" in said) == (True, offered)
    if offered:
        onward = grace.get(f"/items/{line.item().pk}/check-for/a/field-range/").url
        assert "29 still pass; 1 fail" in grace.read(onward)
    monkeypatch.setattr(flags, "LARGE", 29)
    assert "Make it a check" in grace.read(card)


def test_an_action_does_not_lead_to_an_item_that_is_withdrawn_by_then(line, grace):
    line.submit([step("a", 3)], attempts=1)
    line.run(["a/1"])
    outputs, failure = line.item("accept"), line.item("failure")
    onward = grace.post(f"/items/{outputs.pk}/answer/", {"answer": "later"}).url
    assert onward == address(failure)
    line.submit([step("a", each={"n": ["2", "3"]})], attempts=1, agreed=True)

    said = words(grace.get(onward, follow=True))
    assert ("for later" in said, "was withdrawn" in said) == (True, False)
    assert "This item was withdrawn" in grace.read(onward)


def test_a_person_who_has_read_the_sample_can_read_on_and_a_second_press_adds_nothing(line, grace):
    line.submit([step("draft", 30)])
    line.run()
    batch = line.item().batch
    for sample in batch.samples.all():
        page = grace.get(judge(grace, line.item(), sample, "fine").url)
    assert "Read 10 more" in words(page)

    for _ in range(2):
        after = grace.post(
            f"/items/{page.context['item'].pk}/draw/", hidden(page) | {"size": 13}, follow=True
        )
    assert batch.samples.count() == 13
    assert "Read 10 more outputs" in words(after)


def test_a_defect_offers_to_find_its_like(line, grace):
    line.submit([step("draft", 30)])
    line.run()
    sample = line.item().batch.samples.first()
    page = grace.get(judge(grace, line.item(), sample, "defect", "Too formal.").url)
    assert f"Defect {sample.key}: Too formal. Find others like this" in words(page)
    assert f"?like={sample.attempt_id}" in page.text


def test_a_defect_in_any_output_of_a_pilot_turns_the_advice(line, grace):
    line.submit([step("draft", 20, pilot=6)])
    line.run()
    undrawn = line.item().batch.attempts.filter(sample=None).first()
    url = f"/outputs/{undrawn.pk}/verdict/"
    assert url in grace.get(address(line.item())).text

    page = grace.post(url, {"item": line.item().pk, "verdict": "defect", "note": "Wrong."}, follow=True)

    assert "Recommended: Redo" in words(page)
    assert line.statuses()[undrawn.order.key] == "ready"


def test_a_redone_output_of_a_pilot_is_read_before_the_whole_pilot_is_redone(line, grace):
    line.submit([step("draft", 20, pilot=4)])
    line.run()
    judge(grace, line.item(), line.item().batch.samples.first(), "defect", "Wrong.")
    line.run()

    said = grace.read(address(line.item()))
    assert "After the redo: The sample" in said
    assert "If you redo now: Redoes 4 orders" in said
    assert "Read 1 redone output" in said

    said = words(grace.get(judge(grace, line.item(), line.item().batch.samples.get(), "fine").url))
    assert "The recommendation has changed, to read first." in said
    assert "Before the redo: Of 4 outputs" in said


def test_a_pilot_that_was_replaced_unread_leaves_no_sample_on_the_card(line, grace):
    line.submit([step("draft", 20, pilot=4)])
    line.run()
    line.answer("pilot", "redo", "Shorter.")
    line.run()

    said = grace.read(address(line.item()))
    assert ("0 of 3 read The sample" in said, "Nobody has read any of these" in said) == (True, False)


def test_the_inbox_and_the_advice_count_the_flagged_outputs(line, grace):
    scenes.translated(line)
    assert "2 flagged Yes: Approves 40 outputs unread." in grace.read("/")
    assert "If you accept now: Approves 40 outputs unread. Look at 2 flagged outputs" in grace.read(CARD)


def test_a_kept_check_is_reported_as_done_and_named_on_the_card(line, grace):
    scenes.translated(line)
    url = grace.get(f"/items/{line.item().pk}/check-for/translate/refusal/").url
    said = words(grace.post(url, hidden(grace.get(url)) | {"press": "keep"}, follow=True))
    assert "39 still pass; 1 failed, and will be redone." in said
    assert "39 outputs passed their checks (no refusal)." in said
    assert "39 outputs passed their checks. Recommended:" in said
