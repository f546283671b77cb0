"""`make chaos` runs the long form. The seed fixes the faults' order and moments, but not the scheduler's."""

import json
import os
import re
import shutil
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from tests.chaos import faults
from tests.chaos.storm import JOBS, Storm
from tests.support.team import Team, until

LONG = os.environ.get("WAVECARD_TEST_CHAOS") == "long"
SEED = int(os.environ.get("WAVECARD_TEST_SEED", 1))
# While no file may grow, a worker's log cannot either. `logging` reports that, and ends with a call stack.
CRASH = re.compile(r"Traceback(?!.{0,8000}?Call stack:)", re.DOTALL)

pytestmark = pytest.mark.timeout(3600 if LONG else 600)


def test_a_team_comes_through_every_fault(team, postgres):
    # A worker that is frozen in a change holds its lock until its session is ended: by default, for 30 s.
    team.cli.env["WAVECARD_DATABASE_URL"] += "?options=-c%20idle_in_transaction_session_timeout%3D8s"
    storm = Storm(team, postgres, 2000 if LONG else 112, faults.TEAM * (3 if LONG else 1), SEED)
    weather(storm, ["one", "two", "celery"])
    assert len(team.cli.lines("starts")) > len(team.cli.lines("ends"))  # agents were ended at work


def test_the_embedded_stack_comes_through_every_kill(cli):
    storm = Storm(Team(cli), None, 2000 if LONG else 52, faults.EMBEDDED * (5 if LONG else 1), SEED)
    weather(storm, ["one"])


def weather(storm, machines):
    began = time.monotonic()
    storm.start(machines)
    storm.blow()
    seconds = time.monotonic() - began
    until(lambda: not left_running(storm.cli), "the last of the agents' processes to end")
    assert [process.stop() for process in storm.workers.values()] == [0] * len(machines)
    judge(storm)
    print(
        f"\n{storm.orders} orders in {seconds:.0f} s, seed {SEED}: {len(storm.cli.lines('starts'))} starts,",
        f"{storm.struck.total()} faults, {len(storm.decisions)} decisions,",
        dict(Counter(storm.team.outcomes())),
    )


def judge(storm):
    cli = storm.cli
    assert cli.lines("breaches") == []
    assert len(set(starts := cli.lines("starts"))) == len(starts)
    assert "lost" in storm.team.outcomes()  # the faults did strike
    early = cli.lines("ends")[: storm.orders // 2 - 1]
    assert {line.split()[1] for line in early} == set(JOBS)  # they ran side by side
    for job in JOBS:
        judge_job(storm, job)
    assert [each.output for each in cli.started if CRASH.search(each.output)] == []


def judge_job(storm, job):
    cli = storm.cli
    keys = {f"{step}/{number + 1}" for step in "ab" for number in range(storm.per_step)}
    events = [json.loads(line) for line in cli("log", job, "--json").stdout.splitlines()]
    status = cli.json("status", job)

    assert {order["id"]: (order["status"], order["approved"]) for order in status["orders"]} == dict.fromkeys(
        keys, ("done", True)
    )

    # Each order was accepted once, and its file is from an attempt that the agent saw through.
    accepted = Counter(
        e["order"] for e in events if e["kind"] == "attempt.ended" and e["data"]["outcome"] == "done"
    )
    assert accepted == dict.fromkeys(keys, 1)
    files = cli.exported(job=job)
    shutil.rmtree(cli.folder / "exported")  # the next job has the same paths
    assert {path: text.split()[0] for path, text in files.items()} == {f"{key}.txt": key for key in keys}
    assert {f"end {job} {text.strip()}" for text in files.values()} <= set(cli.lines("ends"))

    assert 0 < storm.paid_at_first_cap[job] <= storm.cents
    assert len(cli.lines(f"paid-{job}")) <= round(status["spent"] * 100)

    decided = {e["data"]["item"]: e["data"]["answer"] for e in events if e["kind"] == "decision"}
    assert decided == {item: answer for (its, item), answer in storm.decisions.items() if its == job}
    assert {"raise", "accept"} <= set(decided.values())

    cli("verify", job)


def left_running(cli):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("OUT") == str(cli.outside):
                found.append(process)
    return found
