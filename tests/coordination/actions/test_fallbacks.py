"""A step with a list of agents gives each failed attempt to the next."""

import pytest

from coordination.actions import claims
from coordination.models import Worker
from coordination.plans.errors import PlanError
from coordination.queries import queues
from coordination.results.verify import verify_job
from coordination.rules.outcomes import Outcome
from tests.support.plans import step

BOTH = ["cheap", "strong"]


def agents(**strong):
    return {"cheap": {"command": "true"}, "strong": {"command": "true; true", **strong}}


def who(claimed):
    return [(claim.attempt.order.key, claim.attempt.agent.name) for claim in claimed]


def ran_by(line, key):
    return list(line.order(key).attempts.order_by("number").values_list("agent__name", flat=True))


def fail_first(line, count):
    for claim in claims.claim(line.claimant, count):
        line.finish(claim, fails="Too short")


def test_a_failed_attempt_goes_to_the_next_agent_with_the_reason_and_the_draft(line):
    line.submit([step("a", agent=BOTH)], agents=agents(instructions="Be thorough."))
    first = line.claim()
    line.finish(first, fails="Too short")

    second = line.claim()

    assert who([first, second]) == [("a", "cheap"), ("a", "strong")]
    assert "Too short in a" in second.brief.text
    assert "Be thorough." in second.brief.text
    assert second.brief.draft == line.order("a").attempts.get(number=1).output != ""


def test_the_last_agent_takes_the_rest_and_a_new_round_starts_with_the_first(line):
    line.submit([step("a", 2, agent=BOTH)], agents=agents())
    line.run(failing=["a/1"])
    line.answer("failure")
    line.run()

    assert ran_by(line, "a/1") == ["cheap", "strong", "strong", "cheap"]
    assert ran_by(line, "a/2") == ["cheap"]
    assert verify_job(line.job) == []


def test_an_attempt_that_uses_none_stays_with_its_agent(line):
    line.submit([step("a", agent=BOTH)], agents=agents())
    line.end(line.claim(), Outcome.RELEASED)

    assert who([line.claim()]) == [("a", "cheap")]


def test_each_agent_keeps_to_its_own_slots(line):
    line.submit([step("a", 5, agent=BOTH)], agents=agents(slots=1), slots=8)
    fail_first(line, 3)

    assert who(claims.claim(line.claimant, 8)) == [("a/1", "strong"), ("a/4", "cheap"), ("a/5", "cheap")]


def test_a_broken_agent_holds_only_its_own_orders(line):
    line.submit([step("a", 3, agent=BOTH)], agents=agents())
    fail_first(line, 1)
    line.end(line.claim(), Outcome.BROKEN, "No key")

    assert line.item("outage").orders == ["a/1"]
    line.answer("outage", "stop")
    assert line.run() == ["a/2", "a/3"]
    assert line.statuses() == {"a/1": "cancelled", "a/2": "done", "a/3": "done"}


def test_the_budget_reserves_what_the_attempts_own_agent_costs(line):
    line.submit([step("a", 4, agent=BOTH)], agents=agents(), budget=1.5)
    line.finish(line.claim(), fails="Too short", cost=0.01)
    line.finish(line.claim(), cost=1)
    cheap = line.claim()
    line.finish(cheap, fails="Too short", cost=0.01)

    assert float(cheap.attempt.reserved) == 0.01
    assert line.run(cost=0.01) == ["a/3", "a/4"]
    assert line.item("budget").orders == ["a/2"]
    line.answer("budget")
    assert float(line.claim().attempt.reserved) == 1


def test_an_order_moves_to_the_queue_of_its_next_agent(line):
    line.submit([step("a", 2, agent=BOTH)], agents=agents(queue="gpu"))
    plain = Worker(queues=["default"])
    fail_first(line, 1)

    assert who(claims.claim(claims.Claimant("plain", 600, can_run=plain.serves), 2)) == [("a/2", "cheap")]
    assert queues.unserved(line.job, [plain]) == ["gpu"]


def test_an_agent_added_to_the_list_redoes_nothing(line):
    line.submit([step("a", 2, agent="cheap")], agents=agents())
    line.finish(line.claim())
    fail_first(line, 1)

    line.submit([step("a", 2, agent=BOTH)], agents=agents())

    assert who(claims.claim(line.claimant, 2)) == [("a/2", "strong")]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"agent": ["cheap", "storng"]}, "Did you mean 'strong'"),
        ({"agent": BOTH, "attempts": 1}, "no order would reach 'strong'"),
        ({"agent": BOTH, "confirm": True}, "confirm does not go with a list of agents"),
    ],
)
def test_a_list_that_cannot_work_is_refused(line, keys, said):
    with pytest.raises(PlanError, match=said):
        line.submit([step("a", **keys)], agents=agents())
