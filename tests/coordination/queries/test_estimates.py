"""Each quote is compared with what the run then spends."""

import json
from contextlib import contextmanager
from dataclasses import replace

import pytest
from django.db.models import Q

from coordination.actions import answers, judging, leases, searching, steering
from coordination.actions.hand_in import hand_in
from coordination.actions.submit import preview
from coordination.cards.forecast import Forecast
from coordination.plans.prices import Tokens, price
from coordination.queries import estimates
from coordination.queries.estimates import Estimator, Unit
from coordination.results import markdown
from coordination.review.searches import Search
from coordination.rules.outcomes import Ending, Outcome, Usage
from coordination.rules.text import dollars
from coordination.team import children
from tests.support.plans import step, write_plan
from workers.validate_plan import prepare

TOKENS = Tokens(1000, 50)


def model(name, dollars_per_million, **keys):
    prices = {"input": dollars_per_million, "output": dollars_per_million}
    return {
        "model": f"openai:{name}",
        "base_url": "http://127.0.0.1:9/v1",
        "tools": [],
        "prices": prices,
        **keys,
    }


AGENTS = {"cheap": model("small", 100), "strong": model("large", 1500), "critic": model("judge", 20)}


def finish(line, claim, files=None, fails="", **changes):
    """Hands in an attempt that used `TOKENS`, at the price of its agent."""
    agent = claim.attempt.agent
    usage = Usage(price(agent.spec, TOKENS), TOKENS.input, TOKENS.output) if agent else Usage(0)
    hand_in(claim.attempt.pk, replace(line.work_of(claim, files, fails), usage=usage, **changes))


def verdict(word):
    return {"wavecard-verdict.json": json.dumps({"note": "Look again.", "verdict": word})}


def plainly(line, claim):
    finish(line, claim, verdict("fine") if claim.attempt.order.subject_id else None)


def failing_at_first(line, claim):
    """Every second order fails once."""
    second = claim.attempt.job.attempts.filter(number=1).count() % 2
    finish(line, claim, fails="Too short" * (claim.attempt.number == 1 and second))


def objecting_once(line, claim):
    subject = claim.attempt.order.subject
    finish(line, claim, subject and verdict("defect" if subject.number == 1 else "fine"))


def spawning(line, claim):
    order = claim.attempt.order
    if order.parent_id or claim.attempt.number > 1:
        return finish(line, claim, {f"{order.key}/text.md": "Text."} if not order.parent_id else None)
    for n in range(3):
        children.spawn(claim.attempt.pk, f"part-{n}", "Write it.", [f"{order.key}/{n}.md"])
    return finish(line, claim, {}, ending=Ending(Outcome.YIELDED), checks=())


def improving(line, claim):
    """Each evaluation of a lane scores one more than its last."""
    order = claim.attempt.order
    if not order.parent_id and not claim.brief.carried:
        return finish(line, claim, {}, ending=Ending(Outcome.YIELDED), checks=(), score=0)
    return finish(line, claim, {order.cell.literals[0]: str(order.round)}, score=order.round)


def work(line, act=plainly):
    while claim := line.claim():
        act(line, claim)


@contextmanager
def spends(line, quoted):
    before = line.job.spent
    yield
    assert 0 < float(line.job.spent - before) == pytest.approx(quoted)


def quote_of(line, kind, choice="yes"):
    return answers.preview(line.item(kind).pk, choice)[1].extent.cost


@pytest.mark.parametrize(
    ("keys", "plan", "act"),
    [
        pytest.param({}, {}, failing_at_first, id="retries"),
        pytest.param({"agent": ["cheap", "strong"]}, {}, failing_at_first, id="list"),
        pytest.param({"agent": ["cheap", "strong"]}, {}, plainly, id="list-unused"),
        pytest.param({"writes": ["a/{{ n }}/**"], "agent": "tools"}, {}, spawning, id="children"),
        pytest.param(
            {"improve": {"score": "true", "lanes": 2, "evaluations": 3}}, {}, improving, id="improve"
        ),
        pytest.param({"improve": {"score": "true", "lanes": 1, "target": 2}}, {}, improving, id="target"),
        pytest.param({"review": {"agent": "critic"}}, {}, objecting_once, id="review"),
        pytest.param({}, {"sample": {"reviewer": "critic"}}, plainly, id="sample"),
        pytest.param(
            {}, {"sample": {"reviewer": "critic", "tolerance": 0.3, "min": 1}}, plainly, id="tolerance"
        ),
    ],
)
def test_a_pilot_quotes_what_the_rest_then_spends(line, keys, plan, act):
    agents = AGENTS | {"tools": model("small", 100, tools=["spawn"])}
    line.submit([step("a", 6, **{"agent": "cheap", "pilot": 2, **keys})], agents=agents, **plan)
    work(line, act)

    with spends(line, quote_of(line, "pilot")):
        line.answer("pilot")
        work(line, act)


def test_a_redo_does_not_raise_the_price_of_an_order(line):
    line.submit([step("a", 5, agent="cheap", pilot=2)], agents=AGENTS)
    work(line)
    for answer in ("redo", "redo", "accept"):
        with spends(line, quote_of(line, "pilot", answer)):
            line.answer("pilot", answer)
            work(line)


def test_the_next_wave_is_quoted_from_the_same_model(line):
    steps = [step("a", 2, agent="cheap"), step("b", 3, agent="strong", needs=["a"])]
    line.submit(steps, agents=AGENTS)
    work(line)

    with spends(line, quote_of(line, "accept")):
        line.answer("accept")
        work(line)


def test_a_child_is_retried_at_the_price_of_a_child(line):
    line.submit(
        [step("a", 1, writes=["a/{{ n }}/**"])], agents={"a": model("m", 100, tools=["spawn"])}, attempts=1
    )
    spawning(line, line.claim())
    work(line, lambda line, claim: finish(line, claim, fails="Bad" * claim.attempt.order.key.endswith("0")))

    assert quote_of(line, "failure", "retry") == pytest.approx(0.105)


@pytest.mark.parametrize(
    ("count", "keys", "plan"),
    [
        pytest.param(5, {}, {}, id="rows"),
        pytest.param(3, {}, {"agents": AGENTS | {"cheap": AGENTS["strong"]}}, id="model"),
        pytest.param(3, {"agent": "strong"}, {}, id="agent"),
        pytest.param(5, {}, {"agents": AGENTS | {"cheap": model("small", 300)}}, id="prices"),
        pytest.param(3, {"task": "Anew.", "review": {"agent": "critic"}}, {}, id="review"),
        pytest.param(3, {"task": "Anew."}, {"sample": {"reviewer": "strong"}}, id="reviewer"),
    ],
)
def test_a_changed_plan_and_a_later_retry_spend_what_they_quoted(line, count, keys, plan):
    before = {"agents": AGENTS, "sample": {"reviewer": "critic", "min": 1}}
    line.submit([step("a", 3, agent="cheap")], **before)
    work(line)
    steps, plan = [step("a", count, **{"agent": "cheap", **keys})], before | plan

    with spends(line, float(preview(prepare(write_plan(line.folder, steps, **plan))).total_cost)):
        line.submit(steps, agreed=True, **plan)
        work(line)
    orders = [line.order("a/1")]
    with spends(line, steering.orders_effect(Forecast(line.job), orders, "retry").extent.cost):
        steering.steer_orders(line.job, orders, "retry", "owner")
        work(line)


def test_a_comparison_is_quoted_without_the_outputs_that_the_pick_brings(line):
    line.submit([step("first", agent="cheap")], agents=AGENTS)
    work(line)
    line.answer("accept")
    compared = step("a", 5, agent="cheap", pilot=2, compare={"big": {"agent": "strong"}})
    steps = [step("first", agent="cheap"), compared]

    with spends(line, float(preview(prepare(write_plan(line.folder, steps, agents=AGENTS))).total_cost)):
        line.submit(steps, agents=AGENTS)
        work(line)
        line.answer("compare")
        work(line)
    assert "| `a` | 5 done | 5 by `cheap` | $0.52 |" in markdown.report(line.job)


def test_a_changed_check_a_larger_sample_and_a_question_spend_what_they_quoted(line):
    plan = {"agents": AGENTS, "sample": {"reviewer": "critic", "min": 1}}
    line.submit([step("a", 4, agent="cheap")], **plan)
    work(line)

    batch = line.item().batch
    with spends(line, judging.draw_effect(batch, 3).extent.cost):
        judging.draw_more(batch.pk, 3, "owner")
        work(line)

    searched = line.job.steps.get(name="a")
    query = searching.read_query(searched, "question", "Is it rude?", agent="strong")
    for trial in (True, False):
        with spends(line, searching.effect_of(Search(searched, query), trial=trial).extent.cost):
            searching.start(Search(searched, query), "owner", trial=trial)
            work(line)

    steps = [step("a", 4, agent="cheap", checks={"absent": "a/2"})]
    with spends(line, float(preview(prepare(write_plan(line.folder, steps, **plan))).recheck.cost)):
        line.submit(steps, agreed=True, **plan)
        work(line)


@pytest.mark.parametrize(
    "other",
    [
        {"preset": "codex", "prices": {"input": 1, "output": 1}},
        {"command": "true"},
        model("x", 0, prices=None),
    ],
)
def test_what_one_kind_of_agent_cost_says_nothing_of_another(line, other):
    line.submit([step("a", 2)], agents={"writer": AGENTS["cheap"]})
    work(line)

    assert preview(prepare(write_plan(line.folder, [step("a", 2)], agents={"writer": other}))).cost is None


def test_an_attempt_of_unknown_cost_counts_as_an_average_one_and_a_free_failure_sets_no_price(line):
    line.submit([step("a", 5, pilot=2)], agents={"writer": AGENTS["cheap"]})
    line.finish(line.claim(), fails="Not sent", cost=0)
    assert Estimator(line.job).quote({Unit("a"): 1}) is None

    line.finish(line.claim(), cost=None)
    line.finish(line.claim(), cost=0.2)
    assert quote_of(line, "pilot") == pytest.approx(3 * (3 * 0.1) / 2)


def test_orders_that_were_given_to_another_agent_are_quoted_at_its_price(line):
    line.submit([step("a", 4, agent="cheap")], agents=AGENTS, budget=2)
    plainly(line, line.claim())
    line.end(line.claim(), Outcome.BROKEN, "No credit")
    answers.answer(line.item("outage").pk, "retry", "owner", agent="strong")
    work(line)

    assert "What is left should cost about $3.15." in line.item("budget").advice
    steering.set_limits(line.job, "owner", budget=100)
    work(line)
    steps, plan = [step("a", 4, agent="cheap", checks={"absent": "a/2"})], {"agents": AGENTS, "budget": 2}
    changes = preview(prepare(write_plan(line.folder, steps, **plan)))
    assert changes.recheck.cost == changes.total_cost
    with spends(line, float(changes.total_cost)):
        line.submit(steps, agreed=True, **plan)
        work(line)


def failing_always(line, claim):
    finish(line, claim, fails="Too short")


def test_a_clean_pilot_of_a_list_says_what_failures_can_cost(line):
    line.submit([step("a", 6, agent=["cheap", "strong"], pilot=2)], agents=AGENTS)
    work(line)

    assert line.item().advice.endswith("for about $0.42. If failures go to strong, it can reach $13.02.")
    with spends(line, 13.02):
        line.answer("pilot")
        work(line, failing_always)


@pytest.mark.parametrize(
    ("strong", "said"),
    [
        (AGENTS["strong"], "can reach $6.51."),
        ({"preset": "claude", "max_cost": 1}, "can reach $4.21."),
        ({"preset": "claude"}, "costs more, by a sum not known yet."),
    ],
)
def test_added_rows_say_what_failures_can_cost(line, strong, said):
    agents = AGENTS | {"strong": strong}
    line.submit([step("a", 2, agent=["cheap", "strong"])], agents=agents)
    work(line)

    changes = preview(
        prepare(write_plan(line.folder, [step("a", 4, agent=["cheap", "strong"])], agents=agents))
    )

    assert f"for about $0.21.\nIf failures go to strong, it {said}" in str(changes)


@pytest.mark.parametrize(
    "shown", ["$0.00", "$0.00004", "$0.0025", "$0.003", "$0.012", "$0.05", "$0.10", "$0.25", "$1,200.50"]
)
def test_a_small_sum_keeps_two_digits(shown):
    assert dollars(float(shown.strip("$").replace(",", "")) * 1.000001) == shown


def test_a_large_step_is_priced_on_a_part_that_holds_enough_rounds(line, monkeypatch):
    line.submit([step("a", 2)])
    line.run(cost=1)
    first, _ = line.job.attempts.order_by("order")
    line.job.attempts.exclude(pk=first.pk).update(cost=3)
    monkeypatch.setattr(estimates, "PART", Q(pk=first.order_id))
    assert Estimator(line.job).quote({Unit("a"): 1}) == 2
    monkeypatch.setattr(estimates, "ENOUGH", 1)
    assert Estimator(line.job).quote({Unit("a"): 1}) == 1


@pytest.mark.parametrize(("price", "quoted"), [(0, 0), (1, None)])
def test_a_model_that_costs_nothing_needs_no_pilot_to_be_quoted(line, price, quoted):
    job = line.submit([step("a", 2, agent="local")], agents={"local": model("local", price)})

    assert Estimator(job).quote({Unit.of(job.steps.get()): 2}) == quoted


def test_a_comparison_is_priced_although_the_reviewer_has_read_nothing_yet(line):
    compared = step("a", 5, agent="strong", pilot=2, compare={"small": {"agent": "cheap"}})
    line.submit([compared], agents=AGENTS, sample={"reviewer": "critic"})
    work(line)

    item = line.item("compare")
    assert item.title.endswith("small costs least.")
    assert [item.effects[answer].extent.cost for answer in item.answers] == [0.315, 4.725]
    assert "The sample's reviewer costs extra." in item.effects["pick:small"].text


def test_what_running_attempts_have_spent_does_not_raise_a_quote(line):
    line.submit([step("a", 6, agent="cheap")], agents=AGENTS)
    finish(line, line.claim())
    each = price(line.job.agents.get(name="cheap").spec, TOKENS)
    for claim in (line.claim(), line.claim()):
        leases.report(claim.attempt.pk, "", "", Usage(each, TOKENS.input, TOKENS.output))
    assert float(Estimator(line.job).quote({Unit("a"): 3})) == pytest.approx(3 * float(each))
