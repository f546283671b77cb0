"""Wake-ups and queues, with real workers on PostgreSQL and Redis."""

import tempfile

import kombu
import pytest
from kombu.common import ignore_errors

from tests.support.plans import step
from tests.support.services import Redis
from tests.support.team import fetch, until
from workers.celery import REDIS_OPTIONS

pytestmark = pytest.mark.timeout(600)

WRITE = 'echo ok > "$WAVECARD_OUTPUT"'
NEVER = {"WAVECARD_POLL": "3600"}  # so that only a wake-up or a timer can start an order
WHO = "SELECT name, worker, outcome FROM coordination_attempt, coordination_agent g WHERE g.id = agent_id"


def open_item(team):
    return until(lambda: team.sql("SELECT id FROM coordination_item WHERE state = 'open'"), "a card")[0][0]


def test_each_change_wakes_the_worker_of_its_queue_with_no_poll(team):
    plain, gpu = map(team.name_of, [team.worker("one", **NEVER), team.celery("two", queues="gpu", **NEVER)])
    agents = {
        "cpu": {"command": f'[ "$WAVECARD_ATTEMPT" != 1 ] || exit 75; {WRITE}'},  # a back-off of a second
        "gpu": {"command": WRITE, "queue": "gpu"},
    }
    steps = [step("a", agent="cpu"), step("b", agent="gpu", needs=["a"])]

    team.cli.plan(steps, agents=agents, name="by-a-hand-in", approve="auto")
    team.cli("submit", "plan.json")
    team.finish()
    team.cli.plan(steps, agents=agents)
    team.cli("submit", "plan.json")
    open_item(team)
    team.cli.answer("accept")
    until(lambda: team.outcomes().count("done") == 4, "the answer to start the second wave")

    once = [("cpu", plain, "done"), ("cpu", plain, "interrupted"), ("gpu", gpu, "done")]
    assert sorted(team.sql(WHO)) == sorted(once * 2)


def test_with_redis_down_answers_are_taken_and_idle_workers_start_orders(team):
    team.redis.stop()
    server = team.serve()
    team.name_of(team.worker(WAVECARD_POLL="0.5"))
    team.cli("user", "add", "ada", "--role", "reviewer", "--no-password")
    token = team.cli("user", "token", "ada").stdout.strip()
    team.cli.plan([step("a"), step("b", needs=["a"])])

    team.cli("submit", "plan.json")
    status, _ = fetch(server, f"/api/v1/items/{open_item(team)}/answer", token, {"answer": "yes"})

    assert status == 200
    until(lambda: team.outcomes() == ["done", "done"], "the second wave")


def test_commands_name_a_queue_that_nobody_serves_and_only_a_change_imports_celery(team):
    notice = "No worker serves the queue gpu. Start one with `wavecard worker --queues gpu`."
    team.cli.plan([step("a")], agent={"queue": "gpu"}, approve="auto")

    run = team.cli.start("run", "plan.json")
    run.expect("No worker serves the queue gpu")
    status = team.cli("status", "job", PYTHONPROFILEIMPORTTIME="1")
    assert notice in status.stdout
    assert "django.db" in status.stderr
    assert "celery" not in status.stderr

    team.worker(queues="default, gpu")
    assert run.wait() == 0


def test_the_embedded_worker_serves_every_queue(cli):
    cli.plan([step("a")], agent={"queue": "gpu"}, approve="auto")
    assert "No worker" not in cli.run(code=0).stdout
    assert "cannot be a name" in cli("worker", "--queues", "gpu,", code=2).stderr


@pytest.mark.slow
def test_a_wake_up_in_hand_is_let_go_when_redis_goes_away(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))  # where kombu leaves what it cannot put back
    with Redis() as redis:
        connection = kombu.Connection(redis.url, transport_options=REDIS_OPTIONS)
        channel, queue = connection.default_channel, connection.SimpleQueue("wake-ups")
        queue.put({})
        queue.get(timeout=60)

    connection.transport.client = None  # as Celery leaves it, when its first try at closing has failed
    ignore_errors(connection, connection.close)

    assert channel.closed
