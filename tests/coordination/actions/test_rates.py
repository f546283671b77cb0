from datetime import timedelta

import pytest
from django.utils import timezone

from coordination.actions import claims, turns
from coordination.actions.hand_in import Work, hand_in_all
from coordination.errors import BadInput
from coordination.queries import capacity, timers, waiting
from coordination.rules.outcomes import THROTTLED, Ending, Outcome
from tests.support.plans import step

MODEL = {"model": "openai:tiny", "tools": []}


@pytest.fixture
def later(monkeypatch):
    """Stops the clock, and moves it on by some seconds."""
    now = [timezone.now() + timedelta(hours=1)]
    monkeypatch.setattr(timezone, "now", lambda: now[0])
    return lambda seconds: now.append(now.pop() + timedelta(seconds=seconds))


def submit(line, count=40, slots=20, **limits):
    line.submit([step("a", count)], agents={"rows": MODEL | limits}, slots=slots)
    return line.job.agents.get()


def claim_all(line, worker="one"):
    return claims.claim(claims.Claimant(worker, lease=600), 100)


def test_workers_share_the_starts_of_a_minute_and_the_job_says_why_it_waits(line, later):
    submit(line, requests_per_minute=6)
    started = []
    for second in range(30):
        started += [second for worker in ("one", "two") for _ in claim_all(line, worker)]
        later(1)

    assert started == [0, 10, 20]
    claim_all(line)
    assert capacity.of_job(line.job).notice == "The agent rows is held to its limit of 6 requests a minute."
    assert "held to 6 requests a minute" in str(waiting.causes(line.order("a/9"))[0])
    assert timers.next_due(timezone.now()) == timezone.now() + timedelta(seconds=9.5)


def test_a_limit_is_not_blamed_where_the_slots_are_full(line, later):
    submit(line, slots=2, requests_per_minute=6000)
    assert (len(claim_all(line)), capacity.of_job(line.job).notice) == (2, "")


def test_a_changed_limit_holds_at_once_and_redoes_nothing(line, later):
    submit(line, requests_per_minute=1)
    line.finish(line.claim())
    assert line.claim() is None

    submit(line, requests_per_minute=600)
    assert [claim.attempt.order.key for claim in claim_all(line)] == [f"a/{n}" for n in range(2, 8)]
    assert line.statuses()["a/1"] == "done"


def test_tokens_are_booked_by_the_last_requests_and_corrected_by_the_answer(line, later):
    agent, began = submit(line, requests_per_minute=600, tokens_per_minute=6000), timezone.now()
    assert len(claim_all(line)) == 1
    turns.settle(agent, turns.book(agent, 10, first=True), 1000, first=True)

    assert (turns.book(agent, 10, first=True), claim_all(line)) == (None, [])
    assert "6,000 tokens a minute" in capacity.of_job(line.job).notice
    later(9.6)
    assert len(claim_all(line)) == 1
    assert turns.book(agent, 10, first=True) == turns.Turn(began + timedelta(seconds=10), 1000)


def test_a_turn_that_was_not_used_goes_to_the_next(line, later):
    agent = submit(line, requests_per_minute=1)
    turn = turns.book(agent, 10, first=True)
    turns.give_back(agent, turn)
    assert turns.book(agent, 10, first=True) == turn


def throttle(claimed, wait=None):
    hand_in_all({claim.attempt.pk: Work(Ending(Outcome.OUTAGE, "", THROTTLED, wait)) for claim in claimed})


def test_a_429_narrows_the_agent_once_and_answers_widen_it_again(line):
    submit(line, slots=8)
    first = claim_all(line)
    throttle(first[:5])
    throttle(first[5:])
    assert capacity.of_job(line.job).notice.startswith(
        "Only 4 attempts can run at once: the provider of rows"
    )

    widths = []
    while claimed := claim_all(line):
        widths.append(len(claimed))
        for claim in claimed:
            line.finish(claim)
    assert widths == [4, 5, 6, 7, 8, 8, 2]
    assert {order.used for order in line.job.orders.all()} == {1}


def test_429s_that_go_on_end_in_a_pause(line):
    agent, widths = submit(line, slots=8), []
    while agent.paused_until is None:
        widths.append(len(claimed := claim_all(line)))
        throttle(claimed)
        agent.refresh_from_db()
    assert (widths, agent.outages) == ([8, 4, 2, 1], 1)


def test_a_stated_wait_is_kept_and_a_long_one_is_an_outage(line):
    agent = submit(line, slots=8)
    throttle(claim_all(line), wait=50)
    assert claim_all(line) == []
    line.job.agents.update(paused_until=None)
    claimed = claim_all(line)
    assert len(claimed) == 4

    throttle(claimed, wait=3600)
    assert (line.item("outage").facts["agent"], claim_all(line)) == (agent.name, [])


@pytest.mark.parametrize(
    ("agent", "said"),
    [
        ({"preset": "claude", "requests_per_minute": 5}, "cannot hold a CLI"),
        ({"command": "true", "tokens_per_minute": 5}, "only for a model API"),
        (MODEL | {"requests_per_minute": 0}, "requests_per_minute"),
    ],
)
def test_a_limit_that_cannot_be_held_is_refused(line, agent, said):
    with pytest.raises(BadInput, match=said):
        line.submit([step("a")], agents={"rows": agent})
