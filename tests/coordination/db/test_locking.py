"""Changes to separate jobs on PostgreSQL, each held open at its worst moment."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from django.db import connection

from coordination.actions import claims
from coordination.actions.hand_in import hand_in
from coordination.actions.submit import submit
from coordination.db import sql, store
from coordination.db.events import record_event
from coordination.db.group_commit import GroupCommit
from coordination.db.locking import locked
from coordination.maintenance import deleting
from coordination.models import Job
from coordination.results.verify import verify_job
from coordination.rules.files import digest
from tests.support.plans import step, write_plan
from tests.support.services import wait_for
from workers.validate_plan import prepare

WAITING = """
SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'
"""


@pytest.fixture
def aside(transactional_db):
    """Runs a function on another thread, with a connection of its own."""
    if connection.vendor == "sqlite":
        pytest.skip("SQLite has one lock for all jobs: this runs with --postgres")

    def run(function, *arguments):
        try:
            return function(*arguments)
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as threads:
        yield lambda *call: threads.submit(run, *call)


@contextmanager
def held_open(aside, job, change=lambda: None):
    """Makes a change to the job on another thread, and lets it end only after the block."""
    made, may_end = threading.Event(), threading.Event()

    def hold():
        with locked(job):
            change()
            made.set()
            may_end.wait()

    holder = aside(hold)
    try:
        wait_for(lambda: made.is_set() or holder.done(), "the change")
        yield
    finally:
        may_end.set()
        holder.result()


def test_a_held_job_stops_its_own_changes_but_no_other_jobs(aside, line):
    held = line.submit([step("a", 3)], name="held")
    waiting = line.claim()
    send = GroupCommit(lambda requests: [hand_in(*request) for request in requests])

    with held_open(aside, held, lambda: store.put(b"Worked on a/1.\n")):  # also the other job's log
        late = aside(send, held.pk, (waiting.attempt.pk, line.work_of(waiting)))
        free = line.submit([step("a", 2)], name="free")
        first, second = claims.claim(line.claimant, 4)
        assert (first.attempt.job, second.attempt.job) == (free, free)
        assert send(free.pk, (first.attempt.pk, line.work_of(first)))
        assert not late.done()

    assert late.result()
    assert line.claim().attempt.job == held
    assert verify_job(free) == verify_job(held) == []


def test_a_delete_cannot_free_a_file_that_another_job_is_storing(aside, line):
    gone = line.submit([step("a")], name="gone")
    line.run(files=lambda order: {"a.txt": "in both", "own.txt": "in one"})
    kept = line.submit([step("a")], name="kept")
    claim = line.claim()

    with held_open(aside, kept, lambda: line.finish(claim, {"a.txt": "in both"})):
        deleted = aside(deleting.delete, gone)
        wait_for(lambda: sql.rows(WAITING) or deleted.done(), "the delete to reach the lock")
        assert not deleted.done()

    assert digest(b"in one") in deleted.result().digests
    assert store.read(digest(b"in both")) == b"in both"
    assert verify_job(kept) == []


def test_jobs_that_store_the_same_files_in_opposite_orders_do_not_deadlock(aside, line):
    jobs = [line.submit([step("a")], name=name) for name in ("one", "two")]
    halfway = threading.Barrier(2, timeout=30)

    def put_both(job, first, second):
        with locked(job):
            store.put(first)
            halfway.wait()
            store.put(second)

    for change in [aside(put_both, jobs[0], b"x", b"y"), aside(put_both, jobs[1], b"y", b"x")]:
        change.result()
    assert [store.read(digest(data)) for data in (b"x", b"y")] == [b"x", b"y"]


def test_first_submits_of_one_name_make_one_job(aside, line):
    path = write_plan(line.folder, [step("a", 2)], None)
    submissions = [prepare(path) for _ in range(4)]

    jobs = [each.result() for each in [aside(submit, submission, "owner") for submission in submissions]]

    assert set(jobs) == {Job.objects.get()}
    assert jobs[0].events.filter(kind="job.submitted").count() == 1


def test_a_change_cannot_reach_a_job_that_it_did_not_name(aside, line):
    one, two = (line.submit([step("a")], name=name) for name in ("one", "two"))

    with locked(one):
        with pytest.raises(RuntimeError, match=f"lock of job {two.pk}"):
            record_event(two, "noted")
        with pytest.raises(RuntimeError, match=f"lock of job {two.pk}"), locked(two):
            pass
        with pytest.raises(RuntimeError, match="lock everything"), locked():
            pass
