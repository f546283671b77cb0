"""The races around a lease, each held open at its worst moment."""

from datetime import timedelta

import psycopg
import pytest
from django.db import connection
from django.utils import timezone

from coordination.actions import leases
from coordination.db import advisory
from coordination.models import Attempt
from tests.support.plans import step
from tests.support.services import wait_for


@pytest.fixture
def shared(transactional_db):
    if connection.vendor == "sqlite":
        pytest.skip("SQLite has neither outages nor row locks: this runs with --postgres")


def test_after_an_outage_a_worker_gets_to_renew_before_its_leases_are_taken(shared, line, monkeypatch):
    line.submit([step("a", 2)])
    back, dead = line.claim().attempt, line.claim().attempt
    Attempt.objects.update(lease_until=timezone.now() - timedelta(minutes=5))
    monkeypatch.setattr(leases.time, "sleep", lambda _: leases.renew([back.pk], 60))

    leases.expire_patiently(leases.overdue())

    assert dict(Attempt.objects.values_list("pk", "outcome")) == {back.pk: "running", dead.pk: "lost"}


def test_a_row_that_a_change_holds_keeps_no_other_lease_waiting(shared, line):
    line.submit([step("a", 2)])
    held, free = line.claim().attempt.pk, line.claim().attempt.pk

    with psycopg.connect(**connection.get_connection_params()) as other:
        other.execute("UPDATE coordination_attempt SET stop = 'Cancelled.' WHERE id = %s", [held])
        assert leases.renew([held, free], 60) == {free}


def test_a_worker_that_froze_in_the_middle_of_a_batch_loses_the_lock(shared, line, monkeypatch):
    line.submit([step("a")])
    frozen = psycopg.connect(**connection.get_connection_params())
    frozen.autocommit = True
    frozen.execute("SET idle_in_transaction_session_timeout = '50ms'")
    frozen.pgconn.enter_pipeline_mode()
    for sql in (b"BEGIN", advisory.TAKE_EVERYTHING.encode()):
        frozen.pgconn.send_query_params(sql, None)
    frozen.pgconn.send_flush_request()
    frozen.pgconn.flush()

    def holding(seconds=0):
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT 1 FROM pg_stat_activity JOIN pg_locks USING (pid) WHERE pid = %s "
                "AND locktype = 'advisory' AND now() - state_change > %s * interval '1 s'",
                [frozen.info.backend_pid, seconds],
            )
            return cursor.fetchone()

    wait_for(lambda: holding(0.3), "the server's own timeout to pass it by")
    advisory.evict_frozen()
    assert holding()  # 30 s have not passed

    with monkeypatch.context() as patch:
        patch.setitem(advisory.SETTINGS, "idle_in_transaction_session_timeout", "250ms")
        advisory.evict_frozen()
    assert line.claim()
    frozen.close()
