"""Money and outages through `wavecard run`, judged by what the provider saw."""

import signal
import threading

from tests.model_server import Fail
from tests.support.plans import step
from tests.support.services import wait_for


def plan(cli, server, count, agent=None, **keys):
    """Each reply costs ten cents."""
    writer = {
        "model": "openai:tiny",
        "base_url": server.url,
        "tools": [],
        "prices": {"input": 100, "output": 0},
    }
    cli.plan([step("a", count)], agents={"writer": writer | (agent or {})}, **keys)


def test_with_every_slot_busy_the_budget_holds_through_a_kill_and_waiting_is_free(cli, model):
    answering = threading.Event()
    server = model(lambda request: answering.wait(120) and "A reply.")
    plan(cli, server, 30, {"max_cost": 0.1}, slots=8, budget=1)
    first = cli.start("run", "plan.json", "--port", 0)
    wait_for(lambda: len(server.requests) == 8, "eight requests")
    first.stop(signal.SIGKILL)
    answering.set()

    second = cli.start("run", "plan.json", "--port", 0)
    second.expect("budget is spent")
    cli.answer("budget", "later")
    assert cli.json("status", "job")["spent"] == 1
    assert (second.stop(), len(server.requests)) == (130, 10)


def test_a_429_uses_no_attempt_and_a_401_is_one_item_that_says_how_to_fix_it(cli, model):
    refusals = [Fail(429, headers={"retry-after": "1"}), Fail(503), Fail(401)]
    server = model(lambda request: refusals.pop(0) if refusals else "A reply.")
    plan(cli, server, 3, slots=1, attempts=1, approve="auto")
    cli.run()

    (item,) = cli.items()
    assert (item["kind"], "OPENAI_API_KEY" in item["detail"], len(server.requests)) == ("outage", True, 3)
    cli.run(code=0)
    assert {(o["status"], o["attempts"]) for o in cli.json("status", "job")["orders"]} == {("done", 1)}


def test_an_attempt_without_an_agent_costs_nothing(cli):
    tune = step("tune", writes=["value"], improve={"score": "cat value", "lanes": 1, "evaluations": 1})
    cli.plan([tune], {"value": "1"}, command="echo 2 > value", wave_checks={"run": "true"})
    cli.run()

    assert ([attempt["cost"] for attempt in cli.attempts("tune")], cli.json("status", "job")["unpriced"]) == (
        [0, 0],
        0,
    )
