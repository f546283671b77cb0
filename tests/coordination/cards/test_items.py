import hashlib
from dataclasses import replace

import pytest

from coordination.actions import answers, judging, steering
from coordination.actions.build_brief import briefs_for
from coordination.actions.hand_in import Work, hand_in
from coordination.db import store
from coordination.errors import BadInput, Refused
from coordination.results import reports
from coordination.results.outputs import final_changes
from coordination.rules.outcomes import Ending, Outcome
from tests.support.plans import step

PAIRS = [step("a", 3), step("b", 3, needs=["a/{{ n }}"])]


def test_a_wave_has_one_card_that_groups_failures_by_cause(line):
    line.submit([step("a", 6)], sample={"seed": "s"})
    line.run({"a/2": "Too short", "a/3": "Wrong tone", "a/5": "Too short"})

    (card,) = reports.cards(line.job)["cards"]
    ranked = sorted(["a/1", "a/4", "a/6"], key=lambda key: hashlib.sha256(f"s:{key}".encode()).hexdigest())
    assert (card["wave"], card["samples"]) == (1, [{"seed": "s", "orders": ranked, "of": 3}])
    assert [(item["kind"], item["orders"], item["recommendation"]) for item in card["items"]] == [
        ("accept", ["a/1", "a/4", "a/6"], "accept"),
        ("failure", ["a/2", "a/5"], "retry"),
        ("failure", ["a/3"], "retry"),
    ]
    assert "say in a note what to do differently" in card["items"][1]["advice"]


def test_a_card_stays_short_however_many_causes_there_are(line):
    line.submit([step("a", 30)], attempts=1)
    line.run({f"a/{n}": f"Cause {n}" for n in range(1, 31)})

    assert [item.count for item in line.items()] == [1, 1, 1, 1, 26]


def test_the_items_of_a_card_can_be_answered_one_after_another(line):
    line.submit([step("a", 4), step("b", needs=["a"])], attempts=1)
    line.run({"a/1": "Too short", "a/2": "Wrong tone"})

    for item in reversed(line.items()):
        answers.answer(item.pk, "yes", "owner")

    assert line.run() == ["a/1", "a/2"]
    assert line.item().orders == ["a/1", "a/2"]
    assert line.job.waves.get(number=1).batches.count() == 2


def test_later_holds_only_what_depends_on_it_and_never_becomes_yes(line):
    line.submit(PAIRS, approve="auto")
    line.run({"a/2"})
    line.answer("failure", "later")

    assert line.run() == []
    assert line.approved() == ["a/1", "a/3", "b/1", "b/3"]
    assert (line.statuses()["b/2"], line.state(), line.item().state) == ("waiting", "waiting", "later")
    line.answer("failure")
    assert line.run() == ["a/2", "b/2"]
    assert line.state() == "finished"
    assert set(line.job.decisions.filter(answer="accept").values_list("actor", flat=True)) == {"plan"}


def test_a_note_reaches_the_orders_that_its_answer_releases_or_reruns(line):
    line.submit(PAIRS)
    line.run({"a/2"})
    line.answer("accept", note="Keep it formal.")
    line.answer("failure", note="Use the glossary.")

    briefs = {claim.attempt.order.key: claim.brief for claim in iter(line.claim, None)}
    assert {key: brief.notes for key, brief in briefs.items()} == {
        "a/2": ["Use the glossary."],
        "b/1": ["Keep it formal."],
        "b/3": ["Keep it formal."],
    }
    assert briefs["a/2"].reason == "Too short in a/2\n\nUse the glossary."
    assert (line.order("a/2").used, briefs["a/2"].draft != "") == (0, True)


def test_skipping_skips_what_needs_the_order_and_tells_what_needs_its_step(line):
    line.submit([*PAIRS, step("index", needs=["a"])])
    line.run({"a/2"})
    line.answer("accept")
    assert line.statuses()["index"] == "waiting"
    line.answer("failure", "skip")

    assert line.statuses()["b/2"] == "skipped"
    index = next(claim for claim in iter(line.claim, None) if claim.attempt.order.key == "index")
    assert "These orders were skipped, so their files are missing: a/2." in index.brief.text


def test_what_needs_a_step_that_ended_with_nothing_is_skipped_until_that_is_retried(line):
    line.submit([step("a"), step("b", needs=["a"]), step("c", needs=["b"])])
    line.run({"a"})
    line.answer("failure", "skip")
    assert (set(line.statuses().values()), line.state()) == ({"skipped"}, "finished")

    with pytest.raises(Refused, match="Retry that first"):
        steering.steer_orders(line.job, [line.order("b")], "retry", "owner")
    steering.steer_orders(line.job, [line.order("a")], "retry", "owner")
    assert (line.statuses(), line.state()) == ({"a": "ready", "b": "waiting", "c": "waiting"}, "running")


def test_a_waived_draft_is_approved_but_never_done(line):
    line.submit([step("a"), step("b", needs=["a"])])
    line.run({"a"})
    line.answer("failure", "waive")

    assert (line.statuses(), line.approved()) == ({"a": "waived", "b": "ready"}, ["a"])
    assert list(final_changes(line.job)) == ["a.txt"]


def test_an_order_without_a_draft_cannot_be_waived_and_its_item_stays(line):
    line.submit([step("a")])
    line.run({"a"}, files=lambda order: {})

    with pytest.raises(Refused, match="a left no draft"):
        line.answer("failure", "waive")
    assert line.item().state == "open"


def test_a_refusal_names_the_item_that_was_answered_and_not_its_renewal(line):
    line.submit([step("a", 3)])
    line.run()
    old = line.item()
    judging.judge(line.order("a/1").latest_id, "fine", "ana")
    assert line.item().pk != old.pk
    line.answer("accept")

    with pytest.raises(answers.Outdated, match=f"Item {old.pk} was already answered"):
        answers.answer(old.pk, "yes", "owner")


def test_a_yes_on_a_withdrawn_item_is_refused_and_shows_the_new_one(line):
    line.submit([step("a", 3)])
    line.run()
    old = line.item()
    steering.steer_orders(line.job, [line.order("a/2")], "retry", "owner")

    with pytest.raises(answers.Outdated, match=f"Item {line.item().pk} stands in its place") as refusal:
        answers.answer(old.pk, "yes", "owner")
    assert (refusal.value.successor.orders, line.approved()) == (["a/1", "a/3"], [])


def test_cancelling_withdraws_the_items_and_keeps_what_is_done(line):
    line.submit([step("a", 2), step("b", needs=["a"])])
    line.run({"a/2"})
    item = line.item("accept")
    steering.steer_job(line.job, "cancel", "owner")

    assert (line.items(), line.state()) == ([], "cancelled")
    assert line.statuses() == {"a/1": "done", "a/2": "cancelled", "b": "cancelled"}
    with pytest.raises(Refused, match="its job was cancelled"):
        answers.answer(item.pk, "yes", "owner")


@pytest.mark.parametrize(
    ("choice", "orders", "error"),
    [("waive", [], "Its answers are: yes, later, accept, redo"), ("redo", ["a/9"], "is not about a/9")],
)
def test_a_wrong_answer_says_what_would_be_right(line, choice, orders, error):
    line.submit([step("a", 2)])
    line.run()

    with pytest.raises(BadInput, match=error):
        line.answer("accept", choice, orders=orders)


def test_ten_orders_stuck_in_a_row_stop_their_step_with_one_item(line):
    line.submit([step("a", 40)], attempts=1)

    assert len(line.run({f"a/{n}" for n in range(1, 41)})) == 10
    assert (line.state(), line.item().count) == ("waiting", 10)
    assert "which stopped a" in line.item().title
    line.answer("failure")
    assert len(line.run()) == 40


def test_answering_one_failure_does_not_regroup_the_others(line):
    line.submit([step("a", 8)], attempts=1)
    line.run({f"a/{n}": f"Cause {n}" for n in range(1, 9)})

    for item in line.items():
        answers.answer(item.pk, "skip", "owner")

    assert (set(line.statuses().values()), line.job.items.count()) == ({"skipped"}, 5)


def test_the_longest_note_reaches_the_brief_whole(line):
    note = " ".join(map(str, range(5000)))[: answers.LONGEST_NOTE]
    line.submit([step("a")])
    line.end(line.claim(), Outcome.ASKED, "Which? " * 2000)
    line.answer("question", note=note)

    assert note.strip() in line.claim().brief.text


def test_a_note_reaches_a_later_writer_that_waited_for_the_approval(line):
    line.submit([step("early", writes=["log.txt"]), step("a"), step("late", needs=["a"], writes=["*g.txt"])])
    line.run()
    line.answer("accept", orders=["a"])
    assert line.item().advice == "Approves 1 output unread. Lets 1 order of late start."
    line.answer("accept", note="Keep the dates.")

    assert line.claim().brief.notes == ["Keep the dates."]


def test_a_note_reaches_the_rest_of_the_step_that_its_answer_lets_go_on(line):
    line.submit([step("a", 12)], attempts=1, slots=12)
    line.run({f"a/{n}" for n in range(1, 13)})
    line.answer("failure", note="Write more.")

    assert [claim.brief.notes for claim in iter(line.claim, None)] == [["Write more."]] * 12


def test_yes_is_not_said_to_start_what_must_wait_for_the_next_wave(line):
    line.submit([step("a"), step("b", 2, needs=["a"]), step("c", needs=["a", "b"])])
    line.run()

    assert line.item().advice == "Approves 1 output unread. Lets 2 orders of b start."


def test_a_stopped_step_goes_on_when_some_of_its_orders_are_retried(line):
    line.submit([step("a", 20)], attempts=1, slots=12)
    for claim in [line.claim() for _ in range(12)]:
        line.finish(claim, fails="Too short")

    line.answer("failure", orders=["a/1"])

    assert line.run() == ["a/1", *(f"a/{n}" for n in range(13, 21))]
    assert line.item("failure").count == 11


def test_questions_come_up_a_few_at_a_time_and_one_put_off_holds_only_its_order(line):
    line.submit([step("a", 12)])
    while claim := line.claim():
        hand_in(claim.attempt.pk, Work(Ending(Outcome.ASKED, f"What is {claim.attempt.order}?", "Asked")))
    assert [item.orders for item in line.items()] == [[f"a/{n}"] for n in range(1, 6)]

    answers.answer(line.items()[0].pk, "later", "owner")
    assert [item.state for item in line.items()] == ["later", *["open"] * 5]
    assert "a waits for an answer" in line.items()[-1].title
    while asked := [item for item in line.items() if item.state == "open"]:
        answers.answer(asked[0].pk, "yes", "owner", "A number.")

    assert sorted(line.run()) == sorted(f"a/{n}" for n in range(2, 13))


@pytest.mark.parametrize("outcome", [Outcome.ASKED, Outcome.INTERRUPTED, Outcome.OUTAGE])
def test_the_draft_of_an_attempt_that_was_cut_short_is_at_hand_in_the_next(line, outcome):
    line.submit([step("a")])
    claim = line.claim()
    hand_in(claim.attempt.pk, replace(line.work_of(claim), ending=Ending(outcome, "Which?"), checks=()))

    [brief] = briefs_for([line.order("a")])

    assert ([change.path for change in store.output(brief.draft).changes], brief.failures) == (["a.txt"], [])


def test_yes_says_when_what_it_releases_has_more_to_wait_for(line):
    line.submit([step("a", 2), step("index", needs=["a"])], attempts=1)
    line.run({"a/2"})
    assert "index start once the rest of what it needs is settled." in line.item("accept").advice

    line.answer("accept")
    line.answer("failure")
    line.run()
    assert line.item().advice == "Approves 1 output unread. Lets 1 order of index start."
