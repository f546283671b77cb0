"""A machine that sleeps for longer than a lease. Its attempts go on, unless another has taken them over."""

import time
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests.model_server import ModelServer
from tests.support.plans import step
from tests.support.team import Team, until

pytestmark = pytest.mark.timeout(600)

LEASE = 3
# The lock lasts exactly as long as a process of the attempt does.
AGENT = """exec 7>>"$OUT/lock-$WAVECARD_VAR_N"; flock -n 7 || echo twice >> "$OUT/log"
echo start >> "$OUT/log"; until [ -e "$OUT/go" ]; do sleep 0.1; done; echo ok > "$WAVECARD_OUTPUT" """


@pytest.fixture
def stack(cli):
    cli.env["WAVECARD_LEASE"] = str(LEASE)
    return Team(cli)


@contextmanager
def asleep(worker):
    """Stops its every process, and continues them in the opposite order."""
    family = [psutil.Process(worker.pid), *psutil.Process(worker.pid).children(recursive=True)]
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.suspend()
    try:
        yield
    finally:
        for process in reversed(family):
            with suppress(psutil.NoSuchProcess):
                process.resume()


def start(stack, count, **keys):
    stack.cli.plan([step("a", count)], command=AGENT, approve="auto", **keys)
    stack.cli("submit", "plan.json")
    worker = stack.worker(slots=count)
    until(lambda: len(stack.cli.lines("log")) == count, "the agents to start")
    return worker


def lease_ends(stack):
    return stack.sql("SELECT lease_until FROM coordination_attempt")


def finish(stack):
    (stack.cli.outside / "go").touch()
    stack.finish()


def test_attempts_that_nobody_took_over_go_on_and_the_sleep_is_no_part_of_their_timeout(cli, stack):
    worker = start(stack, 2, timeout=3 * LEASE, attempts=1)
    with asleep(worker):
        time.sleep(2 * LEASE)
        assert set(cli.statuses().values()) == {"running"}  # looking takes nothing over
        time.sleep(LEASE)
    finish(stack)

    assert cli.lines("log") == ["start", "start"]
    assert stack.outcomes() == ["done", "done"]


def test_a_wall_clock_that_jumps_past_the_leases_loses_none(stack):
    start(stack, 2)
    stack.worker("two")
    until(lambda: len(stack.sql("SELECT 1 FROM coordination_worker")) == 2, "a second worker")
    for _ in range(3):
        stack.sql("UPDATE coordination_attempt SET lease_until = '2020-01-01 00:00:00'")
        until(lambda: "2020" not in {str(end)[:4] for (end,) in lease_ends(stack)}, "a renewal")
    finish(stack)

    assert stack.outcomes() == ["done", "done"]


def test_an_attempt_that_was_taken_over_never_runs_beside_the_next(team):
    team.cli.env["WAVECARD_LEASE"] = str(LEASE)
    worker = start(team, 1)
    with asleep(worker):
        other = team.worker("two")
        until(lambda: len(team.cli.lines("log")) > 1, "the order to be taken over")
    finish(team)

    assert team.cli.lines("log") == ["start", "start"]
    assert team.outcomes() == ["lost", "done"]
    assert "fell silent. Its orders run again." in other.output


def test_a_model_that_answers_during_the_sleep_is_not_asked_again(cli, stack):
    def answer(request):
        with asleep(worker):
            time.sleep(2 * LEASE)
        return "ok"

    with ModelServer(answer) as server:
        agent = {"model": "openai:scripted", "base_url": f"{server.url}/v1", "tools": []}
        cli.plan([step("a")], agents={"model": agent}, approve="auto")
        worker = stack.worker(OPENAI_API_KEY="scripted")
        cli("submit", "plan.json")
        stack.finish()

    assert len(server.requests) == 1
    assert stack.outcomes() == ["done"]
