from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from coordination.actions import steering
from coordination.actions.hand_in import Work, hand_in
from coordination.actions.pilots import accept_up_to
from coordination.errors import BadInput, Refused
from coordination.models import Agent, Attempt
from coordination.orders import statuses
from coordination.results import reports
from coordination.results.ledger.writing import write_ledger
from coordination.results.verify import verify_folder, verify_job
from coordination.rules.outcomes import Ending, Outcome, Usage
from dashboard.monitoring.metrics import exposition
from tests.coordination.actions.test_claims import claim_all, lose_leases
from tests.support.plans import step
from wavecard._progress import Progress

UNPRICED = {"script": {"model": "openai:home-made", "base_url": "http://127.0.0.1:9/v1"}}


def spend(line, cost, running=()):
    """With every slot kept busy."""
    running = [*running, *claim_all(line)]
    while running:
        line.finish(running.pop(0), cost=cost)
        running += claim_all(line)


@pytest.mark.parametrize("limit", [{}, {"max_cost": 0.1}])
def test_with_eight_slots_at_ten_cents_a_dollar_starts_ten_attempts(line, limit):
    line.submit([step("a", 30)], agents={"script": {"command": "true", **limit}}, slots=8, budget=1)
    first = claim_all(line)
    assert len(first) == (8 if limit else 1)
    spend(line, 0.1, first)

    assert (Attempt.objects.count(), line.job.spent) == (10, Decimal(1))
    assert [item.kind for item in line.items()] == ["accept", "budget"]
    assert (
        line.item("budget").advice
        == "Raises the budget by $2.40, to $3.40. What is left should cost about $2.00."
    )
    line.answer("budget")
    spend(line, 0.1)
    assert (set(line.statuses().values()), line.job.budget) == ({"done"}, Decimal("3.4"))


def test_a_lost_attempt_is_charged_its_reservation(line):
    line.submit([step("a", 30)], agents={"script": {"command": "true", "max_cost": 0.1}}, slots=8, budget=1)
    claim_all(line)
    lose_leases()
    spend(line, 0.1)

    assert (Attempt.objects.count(), line.job.spent) == (10, Decimal(1))


@pytest.mark.parametrize(("budget", "spent", "unknown"), [({"budget": 5}, 0.5, 0), ({}, 0.25, 1)])
def test_under_a_budget_the_reservation_stands_in_for_an_unread_reply(line, budget, spent, unknown):
    line.submit([step("a", 2)], agents={"script": {"model": "openai:gpt-4o"}}, **budget)
    line.finish(line.claim(), cost=0.25)
    hand_in(line.claim().attempt.pk, Work(Ending(Outcome.RELEASED), usage=Usage()))

    assert (line.job.spent, line.job.unpriced) == (spent, unknown)


@pytest.mark.parametrize(("price", "unknown"), [(0, 0), (1, 3)])
def test_the_cost_of_a_free_model_is_known_even_if_it_is_cut_short(line, price, unknown):
    agent = UNPRICED["script"] | {"prices": {"input": 0, "output": price}}
    line.submit([step("a", 3)], agents={"script": agent})
    unread, partly_read, _ = claim_all(line)
    for claim, usage in (unread, Usage()), (partly_read, Usage(0, partial=True)):
        hand_in(claim.attempt.pk, Work(Ending(Outcome.INTERRUPTED), usage=usage))
    lose_leases()

    assert (line.job.spent, line.job.unpriced) == (0, unknown)


def test_stop_cancels_the_rest_and_keeps_what_is_done_on_the_card(line):
    line.submit([step("a", 3), step("b", needs=["a"])], budget=0.2)
    line.run(cost=0.1)
    line.answer("budget", "stop")
    line.answer("accept")

    assert line.statuses() == {"a/1": "done", "a/2": "done", "a/3": "cancelled", "b": "cancelled"}
    assert line.state() == "finished"


def test_setting_the_budget_withdraws_its_item_and_outlasts_a_resume(line):
    line.submit([step("a", 3)], budget=0.2)
    line.run(cost=0.1)
    steering.set_limits(line.job, "owner", budget=5)
    line.submit([step("a", 3)], {"unrelated.txt": "new"}, budget=0.2)

    assert (line.items("budget"), line.run(cost=0.1)) == ([], ["a/3"])


def test_the_card_projects_what_yes_will_cost(line):
    line.submit([step("a", 2), step("b", 10, needs=["a"])])
    line.run(cost=0.25)

    assert line.item().advice == "Approves 2 outputs unread. Lets 10 orders of b start, for about $2.50."


def test_unknown_cost_is_never_zero(line):
    line.submit([step("a", 2), step("b", needs=["a"])], agents=UNPRICED)
    line.run(cost=None)

    assert reports.status(line.job)["unpriced"] == 2
    assert "at a cost that is not known yet" in line.item().advice


def test_a_partly_known_cost_is_charged_and_counts_as_unknown(line, tmp_path, capsys):
    agents = {"script": {"command": "true"}, "other": {"command": "true"}}
    line.submit([step("a", 2, pilot=1, agent="script")], agents=agents)
    claim = line.claim()
    hand_in(claim.attempt.pk, replace(line.work_of(claim), usage=Usage(0.25, partial=True)))

    status, [attempt] = reports.status(line.job), reports.order(line.order("a/1"))["attempts"]
    assert (status["spent"], status["unpriced"], status["agents"][0]["unpriced"]) == (0.25, 1, 1)
    assert (attempt["cost"], attempt["cost_partial"]) == (0.25, True)
    with pytest.raises(Refused, match="The cost of 1 attempt is not known"):
        accept_up_to(line.item("pilot"), 1000)

    write_ledger(line.job, ledger := tmp_path / "ledger")
    assert "Spent: $0.25, and 1 attempt of unknown cost." in (ledger / "README.md").read_text()
    assert b'wavecard_unpriced_attempts{job_name="job"} 1.0' in exposition()
    Progress().show(status)
    assert "Spent $0.25. 1 attempt of unknown cost." in capsys.readouterr().err
    assert verify_folder(ledger) == []
    Attempt.objects.update(cost_partial=False)
    assert "cost_partial" in " ".join(verify_job(line.job))


def test_a_budget_over_a_model_without_a_price_is_refused(line):
    with pytest.raises(BadInput, match=r"plan.json:\d+: .*`prices` or `max_cost`"):
        line.submit([step("a")], agents=UNPRICED, budget=5)


def test_one_429_pauses_that_agent_until_its_reset_and_uses_no_attempt(line):
    agents = {"script": {"command": "true"}, "other": {"command": "true"}}
    line.submit([step("a", 3, agent="script"), step("b", agent="other")], agents=agents)
    line.end(line.claim(), Outcome.OUTAGE, "429", retry_after=120)

    assert (line.run(), line.items(), line.state()) == (["b"], [], "running")
    Agent.objects.update(paused_until=timezone.now() - timedelta(seconds=1))
    (probe,) = claim_all(line)
    line.finish(probe)
    assert (len(claim_all(line)), line.order("a/1").used) == (2, 1)


@pytest.mark.parametrize(("outcome", "wait"), [(Outcome.OUTAGE, 3600), (Outcome.BROKEN, None)])
def test_a_lasting_outage_or_a_broken_set_up_is_one_item(line, outcome, wait):
    line.submit([step("a", 9)])
    for claim in claim_all(line):
        line.end(claim, outcome, "Set the key.", wait)

    (item,) = line.job.items.all()
    assert (item.kind, item.detail, line.claim(), line.state()) == ("outage", "Set the key.", None, "waiting")
    line.answer("outage")
    assert len(line.run()) == 9
    assert {order.used for order in line.job.orders.all()} == {1}


def test_equal_questions_are_one_item_and_the_answer_reaches_every_asker(line):
    line.submit([step("a", 4)])
    first, second, slow, other = claim_all(line)
    line.end(first, Outcome.ASKED, "Formal or informal?")
    line.end(second, Outcome.ASKED, "formal  or informal")
    assert line.item("question").orders == ["a/1", "a/2"]
    with pytest.raises(BadInput, match="the note is the answer"):
        line.answer("question")

    line.answer("question", note="Formal.")
    line.end(slow, Outcome.ASKED, "Formal or informal?")
    line.end(other, Outcome.ASKED, "Which country?")
    assert [claim.brief.reason for claim in claim_all(line)] == [
        "You asked: Formal or informal?\nThe answer: Formal."
    ] * 3
    assert line.item("question").orders == ["a/4"]


def test_an_attempt_that_used_none_still_counts_as_the_dearest(line):
    line.submit([step("a", 9)], slots=8, budget=1)
    line.finish(line.claim(), cost=0.01)
    hand_in(line.claim().attempt.pk, Work(Ending(Outcome.ASKED, "Why?"), usage=Usage(0.4)))

    assert len(claim_all(line)) == 1


def test_an_order_that_always_meets_an_outage_does_not_hold_up_the_others(line):
    line.submit([step("a", 3), step("b")], slots=1)
    for _ in range(12):
        claim = line.claim()
        line.end(claim, Outcome.OUTAGE, "500") if claim.attempt.order.key == "a/1" else line.finish(claim)
        Agent.objects.update(paused_until=None)

    assert line.statuses() == {"a/1": "ready", "a/2": "done", "a/3": "done", "b": "done"}


def test_passing_on_a_known_answer_does_not_read_the_whole_job(line, monkeypatch):
    line.submit([step("a", 30)], slots=1)
    line.end(line.claim(), Outcome.ASKED, "Formal?")
    line.answer("question", note="Yes.")
    surveys, survey = [], statuses.compute_statuses
    monkeypatch.setattr(statuses, "compute_statuses", lambda job: surveys.append(job) or survey(job))
    while claim := line.claim():
        line.finish(claim) if claim.brief.notes else line.end(claim, Outcome.ASKED, "Formal?")

    assert (len(surveys), line.item("accept").count) == (1, 30)


def test_a_pilot_says_when_the_rest_will_not_fit_the_budget(line):
    line.submit([step("a", 22, pilot=2)], budget=0.5)
    line.run(cost=0.1)

    assert line.item().advice.endswith(
        "for about $2.00. That would pass the $0.50 budget, so you will be asked again."
    )


@pytest.mark.parametrize(
    ("before", "after", "ending"),
    [
        (0.5, 5, "for about $2.00."),
        (0.5, 1, "That would pass the $1.00 budget, so you will be asked again."),
        (5, 1, "That would pass the $1.00 budget, so you will be asked again."),
    ],
)
def test_an_open_item_follows_a_changed_budget(line, before, after, ending):
    line.submit([step("a", 22, pilot=2)], budget=before)
    line.run(cost=0.1)

    line.submit([step("a", 22, pilot=2)], budget=after)

    assert line.item().advice.endswith(ending)


def test_stop_spares_an_order_on_another_item_and_a_step_that_costs_nothing(line):
    agents = {"paid": {"command": "true"}, "free": {"command": "true", "max_cost": 0}}
    steps = [step("a", 3, agent="paid"), step("index", agent="free", needs=["a"])]
    line.submit(steps, agents=agents, budget=0.2, attempts=1)
    line.run({"a/1"}, cost=0.1)
    line.answer("failure", "later")

    line.answer("budget", "stop")

    assert line.statuses() == {"a/1": "stuck", "a/2": "done", "a/3": "cancelled", "index": "waiting"}
    assert line.item("failure").state == "later"


def test_stop_past_the_budget_also_ends_what_a_free_agent_was_to_do(line):
    agents = {"writer": {"command": "true"}, "reader": {"command": "true", "max_cost": 0}}
    line.submit([step("a", agent="writer", review={"agent": "reader"})], agents=agents, budget=1)
    line.run(cost=2)

    line.answer("budget", "stop")

    assert [item.kind for item in line.items()] == ["failure"]


def test_stop_on_an_outage_spares_an_order_that_has_since_got_stuck(line):
    line.submit([step("a", 3)], attempts=1)
    first, second = line.claim(), line.claim()
    line.end(first, Outcome.BROKEN, "401")
    line.finish(second, fails="Too short")

    line.answer("outage", "stop")

    assert line.statuses() == {"a/1": "cancelled", "a/2": "stuck", "a/3": "cancelled"}


def test_a_raised_budget_takes_the_warning_off_the_other_items(line):
    line.submit([step("a", 4)], budget=0.25, attempts=1)
    line.run({"a/1"}, cost=0.1)
    assert "asked again" in line.item("failure").advice

    line.answer("budget")
    steering.set_limits(line.job, "owner", budget=9)

    assert "asked again" not in line.item("failure").advice
