import threading
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from coordination.actions import answers, claims, leases, steering
from coordination.actions.hand_in import Work, hand_in, hand_in_all
from coordination.errors import Refused
from coordination.models import Attempt, Item, Order
from coordination.rules.outcomes import Ending, Outcome
from tests.support.line import Line
from tests.support.plans import step


def claim_all(line):
    return list(iter(line.claim, None))


def keys(claims):
    return [claim.attempt.order.key for claim in claims]


def lose_leases():
    Attempt.objects.live().update(lease_until=timezone.now() - timedelta(seconds=1))
    leases.expire()


def together(*functions):
    """Runs them on threads of their own, and gives what each returned or refused."""
    start, results = threading.Barrier(len(functions)), [None] * len(functions)

    def run(index):
        start.wait()
        try:
            results[index] = functions[index]()
        except Refused as refusal:
            results[index] = refusal
        finally:
            connection.close()

    threads = [threading.Thread(target=run, args=[index]) for index in range(len(functions))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return results


def test_the_jobs_slots_and_the_agents_both_hold(line):
    agents = {"one": {"command": "true", "slots": 1}, "many": {"command": "true"}}
    line.submit([step("a", 5, agent="one"), step("b", 5, agent="many")], agents=agents, slots=3)

    assert keys(claim_all(line)) == ["a/1", "b/1", "b/2"]


def test_a_large_job_cannot_starve_a_small_one(line, tmp_path):
    line.submit([step("large", 20)], slots=10)
    Line(tmp_path / "other").submit([step("small", 2)], name="other")

    assert sorted(keys([line.claim() for _ in range(4)])) == ["large/1", "large/2", "small/1", "small/2"]


def test_a_retry_goes_first_and_its_brief_starts_with_only_its_own_reasons(line):
    line.submit([step("a", 5)], slots=2)
    first, second = claim_all(line)
    line.finish(second, fails="Wrong tone")
    line.finish(line.claim(), fails="Too short")
    third = line.claim()
    line.finish(first, fails="Misspelt")

    assert third.attempt.order.key == "a/2"
    assert third.brief.text.startswith(
        "# Why earlier attempts failed\n\nAttempt 2:\nToo short in a/2\n\nAttempt 1:\nWrong tone in a/2\n"
    )
    assert third.brief.reason == "Too short in a/2"
    assert "a/2" not in line.claim().brief.text


def test_a_diamond_waits_for_both_parents(line):
    line.submit(
        [
            step("top"),
            step("left", needs=["top"]),
            step("right", needs=["top"]),
            step("end", needs=["left", "right"]),
        ]
    )
    assert line.run() == ["top"]
    line.answer("accept")
    assert line.run() == ["left", "right"]

    line.answer("accept", "accept", orders=["left"])
    assert line.run() == []
    line.answer("accept")
    assert line.run() == ["end"]


def test_a_hand_in_after_the_lease_is_lost_is_refused_and_uses_no_attempt(line):
    line.submit([step("a")])
    late = line.claim()
    lose_leases()
    second = line.claim()

    assert line.finish(late) is False
    assert (line.order("a").status, line.order("a").used) == ("running", 0)
    assert line.finish(second) is True
    assert line.finish(second) is False
    assert (line.order("a").status, line.order("a").used) == ("done", 1)


def test_a_superseded_attempt_keeps_its_cell_and_its_hand_in_is_refused(line):
    line.submit([step("a")])
    old = line.claim()
    line.submit([step("a", task="Something else.")], agreed=True)

    assert line.claim() is None
    assert line.finish(old) is False
    assert line.claim().attempt.order.task == "Something else."


def test_five_lost_attempts_in_a_row_make_an_order_stuck(line):
    line.submit([step("a")])
    while line.claim():
        lose_leases()

    assert Attempt.objects.count() == 5
    assert line.item("failure").orders == ["a"]


def test_an_interrupted_order_waits_alone(line):
    line.submit([step("a", 2)], slots=1)
    line.end(line.claim(), Outcome.INTERRUPTED)
    Order.objects.exclude(not_before=None).update(not_before=timezone.now() + timedelta(hours=1))

    assert line.run() == ["a/2"]
    assert (line.state(), line.items()) == ("running", [])
    Order.objects.update(not_before=timezone.now())
    assert line.run() == ["a/1"]
    assert line.order("a/1").used == 1


def test_done_without_a_passed_re_check_is_not_done(line):
    line.submit([step("a")], attempts=2)
    claim = line.claim()
    work = line.work_of(claim)
    hand_in(claim.attempt.pk, Work(work.ending, work.output, work.checks[:1], read=work.read))
    assert line.statuses() == {"a": "ready"}

    hand_in(line.claim().attempt.pk, Work(Ending(Outcome.DONE)))
    assert line.statuses() == {"a": "stuck"}


def test_a_cancelled_attempt_keeps_its_slot_until_it_ends_and_then_all_capacity_returns(line):
    line.submit([step("a", 14)], slots=2)
    for _ in range(6):
        claims = claim_all(line)
        steering.steer_orders(line.job, [claim.attempt.order for claim in claims], "cancel", "owner")
        assert line.claim() is None
        assert [line.finish(claim) for claim in claims] == [False, False]

    assert keys(claim_all(line)) == ["a/13", "a/14"]


def test_a_paused_job_lets_attempts_finish_and_starts_none(line):
    line.submit([step("a", 3)])
    running = line.claim()
    steering.steer_job(line.job, "pause", "owner")

    assert line.finish(running)
    assert (line.claim(), line.state(), line.items()) == (None, "paused", [])
    steering.steer_job(line.job, "resume", "owner")
    assert line.run() == ["a/2", "a/3"]


@pytest.mark.django_db(transaction=True)
def test_racing_claims_hold_the_limit_and_simultaneous_last_finishers_make_one_card(line):
    line.submit([step("a", 5)], slots=5)
    claims = [claim for claim in together(*[line.claim] * 8) if claim]
    assert sorted(keys(claims)) == ["a/1", "a/2", "a/3", "a/4", "a/5"]

    assert together(*[lambda claim=claim: line.finish(claim) for claim in claims]) == [True] * 5
    assert [(item.kind, item.count) for item in Item.objects.all()] == [("accept", 5)]


@pytest.mark.django_db(transaction=True)
def test_of_two_answers_at_once_one_wins_and_the_other_is_told(line):
    line.submit([step("a")])
    line.run()
    item = line.item()

    results = together(
        lambda: answers.answer(item.pk, "yes", "one"), lambda: answers.answer(item.pk, "redo", "two")
    )

    (told,) = [result for result in results if isinstance(result, Refused)]
    assert str(told) == f"Item {item.pk} was already answered: {item.decisions.get()}."


def test_claims_made_together_keep_every_limit(line):
    agents = {"narrow": {"command": "true", "slots": 2}, "dear": {"command": "true", "max_cost": 1}}
    steps = [step("a", 5, agent="narrow"), step("b", 9, agent="dear")]
    line.submit(steps, agents=agents, slots=8, budget=3.5)
    line.job.steps.filter(name="a").update(dearest_by_agent={line.job.agents.get(name="narrow").pk: 0})

    claimed = claims.claim(line.claimant, 8)

    assert [claim.attempt.order.key for claim in claimed] == ["a/1", "a/2", "b/1", "b/2", "b/3"]
    assert claims.claim(line.claimant, 8) == []


def test_hand_ins_made_together_are_each_judged_and_all_charged(line):
    line.submit([step("a", 4), step("b")], slots=5)
    good, bad, stopped, lost, other = claimed = claims.claim(line.claimant, 5)
    steering.steer_orders(line.job, [line.order("a/3")], "cancel", "owner")
    line.end(lost, Outcome.LOST)

    taken = hand_in_all({c.attempt.pk: line.work_of(c, fails="Short" * (c is bad), cost=1) for c in claimed})

    assert taken == {good.attempt.pk, bad.attempt.pk, other.attempt.pk}
    assert line.statuses() == {"a/1": "done", "a/2": "ready", "a/3": "cancelled", "a/4": "ready", "b": "done"}
    assert line.job.spent == 4
    assert line.job.attempts.get(pk=stopped.attempt.pk).output == ""
