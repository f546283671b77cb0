import json

import pytest

from coordination.actions import answers
from coordination.actions.judging import judge
from coordination.errors import BadInput, Refused
from coordination.models import Batch
from coordination.review import reviewers
from coordination.review.tallies import Tally
from coordination.rules import sampling
from tests.support.plans import step

AGENTS = {"script": {"command": "true"}, "critic": {"command": "true"}}


@pytest.fixture
def batch(line):
    line.submit([step("a", 40)], sample={"seed": "s", "min": 4})
    line.run()
    return Batch.objects.get()


def judging(defective):
    def files(order):
        if order.subject:
            verdict = "defect" if order.variables["reviewed"] in defective else "fine"
            return {reviewers.VERDICT_FILE: json.dumps({"verdict": verdict, "note": "A line is missing."})}
        return None

    return files


def test_fine_verdicts_state_the_bound_and_an_answer_to_the_first_item_still_counts(line, batch):
    item = line.item()
    for sample in batch.samples.all():
        judge(sample.attempt_id, "fine", "owner")

    assert str(Tally.of(batch)) == (
        "Of 40 outputs, a person read 4, and found no defect. "
        "That is no assurance: as many as 21 of the 40 (53%) could be bad."
    )
    assert (item.advice, line.item().advice) == ("Approves 40 outputs unread.", "Approves 40 outputs.")
    assert answers.answer(item.pk, "yes", "owner").read == 4


def test_a_yes_without_reading_is_recorded_as_such(line, batch):
    assert line.answer("accept").read == 0


def test_a_defect_redoes_its_order_and_doubles_the_sample_once_down_the_same_ranking(line, batch):
    ranked = sampling.ranking("s", [f"a/{n}" for n in range(1, 41)])
    first, second = batch.samples.all()[:2]
    judge(first.attempt_id, "defect", "owner", "The title is wrong.")

    assert [sample.key for sample in batch.samples.all()] == ranked[:8]
    assert (line.item().count, line.item().recommendation) == (39, "accept")
    assert line.claim().brief.reason == "The title is wrong."

    judge(second.attempt_id, "defect", "owner", "So is this one.")
    assert batch.samples.count() == 8
    assert (line.item().count, line.item().recommendation) == (38, "redo")
    line.answer("accept")
    assert line.approved() == []
    assert "The title is wrong." in line.order(ranked[-1]).reopened


def test_a_defect_needs_a_note_and_cannot_be_taken_back(line, batch):
    sample = batch.samples.first()
    with pytest.raises(BadInput, match="needs a note"):
        judge(sample.attempt_id, "defect", "owner", " ")

    judge(sample.attempt_id, "defect", "owner", "Wrong.")
    line.run()
    with pytest.raises(Refused, match="no longer up for approval"):
        judge(sample.attempt_id, "fine", "owner")
    assert Tally.of(batch).defects == 1


def test_the_reviewer_reads_before_the_card_is_up_and_a_clean_reading_lets_the_plan_approve(line):
    line.submit([step("a", 5, agent="script")], agents=AGENTS, sample={"reviewer": "critic"}, approve="auto")
    for _ in range(5):
        line.finish(line.claim())
    assert (line.items(), line.approved(), line.state()) == ([], [], "running")

    assert len(line.run(files=judging([]))) == 3
    assert {(s.model_verdict, s.model_reader, s.verdict) for s in Batch.objects.get().samples.all()} == {
        ("fine", "critic", "")
    }
    assert (len(line.statuses()), line.state()) == (5, "finished")


def test_a_reviewer_that_never_relents_is_left_to_a_person(line):
    line.submit([step("a", agent="script")], agents=AGENTS, sample={"reviewer": "critic"}, approve="auto")

    assert line.run(files=judging(["a"])) == ["a", "reading:a"] * 3
    assert (line.item("accept").orders, line.approved()) == (["a"], [])


def test_an_unreadable_reading_is_no_pass(line):
    line.submit([step("a", agent="script")], agents=AGENTS, sample={"reviewer": "critic"}, approve="auto")
    line.run({"reading:a"})

    assert (line.item().kind, line.approved(), Tally.of(Batch.objects.get()).read) == ("accept", [], 0)


def test_a_reviews_objection_is_the_writers_retry_reason(line):
    line.submit([step("a", agent="script", review={"agent": "critic", "ask": "Is it whole?"})], agents=AGENTS)
    line.finish(line.claim())
    review = line.claim()
    assert (line.statuses(), "Is it whole?" in review.brief.text) == ({"a": "waiting"}, True)

    line.finish(review, judging(["a"])(review.attempt.order))
    retry = line.claim()
    assert retry.brief.reason == "The reviewer critic objected: A line is missing."
    line.finish(retry)
    line.run(files=judging([]))
    assert (line.statuses(), line.order("a").used, line.item().kind) == ({"a": "done"}, 2, "accept")


def test_an_unreadable_review_puts_the_draft_to_a_person_without_rewriting_it(line):
    line.submit([step("a", agent="script", review={"agent": "critic"})], agents=AGENTS)

    assert line.run({"review:a"}) == ["a", "review:a", "review:a", "review:a"]
    assert "gave no readable verdict" in line.item("failure").title
    line.answer("failure", "waive")
    assert line.statuses() == {"a": "waived"}


def test_a_yes_never_approves_the_redo_of_what_the_reviewer_has_just_turned_down(line):
    line.submit([step("a", 40, agent="script")], agents=AGENTS, sample={"reviewer": "critic"})
    line.run(files=lambda order: judging([])(order) if order.subject_id else None)
    judge(Batch.objects.get().samples.first().attempt_id, "defect", "owner", "Wrong.")
    shown = line.item("accept")
    claims = list(iter(line.claim, None))
    reading = next(claim for claim in claims if claim.attempt.order.subject_id)
    key = reading.attempt.order.subject.order.key
    line.finish(reading, judging([key])(reading.attempt.order))
    assert line.claim().attempt.order.key == key

    with pytest.raises(answers.Outdated):
        answers.answer(shown.pk, "accept", "owner")
    assert (key in shown.orders, key in line.item("accept").orders) == (True, False)
