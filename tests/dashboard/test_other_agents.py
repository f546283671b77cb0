"""Redoing orders with another agent, and picking an alternative, from the pages and the API."""

from types import SimpleNamespace

import pytest

from coordination.actions import answers, steering
from coordination.actions.submit import preview
from coordination.cards.forecast import Forecast
from coordination.errors import Refused
from coordination.results import reports
from coordination.results.verify import verify_job
from coordination.rules.outcomes import Outcome
from dashboard.pages.presenters.chosen import Chosen
from dashboard.pages.presenters.figures import Figures
from tests.coordination.actions.test_picking import AGENTS, comparing, run
from tests.coordination.review.test_flags import REFUSAL, writing
from tests.dashboard.api.test_api import get, post
from tests.dashboard.pages.conftest import Visitor, hidden, words
from tests.support.plans import step, write_plan
from workers.heartbeat import Heartbeat
from workers.validate_plan import prepare

CARD, ACT = "/jobs/job/waves/1/", "/jobs/job/outputs/"


@pytest.fixture
def grace(db):
    return Visitor("grace", "reviewer")


@pytest.fixture
def settled(line):
    """The cheap agent has failed a/1 and a/2, and passed a/3. The strong one has done b."""
    line.submit([step("a", 3, agent="cheap"), step("b", agent="strong")], agents=AGENTS, attempts=1)
    run(line, failing=["a/1", "a/2"])
    return line


def test_a_failure_item_retries_the_ticked_orders_with_another_agent(settled, grace):
    item = settled.item("failure")
    page = grace.get(CARD, {"item": item.pk, "orders": "1"})
    assert "Retries 1 order (a/2) with strong, which gets the reason and the draft, for about $1.00" in words(
        page
    )
    assert "Retry with cheap" not in words(page)

    grace.post(f"/items/{item.pk}/answer/", hidden(page) | {"answer": "retry:strong", "orders": "1"})

    assert run(settled) == [("a/2", "strong", "Do a.")]


@pytest.mark.parametrize(
    ("other", "warning"),
    [
        ({}, ""),
        ({"queue": "gpu"}, "No live worker serves other's queue, gpu, so the work would wait for one."),
        ({"secrets": ["UNSET_TOKEN"]}, "No live worker can run other: "),
    ],
)
def test_an_agent_that_no_worker_can_run_is_offered_with_a_warning(line, grace, tmp_path, other, warning):
    agents = {"cheap": AGENTS["cheap"], "other": {"command": "true", **other}}
    line.submit([step("a", agent="cheap")], agents=agents, attempts=1)
    run(line, failing=["a"])
    workdir = SimpleNamespace(name="one", bin=tmp_path, sandboxed=True)
    Heartbeat(workdir, 4, None, ["default"]).check_in("")

    retry = steering.orders_effect(Forecast(line.job), [line.order("a")], "retry", "other")

    for text in (retry.text, words(grace.get(CARD))):
        assert warning in text if warning else "No live worker" not in text


def test_an_agent_without_quota_offers_the_next_one(line, grace):
    line.submit([step("a", 2, agent=["cheap", "strong"])], agents=AGENTS)
    line.end(line.claim(), Outcome.BROKEN, "No credit")
    item = line.item("outage")
    page = grace.get(CARD)
    assert "Gives 2 orders to strong in place of cheap" in words(page)
    assert "Retry with cheap" not in words(page)
    with pytest.raises(Refused, match="name no agent"):
        answers.answer(item.pk, "retry", "owner", agent="cheap")

    grace.post(f"/items/{item.pk}/answer/", hidden(page) | {"answer": "retry:strong"})

    assert line.items() == []
    assert run(line) == [("a/1", "strong", "Do a."), ("a/2", "strong", "Do a.")]
    assert (line.order("a/1").round, verify_job(line.job)) == (1, [])


def test_before_a_pick_the_totals_count_the_orders_that_will_run(line, grace):
    line.submit([comparing()], agents=AGENTS)
    run(line)
    submission = prepare(write_plan(line.folder, [comparing()], agents=AGENTS))

    assert reports.counts(line.job) == {"done": 6, "waiting": 3}
    assert [submission.expansion.count, preview(submission).kept, Figures(line.job).counts.total()] == [9] * 3
    assert "a/1: waiting" not in grace.get("/jobs/job/").text
    line.answer("compare")
    assert reports.counts(line.job) == {"done": 2, "ready": 3}


def test_a_redo_with_another_agent_shows_its_price_before_it_starts(settled, grace):
    chosen = Chosen(settled.job, [settled.order("a/3").latest_id])
    form = {
        "action": "redo",
        "outputs": chosen.token,
        "agent": "strong",
        "shown-redo": str(chosen.redo.extent),
    }

    asked = grace.post(ACT, form)
    assert "Retries 1 order (a/3) with strong, for about $1.00." in words(asked)
    assert "Nothing has been redone yet." in words(asked)
    assert settled.claim() is None

    grace.post(ACT, hidden(asked) | {"action": "redo", "agent": "strong"})
    assert run(settled) == [("a/3", "strong", "Do a.")]


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("items/{}/answer", {"answer": "retry", "orders": ["a/1"]}),
        ("jobs/job/steer-orders", {"action": "retry", "orders": ["a/1"]}),
        ("jobs/job/flags", {"action": "redo", "orders": ["a/3"]}),
    ],
)
def test_the_api_redoes_with_another_agent(settled, route, body):
    route = route.format(settled.item("failure").pk)
    status, refusal = post(route, **body, agent="storng")
    assert (status, "Did you mean 'strong'" in refusal["detail"]) == (422, True)
    effect = post(route, **body, agent="strong", dry_run=True)[1]["effect"]
    assert "for about $1.00" in effect["text"]

    post(route, **body, agent="strong", shown=effect["shown"])

    [(key, agent, _)] = run(settled)
    assert (key, agent) == (body["orders"][0], "strong")
    assert [a["agent"] for a in get("jobs/job/order", id=key)[1]["attempts"]] == ["cheap", "strong"]


def test_an_order_stays_with_the_chosen_agent_until_the_plan_drops_it(line):
    line.submit([step("a", agent="cheap")], agents=AGENTS)
    run(line)
    steering.steer_orders(line.job, [line.order("a")], "retry", "owner", agent="strong")
    run(line)
    steering.steer_orders(line.job, [line.order("a")], "retry", "owner")
    assert line.order("a").route.agent.name == "strong"

    line.submit([step("a", agent="cheap")], agents={"cheap": AGENTS["cheap"]})

    assert run(line) == [("a", "cheap", "Do a.")]


@pytest.mark.parametrize(("agent", "why"), [("sender", "outside world"), ("reply", "may write several")])
def test_an_agent_that_does_not_suit_the_orders_is_neither_offered_nor_taken(line, agent, why):
    agents = AGENTS | {"sender": {"command": "true"}, "reply": {"model": "openai:gpt-5.4", "tools": []}}
    steps = [step("a", agent="cheap", writes=["a.txt", "b.txt"]), step("send", agent="sender", confirm=True)]
    line.submit(steps, agents=agents)
    run(line)

    assert Chosen(line.job, [line.order("a").latest_id]).other_agents == ["strong", "twin"]
    with pytest.raises(Refused, match=why):
        steering.steer_orders(line.job, [line.order("a")], "retry", "owner", agent=agent)


def test_the_job_shows_each_agents_share_pass_rate_and_cost(line, grace):
    line.submit([step("a", 4, agent=["cheap", "strong"])], agents=AGENTS)
    line.finish(line.claim(), fails="Too short", cost=0.1)
    run(line)

    page = grace.read("/jobs/job/")

    assert "cheap 75% 3 75% 3 of 4 $0.40 strong 25% 1 100% 1 of 1 $1.00" in page
    assert [(a["name"], a["share"]) for a in get("jobs/job")[1]["agents"]] == [
        ("cheap", 0.75),
        ("strong", 0.25),
    ]


def test_a_pick_leaves_flagged_outputs_for_the_waves_card(line):
    line.submit([comparing()], agents=AGENTS)
    line.run(files=writing({"a@big/1": REFUSAL}))

    assert post(f"items/{line.item().pk}/answer", answer="pick:big")[0] == 200
    run(line)

    [item] = get("jobs/job/cards")[1]["cards"][0]["items"]
    assert line.approved() == ["a/3"]
    assert [group["orders"] for group in item["flags"] if group["kind"] == "refusal"] == [["a/1"]]


def test_the_card_shows_the_alternatives_and_takes_one_pick(line, grace):
    line.submit([comparing()], agents=AGENTS)
    line.run(files=writing({"a@original/1": REFUSAL}), cost=0.5)
    item, page = line.item(), grace.get(CARD)
    assert "original by cheap Passed 2 of 2 At first try 2 Flagged 1" in words(page)
    assert "But original has 1 flagged output, and more passed without a flag under big." in words(page)
    assert [a["flagged"] for a in get("jobs/job/cards")[1]["cards"][0]["items"][0]["alternatives"]] == [
        1,
        0,
        0,
    ]

    presses = [grace.post(f"/items/{item.pk}/answer/", hidden(page) | {"answer": "pick:big"}) for _ in "12"]

    assert [press.status_code for press in presses] == [302, 302]
    assert "Started the other 3 orders of a under big" in grace.read(CARD)
    assert post(f"items/{item.pk}/answer", answer="pick:terse")[0] == 409
    assert {agent for _, agent, _ in run(line)} == {"strong"}
