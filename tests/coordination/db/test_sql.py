"""Plain SQL gives and stores exactly what the ORM would, and Django sees all of it."""

import sqlite3
from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import connection
from django.forms import model_to_dict
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from coordination.actions.hand_in import hand_in
from coordination.db import bulk, locking, sql
from coordination.errors import Refused
from coordination.maintenance.upgrades import ensure_migrated
from coordination.models import Agent, Attempt, Job, Order, Step, Wave
from tests.support.plans import step


@pytest.mark.parametrize("model", [Job, Agent, Wave, Step, Order, Attempt])
def test_instances_are_those_that_the_orm_gives(line, model):
    line.submit([step("a", 2), step("b", needs=["a"])], budget=123456.25)
    line.run(failing=["a/1"], cost=0.1)

    def described(instances):
        """Tells 1 from True, and 0.1 from 0.100000."""
        fields = sql.stored_fields(model)
        values = [getattr(each, field.attname) for each in instances for field in fields]
        return [(type(value), str(value)) for value in values]

    expected = list(model.objects.order_by("pk"))
    assert expected
    assert described(sql.by_id(model, [None, 0, *(each.pk for each in expected)]).values()) == described(
        expected
    )


def test_lists_moments_and_text_are_bound_as_values(line):
    job = line.submit([step("a")])
    statement = "SELECT :text FROM coordination_job WHERE id IN (:ids) AND created_at <= :until"
    text = "100% ':ids' %s"

    assert sql.rows(statement, text=text, ids=[0, job.pk], until=job.created_at) == [(text,)]
    assert sql.rows(statement, text=text, ids=[], until=job.created_at) == []
    assert (
        sql.rows(statement, text=text, ids=[job.pk], until=job.created_at - timedelta(microseconds=1)) == []
    )


@pytest.mark.parametrize("orders", [5, 500])
def test_a_claim_and_a_hand_in_take_the_same_statements_at_any_size(line, orders):
    line.submit([step("a", orders)])
    line.finish(line.claim())  # the first also fills the caches, and learns the price

    with CaptureQueriesContext(connection) as claiming:
        claim = line.claim()
    work = line.work_of(claim)
    with CaptureQueriesContext(connection) as handing_in:
        assert hand_in(claim.attempt.pk, work)

    # Two of each open and end the transaction. PostgreSQL takes two more for the lock.
    lock = 2 * (connection.vendor == "postgresql")
    assert (len(claiming), len(handing_in)) == (14 + lock, 16 + lock)


def test_a_change_has_its_timeouts_unless_the_url_gives_others(transactional_db, monkeypatch):
    if connection.vendor == "sqlite":
        pytest.skip("These are PostgreSQL's settings: this runs with --postgres")
    both = "SELECT current_setting('idle_in_transaction_session_timeout'), current_setting('lock_timeout')"
    with locking.locked():
        assert sql.rows(both) == [("30s", "1min")]
    assert sql.rows(both) == [("0", "0")]  # nothing stays behind in a session that a pooler may share

    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "options", "-c lock_timeout=0")
    with locking.locked():
        assert sql.rows(both) == [("30s", "0")]


def test_a_sqlite_that_is_too_old_is_refused_at_the_start(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Refused, match=r"has SQLite 3\.34\.1, and Wavecard needs 3\.35 or later"):
        ensure_migrated()


def test_rows_read_back_as_they_were_written(line):
    job = line.submit([step("a")])
    fields = {
        "job": job,
        "order": line.order("a"),
        "round": 1,
        "outcome": "failed",
        "reason": "100% 'é' \\u0000 \U0001f30a",
    }
    attempts = [Attempt(number=n, bases=["x"], cost=Decimal("0.000125"), score=1.5, **fields) for n in (2, 1)]
    bulk.create_all(attempts)
    assert list(map(model_to_dict, Attempt.objects.order_by("pk"))) == list(map(model_to_dict, attempts))

    attempt = attempts[0]
    attempt.cost, attempt.premises, attempt.ended_at = None, {"r": {"f": True}}, timezone.now()
    bulk.save_all(attempts, "cost", "premises", "ended_at")
    assert list(map(model_to_dict, Attempt.objects.order_by("pk"))) == list(map(model_to_dict, attempts))
