"""The races around a lease, each held open at its worst moment."""

import threading
from dataclasses import replace
from datetime import timedelta

import psycopg
import pytest
from django.db import connection
from django.utils import timezone

from coordination import gate
from coordination.line import claims, leases
from coordination.models import Attempt
from tests.support.plans import step
from tests.support.services import wait_for
from workers.worker import Worker


@pytest.fixture
def shared(transactional_db):
    if connection.vendor == "sqlite":
        pytest.skip("SQLite has neither outages nor row locks: this runs with --postgres")


def test_after_an_outage_a_worker_gets_to_renew_before_its_leases_are_taken(shared, line, monkeypatch):
    line.submit([step("a", 2)])
    back, dead = line.claim().attempt, line.claim().attempt
    Attempt.objects.update(lease_until=timezone.now() - timedelta(minutes=5))
    monkeypatch.setattr(leases.time, "sleep", lambda _: leases.renew([back.pk], 60))

    leases.expire_patiently()

    assert dict(Attempt.objects.values_list("pk", "outcome")) == {back.pk: "running", dead.pk: "lost"}


def test_a_row_that_a_change_holds_keeps_no_other_lease_waiting(shared, line):
    line.submit([step("a", 2)])
    held, free = line.claim().attempt.pk, line.claim().attempt.pk

    with psycopg.connect(**connection.get_connection_params()) as other:
        other.execute("UPDATE coordination_attempt SET stop = 'Cancelled.' WHERE id = %s", [held])
        assert leases.renew([held, free], 60) == {free}


def test_a_worker_that_froze_in_the_middle_of_a_batch_loses_the_gate(shared, line):
    line.submit([step("a")])
    frozen = psycopg.connect(**connection.get_connection_params())
    frozen.autocommit = True
    frozen.execute("SET idle_in_transaction_session_timeout = '50ms'")
    frozen.pgconn.enter_pipeline_mode()
    for sql in (b"BEGIN", b"SELECT id FROM coordination_gate FOR UPDATE"):
        frozen.pgconn.send_query_params(sql, None)
    frozen.pgconn.send_flush_request()
    frozen.pgconn.flush()

    def holding(seconds=0):
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT 1 FROM pg_stat_activity WHERE pid = %s AND backend_xid IS NOT NULL "
                "AND now() - state_change > %s * interval '1 s'",
                [frozen.info.backend_pid, seconds],
            )
            return cursor.fetchone()

    wait_for(lambda: holding(0.3), "the server's own timeout to pass it by")
    gate.evict_frozen()
    assert holding()  # 30 s have not passed

    with connection.cursor() as cursor:
        cursor.execute("SET idle_in_transaction_session_timeout = '250ms'")
        gate.evict_frozen()
        cursor.execute("RESET idle_in_transaction_session_timeout")
    assert line.claim()
    frozen.close()


@pytest.fixture
def worker(transactional_db):
    worker = Worker(slots=1)
    yield worker
    worker.close()


def work(worker):
    thread = threading.Thread(target=lambda: (worker.work(), connection.close()))
    thread.start()
    thread.join()


def test_a_worker_that_was_frozen_right_after_its_claim_does_not_start_the_agent(
    worker, line, monkeypatch, tmp_path
):
    agent = {"command": f"touch {tmp_path}/started", "writable": [str(tmp_path)]}
    line.submit([step("a")], agents={"script": agent})
    stale = claims.claim(replace(worker.claimant, lease=-1))
    monkeypatch.setattr(claims, "claim", lambda *_: [stale.pop()] if stale else [])

    work(worker)

    assert not (tmp_path / "started").exists()
    assert Attempt.objects.get().outcome == "lost"


def test_an_output_that_cannot_be_stored_is_an_interruption_with_its_cause(worker, line, monkeypatch):
    def gone(digest):
        raise FileNotFoundError("the cache was emptied")

    line.submit([step("a")])
    monkeypatch.setattr(worker.site.cache, "read", gone)

    work(worker)

    attempt = Attempt.objects.earliest("pk")
    assert (attempt.outcome, attempt.output) == ("interrupted", "")
    assert "the cache was emptied" in attempt.reason
