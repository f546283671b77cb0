"""Real workers on PostgreSQL and Redis, with no folder in common."""

import json
import os
import signal
import subprocess

import pytest

from tests.support.cli import COMMAND
from tests.support.plans import step
from tests.support.team import Team, fetch, until

pytestmark = pytest.mark.timeout(600)

WRITE = 'echo ok > "$WAVECARD_OUTPUT"'
HELD = f"echo start >> $OUT/log; until [ -e $OUT/go ]; do sleep 0.1; done; {WRITE}; echo end >> $OUT/log"


def submit(team, steps, **keys):
    team.cli.plan(steps, approve="auto", **keys)
    team.cli("submit", "plan.json")


def started(team, count):
    until(lambda: team.cli.lines("log").count("start") >= count, "the agents to start")


def go(team):
    (team.cli.outside / "go").touch()


@pytest.mark.parametrize("kind", ["worker", "celery"])
def test_sigterm_lets_the_running_attempts_finish_and_starts_no_more(team, kind):
    worker = getattr(team, kind)(slots=2, WAVECARD_LOG="json")
    submit(team, [step("a", 5)], command=HELD)
    started(team, 2)

    worker.process.terminate()
    until(lambda: team.sql("SELECT 1 FROM coordination_worker WHERE hold_up LIKE '%shutting%'"), "the drain")
    go(team)

    assert worker.wait() == 0
    assert team.outcomes() == ["done", "done"]
    assert team.sql("SELECT name FROM coordination_worker") == []
    lines = [json.loads(line) for line in worker.output.splitlines() if line.startswith("{")]
    assert sorted((line["job"], line["order"], line["event"]) for line in lines if "event" in line) == [
        ("job", key, event) for key in ("a/1", "a/2") for event in ("done", "started")
    ]


@pytest.mark.parametrize("kind", ["worker", "celery"])
def test_a_shutdown_that_cannot_wait_releases_the_attempts(team, kind):
    worker = getattr(team, kind)(slots=1)
    submit(team, [step("a", 2)], command=HELD)
    started(team, 1)

    if kind == "worker":
        worker.process.terminate()
        worker.expect("Signal again")
    worker.stop(signal.SIGTERM if kind == "worker" else signal.SIGQUIT)

    assert team.outcomes() == ["released"]


def test_a_worker_takes_only_the_orders_whose_agent_it_can_run(team, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/rare").write_text(f"#!/bin/sh\n{WRITE}\n")
    (tmp_path / "bin/rare").chmod(0o755)
    workers = (
        team.worker("one", PATH=f"{tmp_path}/bin:{os.environ['PATH']}"),
        team.worker("two", KEY="k3y-k3y"),
    )
    with_program, with_key = map(team.name_of, workers)
    agents = {"program": {"command": "rare"}, "key": {"command": WRITE, "secrets": ["KEY"]}}

    submit(team, [step("a", 6, agent="program"), step("b", 6, agent="key")], agents=agents)
    team.finish()

    who = "SELECT name, worker, outcome FROM coordination_attempt, coordination_agent g WHERE g.id = agent_id"
    assert set(team.sql(who)) == {("program", with_program, "done"), ("key", with_key, "done")}

    team.cli.plan([step("a", 6)], command="nowhere-to-be-found", name="other")
    team.cli.run()
    ((kind, text),) = team.sql("SELECT kind, title || detail FROM coordination_item WHERE state = 'open'")
    assert kind == "outage"
    assert "nowhere-to-be-found was not found. Install it" in text


def test_a_long_attempt_starts_once_and_keeps_its_lease_while_redis_hangs(team):
    team.worker(slots=2, WAVECARD_LEASE="8")
    submit(team, [step("a")], command=HELD)
    started(team, 1)
    redis = team.redis

    # Redis delivers again what is unacknowledged at its visibility timeout, and nothing is.
    until(lambda: not redis.client.exists("unacked"), "the wake-ups to be acknowledged")
    redis.process.send_signal(signal.SIGSTOP)
    team.cli.plan([step("b")], name="other", approve="auto")
    assert "Cannot reach the broker" in team.cli("submit", "plan.json").stderr
    until(lambda: "done" in team.outcomes(), "the poll to find the other job")
    outlasted = "SELECT 1 FROM coordination_attempt WHERE now() > started_at + interval '8 s'"
    until(lambda: team.sql(outlasted), "the first lease to pass")
    redis.process.send_signal(signal.SIGCONT)
    go(team)
    team.finish()

    assert team.cli.lines("log") == ["start", "end"]
    assert team.outcomes() == ["done", "done"]


def test_finished_work_is_handed_in_when_the_database_returns(team, postgres):
    server, _ = team.serve(), team.worker()
    submit(team, [step("a", 2)], command=HELD)
    started(team, 2)
    assert fetch(server, "/health") == (200, '{"status": "ok"}')

    postgres.stop()
    try:
        go(team)
        until(lambda: team.cli.lines("log").count("end") == 2, "the agents to end")
        assert fetch(server, "/health") == (503, '{"status": "no database"}')
        assert "Connection refused" in team.cli("status", code=1).stderr
    finally:
        postgres.start()
    team.finish()

    assert team.outcomes() == ["done", "done"]
    assert fetch(server, "/health")[0] == 200


def test_more_slots_than_connections_share_the_pool(team):
    worker = team.worker(slots=24)
    submit(team, [step("a", 48)], command=HELD, slots=24)
    started(team, 24)
    go(team)
    team.finish()

    assert team.outcomes() == ["done"] * 48
    assert "Cannot" not in worker.output
    assert len(team.sql("SELECT 1 FROM pg_stat_activity WHERE datname = current_database()")) <= 8 + 1


def test_scratch_space_does_not_grow_with_the_number_of_orders(cli):
    team = Team(cli)
    team.worker(slots=1)
    litter = 'head -c 100000 /dev/zero > "$TMPDIR/$WAVECARD_VAR_N"'
    sizes = []
    for name, count in [("few", 2), ("many", 30)]:
        submit(team, [step("a", count)], command=f"{litter}; {WRITE}", name=name)
        team.finish()
        sizes.append(sum(path.stat().st_size for path in (cli.home / "work").rglob("*") if path.is_file()))

    assert sizes[1] < sizes[0] + 100_000


def test_a_full_disk_uses_no_attempt_and_the_worker_makes_room(cli):
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", cli.outside]).returncode:
        pytest.skip("This system does not let a process mount a small disk of its own")
    team, work = Team(cli), cli.home / "work"
    work.mkdir(exist_ok=True)
    script = 'mount -t tmpfs -o size=4m none "$1" && exec "$2" worker --slots 1'
    team.start("one", ["unshare", "-rm", "sh", "-c", script, "sh", str(work), COMMAND], {})
    fill = '[ "$WAVECARD_ATTEMPT" != 1 ] || head -c 8000000 /dev/zero > "$TMPDIR/fill" || exit 1'

    submit(team, [step("a")], command=f"{fill}; {WRITE}", attempts=1)
    team.finish()

    assert team.outcomes() == ["interrupted", "done"]
    assert "disk was full" in cli.attempts("a")[0]["reason"]
