"""A worker in this process, whose own parts fail. Only a person has its agent run again for that."""

import errno
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from django.db import OperationalError, connection

from coordination.actions import claims
from coordination.db import disks, store
from coordination.db.group_commit import GroupCommit
from coordination.models import Attempt
from dashboard.cli import watch
from tests.model_server import ModelServer
from tests.support.plans import step
from workers import checker, disk_space, faults
from workers.agents import command
from workers.attempts.context import AttemptContext
from workers.worker import Worker

WRITE = 'echo ok > "$WAVECARD_OUTPUT"'


@pytest.fixture
def worker(transactional_db, monkeypatch):
    monkeypatch.setattr(faults, "PAUSE", 0.01)
    monkeypatch.setattr(disk_space, "POLL", 0.01)
    worker = Worker(slots=1)
    yield worker
    worker.close()
    disks.refusing_writes.clear()


@pytest.fixture
def starts(line, tmp_path):
    """Submits one order, and counts the starts of its agent."""
    agent = {"command": f"echo >> {tmp_path}/starts; {WRITE}", "writable": [str(tmp_path)]}
    line.submit([step("a", checks=[{"run": "true"}])], agents={"script": agent})
    return lambda: len((tmp_path / "starts").read_text()) if (tmp_path / "starts").exists() else 0


def work(worker):
    thread = threading.Thread(target=lambda: (worker.work(), connection.close()))
    thread.start()
    thread.join()


def fail(monkeypatch, owner, name, error, times, after=0):
    real, errors = getattr(owner, name), [None] * after + [error] * times

    def failing(*arguments, **options):
        if errors and (due := errors.pop(0)):
            raise due
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, failing)


PLACES = {
    "collecting": (AttemptContext, "collect", 0),
    "the self-check": (checker, "check", 0),
    "laying the clean tree": (AttemptContext, "lay", 1),
    "the re-check": (checker, "check", 1),
    "the hand-in": (GroupCommit, "__call__", 1),
}
PASSING = [
    (OSError(errno.ENOSPC, "No space left on device"), 5),
    (OperationalError("the connection is closed"), 5),
    (KeyError("a bug"), 2),
]


@pytest.mark.parametrize(("error", "times"), PASSING, ids=["no room", "no database", "a bug"])
@pytest.mark.parametrize("name", PLACES)
def test_a_fault_that_passes_costs_nothing(worker, line, starts, monkeypatch, name, error, times):
    owner, method, after = PLACES[name]
    fail(monkeypatch, owner, method, error, times, after)

    work(worker)

    assert (starts(), Attempt.objects.get().outcome) == (1, "done")


@pytest.mark.parametrize("name", PLACES)
def test_a_fault_that_lasts_goes_on_the_card(worker, line, starts, monkeypatch, name):
    owner, method, after = PLACES[name]
    fail(monkeypatch, owner, method, KeyError("a bug"), faults.TRIES + 1, after)

    work(worker)

    item = line.item("failure")
    assert (starts(), line.statuses()) == (1, {"a": "stuck"})
    assert "The worker failed" in item.title
    assert "KeyError('a bug')\nIts agent had already run, and a retry runs it again." in item.detail


def test_the_draft_outlives_a_fault_of_the_recheck(worker, line, starts, monkeypatch):
    fail(monkeypatch, checker, "check", KeyError("a bug"), faults.TRIES, after=1)
    work(worker)
    line.answer("failure", "waive")

    (change,) = store.output(line.order("a").latest.output).changes
    assert store.read(change.after) == b"ok\n"


def test_a_fault_before_the_agent_starts_is_only_an_interruption(worker, line, starts, monkeypatch):
    fail(monkeypatch, command, "run", KeyError("a bug"), 1)
    work(worker)
    assert (starts(), Attempt.objects.get().outcome, line.statuses()) == (0, "interrupted", {"a": "ready"})


def test_a_check_whose_supervisor_dies_runs_again_alone(worker, line, tmp_path):
    agent = {"command": WRITE, "writable": [str(tmp_path)]}
    check = f"mkdir {tmp_path}/once && kill $PPID && sleep 60; true"
    worker.workdir.sandboxed = False  # which would keep the signal in
    line.submit([step("a", checks=[{"run": check}])], agents={"script": agent})

    work(worker)

    assert ((tmp_path / "once").exists(), Attempt.objects.get().outcome) == (True, "done")


def test_a_models_reply_waits_for_room(worker, line, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "scripted")
    with ModelServer(lambda request: "ok") as server:
        agent = {"model": "openai:scripted", "base_url": f"{server.url}/v1", "tools": []}
        line.submit([step("a", checks=[{"run": "true"}])], agents={"model": agent})
        fail(monkeypatch, Path, "write_bytes", *PASSING[0])
        work(worker)

    assert (len(server.requests), Attempt.objects.get().outcome) == (1, "done")


def test_a_worker_that_was_frozen_right_after_its_claim_does_not_start_the_agent(
    worker, starts, monkeypatch, settings
):
    settings.WAVECARD_LEASE = 1
    stale = claims.claim(replace(worker.claimant, lease=-1))
    monkeypatch.setattr(claims, "claim", lambda *_: [stale.pop()] if stale else [])

    work(worker)

    assert (starts(), Attempt.objects.get().outcome) == (0, "lost")


def test_following_a_job_outlives_a_terminal_that_is_a_file_on_a_full_disk(line, monkeypatch, capsys):
    job = line.submit([step("a")], approve="auto")
    line.run()
    fail(monkeypatch, watch, "say", PASSING[0][0], 1)

    assert watch.watch_job(job, threading.Event(), until_idle=True) == 0
    assert "job is finished" in capsys.readouterr().out
