import pytest

from coordination.actions import judging, steering
from coordination.actions.submit import NeedsConsent
from coordination.cards.forecast import Forecast
from coordination.db import store
from coordination.errors import Refused
from coordination.models import Batch, Sample
from coordination.plans.errors import PlanError
from coordination.results.ledger import database, layout, verifier
from coordination.review.tallies import Tally
from coordination.rules import sampling
from tests.coordination.review.test_samples import AGENTS
from tests.coordination.review.test_samples import judging as reviewer_finds
from tests.support.plans import step

RANKED = sampling.ranking("s", [f"a/{n}" for n in range(1, 41)])


def submit(line, approve=None, agreed=False, **sample):
    steps = [step("a", 40, agent="script")]
    line.submit(steps, agreed=agreed, agents=AGENTS, slots=8, approve=approve, sample={"seed": "s", **sample})


def tally():
    return Tally.of(Batch.objects.first())


def judge(line, keys, verdict="fine"):
    for key in keys:
        judging.judge(line.order(key).latest_id, verdict, "owner", "Wrong." * (verdict == "defect"))


def faults(line):
    ledger = database.load(line.job)
    return list(verifier.find(ledger, layout.contents(ledger)))


def readings(ran):
    return [key.removeprefix("reading:") for key in ran if key.startswith("reading:")]


def test_a_person_is_told_how_many_to_read_and_a_defect_draws_as_many_more_as_it_said(line):
    submit(line, "auto", tolerance="20%")
    line.run()
    assert ([s.key for s in tally().samples], tally().to_read) == (RANKED[:11], 11)

    said = judging.verdict_effect(line.order(RANKED[0]).latest_id, "defect").text
    judge(line, RANKED[:1], "defect")
    assert (said, tally().to_read) == (f"Sends {RANKED[0]} back. The sample grows by 11 outputs.", 21)
    judge(line, RANKED[1:21])
    assert line.item().advice == "Approves 39 outputs, although the tolerance of 20% is not shown yet."
    judge(line, RANKED[21:22])
    assert (len(line.approved()), faults(line)) == (39, [])


def test_a_reviewer_reads_in_steps_and_no_more_than_shows_the_tolerance(line):
    submit(line, "auto", tolerance=0.2, reviewer="critic")

    assert sorted(readings(line.run(files=reviewer_finds([])))) == sorted(RANKED[:11])
    assert (line.state(), tally().rests_on_model, tally().person.bound, faults(line)) == (
        "finished",
        True,
        40,
        [],
    )


def test_a_reviewer_stops_once_the_tolerance_is_ruled_out(line):
    submit(line, "auto", tolerance=0.05, reviewer="critic")
    for _ in range(40):
        line.finish(line.claim())
    for claim in iter(line.claim, None):
        if claim.attempt.order.subject_id:  # the redone orders stay running
            line.finish(claim, reviewer_finds(RANKED[6:10])(claim.attempt.order))

    assert (tally().read, tally().ruled_out, line.approved()) == (10, True, [])


@pytest.mark.parametrize(("sample", "unreadable"), [({"max": 5}, []), ({}, RANKED[:1])])
def test_a_max_or_an_unreadable_reading_leaves_the_batch_to_a_person(line, sample, unreadable):
    submit(line, "auto", tolerance=0.2, reviewer="critic", **sample)
    line.run({f"reading:{key}" for key in unreadable}, files=reviewer_finds([]))
    assert (tally().read, tally().shown, line.item("accept").count) == (9 if unreadable else 5, False, 40)

    if unreadable:
        judge(line, unreadable)
    else:
        assert "reached its max, so 6 of them must be drawn first" in str(tally())
        judging.draw_more(tally().batch.pk, 30, "owner")
    line.run(files=reviewer_finds([]))
    assert (tally().read, len(line.approved()), faults(line)) == (11, 40, [])


def test_a_verdict_outside_the_draw_counts_only_once_the_draw_was_read_up_to_it(line):
    submit(line)
    line.run()
    judge(line, [RANKED[1], RANKED[3]])
    judge(line, RANKED[-1:], "defect")
    assert (tally().read, tally().defects, tally().person.counted, len(tally().samples)) == (3, 1, 0, 3)
    assert faults(line) == []

    assert judging.draw_more(tally().batch.pk, 5, "owner").report == "Drew 2 more outputs."
    with pytest.raises(Refused, match="already has 5"):
        judging.draw_more(tally().batch.pk, 5, "owner")
    judge(line, [RANKED[0], RANKED[2]])
    assert (tally().person.counted, faults(line)) == (4, [])
    Sample.objects.filter(batch=None).delete()
    assert faults(line) == [f"The verdict on {RANKED[-1]} is missing."]


def test_an_output_can_be_judged_before_its_batch_is_made(line):
    line.submit([step("a", 2)])
    line.finish(line.claim())
    judge(line, ["a/1"])
    line.run()

    assert ([s.verdict for s in tally().samples if s.key == "a/1"], faults(line)) == (["fine"], [])


@pytest.mark.parametrize(
    ("sent_back", "defects"), [(RANKED[:1], 1), (RANKED[:1] + RANKED[-2:], 1), (RANKED[:1] + RANKED[-9:], 0)]
)
def test_what_is_sent_back_from_the_sample_counts_as_bad_unless_it_went_with_a_group(
    line, sent_back, defects
):
    submit(line)
    line.run()
    steering.steer_orders(line.job, [line.order(key) for key in sent_back], "retry", "owner")
    judge(line, RANKED[1:3])

    assert (tally().rest, tally().person.defects, tally().person.counted) == (
        40 - len(sent_back),
        defects,
        2 + defects,
    )


def test_a_person_who_overrules_the_reviewer_is_counted_apart_and_takes_its_assurance_away(line):
    submit(line, tolerance=0.2, reviewer="critic")
    line.run(files=reviewer_finds([]))
    judge(line, RANKED[:2])
    assert tally().shown
    judge(line, RANKED[1:2], "defect")

    assert (tally().person.counted, tally().model.counted, tally().shown) == (2, 11, False)
    assert "by the agent's reading" in str(tally())
    assert "Where both read, they agreed on 1 of 2." in str(tally())


def test_a_reviewer_whose_reading_a_person_refutes_cannot_show_the_tolerance(line):
    submit(line, tolerance=0.1, reviewer="critic")
    line.run(files=reviewer_finds([]))
    judge(line, RANKED[:3], "defect")
    line.run(files=reviewer_finds([]))

    assert (tally().rests_on_model, tally().shown, tally().ruled_out) == (False, False, True)
    assert tally().batch.items.pending().get().recommendation == "redo"


def test_a_pilot_with_a_defect_recommends_a_redo_until_the_new_output_is_found_fine(line):
    line.submit([step("a", 9, pilot=5, checks=[{"words": {"min": 1}}])])
    line.run()
    undrawn = sorted(set(line.item().orders) - {s.key for s in tally().samples})[:1]
    judge(line, undrawn, "defect")
    line.run()
    assert (line.item().title, line.item().recommendation) == (
        "The pilot of a has run: 5 outputs passed their checks (length), but reading found 1 defect.",
        "redo",
    )

    judge(line, undrawn)
    assert line.item().advice == "Accepts the pilot and runs the other 4 orders of a."


@pytest.mark.parametrize(
    ("tolerance", "cause"),
    [
        (0, "above 0"),
        (3, "between 0 and 1"),
        ("100%", "between 0 and 1"),
        ("nan", "between"),
        ("few", "not a share"),
    ],
)
def test_a_tolerance_that_is_no_share_is_refused(line, tolerance, cause):
    with pytest.raises(PlanError, match=cause):
        submit(line, tolerance=tolerance)


def test_a_tolerance_that_is_added_later_reaches_the_batch_that_waits(line):
    submit(line)
    line.run()
    submit(line, tolerance=0.2)

    assert (len(tally().samples), store.plan(line.job).sample.max, faults(line)) == (11, 150, [])


@pytest.mark.parametrize(("before", "more", "price"), [({}, 8, "0.16"), ({"tolerance": 0.3}, 3, "0.06")])
def test_the_readings_for_a_changed_tolerance_are_priced_first(line, before, more, price):
    submit(line, reviewer="critic", **before)
    line.run(cost=0.02, files=reviewer_finds([]))
    with pytest.raises(NeedsConsent, match=rf"reads {more} more outputs, for about \${price}\."):
        submit(line, reviewer="critic", tolerance=0.2)
    assert line.claim() is None

    submit(line, agreed=True, reviewer="critic", tolerance=0.2)
    assert len(line.run(files=reviewer_finds([]))) == more
    submit(line, reviewer="critic", tolerance=0.5)  # a looser one costs nothing


@pytest.mark.parametrize(("sample", "warned"), [({"tolerance": 0.2}, True), ({}, False)])
def test_a_redo_warns_of_the_readings_that_its_quote_leaves_out(line, sample, warned):
    submit(line, reviewer="critic", **sample)
    line.run(cost=0.02, files=reviewer_finds([]))

    said = steering.orders_effect(Forecast(line.job), [line.order(RANKED[0])], "retry").text

    assert ("reviewer may also read more of the rest" in said) == warned


def test_verify_works_out_the_bound_behind_an_automatic_approval(line, monkeypatch):
    submit(line, "auto", tolerance=0.2)
    line.run()
    judge(line, RANKED[:9])
    with monkeypatch.context() as faulty:
        faulty.setattr(Tally, "shown", property(lambda tally: tally.read == 10))
        judge(line, RANKED[9:10])

    (fault,) = faults(line)
    assert fault.endswith("but its verdicts leave up to 9 of 40 bad, and the tolerance allows 8.")
