from dataclasses import replace

import pytest

from coordination.actions import steering
from coordination.actions.hand_in import hand_in
from coordination.db import store
from coordination.models import Note
from coordination.results.outputs import final_changes
from coordination.results.verify import verify_job
from coordination.rules import scores
from coordination.rules.outcomes import Ending, Outcome
from coordination.team import notes
from tests.support.plans import step


def start(line, original=5, plan=None, **improve):
    tune = step("tune", writes=["value"], improve={"score": "cat value", **improve})
    line.submit([tune], {"value": str(original)}, **(plan or {}))
    claim = line.claim()
    hand_in(
        claim.attempt.pk,
        replace(line.work_of(claim), ending=Ending(Outcome.YIELDED), checks=(), score=original),
    )


def evaluate(line, score, note="", cost=0):
    claim = line.claim()
    if note:
        notes.add(claim.attempt.pk, Note.Kind.NOTE, "", note)
    hand_in(claim.attempt.pk, replace(line.work_of(claim, {"value": str(score)}, cost=cost), score=score))
    return claim


def carried(claim):
    changes = [change for output in claim.brief.carried for change in store.output(output).changes]
    return [store.read(change.after).decode() for change in changes]


def test_creeping_back_after_a_fall_is_stagnation_and_the_best_ever_is_the_result(line):
    start(line, lanes=1, evaluations=8)
    briefs = [evaluate(line, score).brief.text for score in (10, 90, 20, 21, 22, 23, 24)]
    last = evaluate(line, 25)

    assert not any("Change your approach" in brief for brief in briefs)
    assert "You have gone 5 evaluations without beating your best. Change your approach" in last.brief.text
    final = line.claim()
    assert (carried(last), final.attempt.order.key, carried(final)) == (["90"], "tune", ["90"])
    line.finish(final, {"value": "90"})
    assert (line.item().orders, verify_job(line.job)) == (["tune"], [])


def test_lanes_share_one_cell_and_the_total_of_evaluations(line):
    start(line, lanes=4, evaluations=6)
    first = list(iter(line.claim, None))
    assert [claim.attempt.order.key for claim in first] == [f"tune/lane-{n}" for n in (1, 2, 3, 4)]
    for claim in first:
        hand_in(claim.attempt.pk, replace(line.work_of(claim, {"value": "1"}), score=1))
    evaluate(line, 2)
    evaluate(line, 3)

    final = line.claim()
    assert (final.attempt.order.key, carried(final)) == ("tune", [])  # nothing beat the original


def test_other_lanes_notes_are_offered_only_for_consolidation_and_only_the_new_ones(line):
    start(line, lanes=2, evaluations=22, plan={"slots": 1})
    claims = [evaluate(line, 10 + n, f"Idea {n}.") for n in range(22)]

    told = {n: claim.brief.text for n, claim in enumerate(claims) if "Idea" in claim.brief.text}
    assert list(told) == [10, 20]
    assert all(f"Idea {n}." in told[10] for n in range(10))
    last = max(10 + n for n in range(10) if claims[n].attempt.order == claims[10].attempt.order)
    assert "Idea 9." not in told[20]
    assert f"scored {last}: Idea 10." in told[20]


def test_reaching_the_target_ends_every_lane(line):
    start(line, original=50, lanes=3, goal="min", target=10)
    evaluate(line, 9)

    assert carried(line.claim()) == ["9"]


def test_a_failed_attempt_is_no_evaluation_and_another_lane_takes_its_share(line):
    start(line, lanes=2, evaluations=3, plan={"attempts": 1})
    line.finish(line.claim(), {"value": "x"}, fails="The scorer gave no score")
    for score in (6, 7, 8):
        assert "Change your approach" not in evaluate(line, score).brief.text

    assert (carried(line.claim()), line.items()) == (["8"], [])


@pytest.mark.parametrize("how", ["budget", "cancel"])
def test_a_search_that_is_stopped_early_keeps_its_best(line, how):
    start(line, lanes=2, plan={"budget": 0.2})
    evaluate(line, 70, cost=0.1)
    evaluate(line, 60, cost=0.1)
    if how == "budget":
        line.answer("budget", "stop")
    else:
        steering.steer_orders(line.job, [line.order("tune")], "cancel", "owner")

    assert carried(line.claim()) == ["70"]


def test_a_cancelled_job_still_exports_its_best(line):
    start(line)
    evaluate(line, 70)
    steering.steer_job(line.job, "cancel", "owner")

    assert store.read(final_changes(line.job, unapproved=True)["value"].after) == b"70"


@pytest.mark.parametrize(
    ("printed", "score"), [("a\n-1.5\n\n", -1.5), ("", None), ("7\ndone", None), ("nan", None)]
)
def test_the_score_is_the_last_line(printed, score):
    assert scores.parse(printed) == score
