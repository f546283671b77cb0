"""A large batch and its card are worked out without the lock, after the hand-in that settled its wave."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from coordination.actions import steering
from coordination.advance import advance, put_up_cards
from coordination.cards import sync
from coordination.models import Batch
from coordination.results import reports
from coordination.results.verify import verify_job
from coordination.review import batches
from tests.support.plans import step


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(batches, "LARGE", 2)


def settle(line, **keys):
    line.submit([step("a", 3), step("b", needs=["a"])], **keys)
    line.run()


def test_the_job_counts_as_running_until_its_card_is_up(line):
    settle(line)
    assert (line.items(), reports.state(line.job)) == ([], "running")
    assert not Batch.objects.exists()

    put_up_cards(line.job)
    item, seq = line.item("accept"), line.job.seq
    assert (item.count, reports.state(line.job)) == (3, "waiting")
    advance(line.job)
    assert line.job.seq == seq  # it is the card that a pass would have put up


def test_a_plan_that_approves_goes_on(line):
    settle(line, approve="auto")
    put_up_cards(line.job)
    line.run()
    assert reports.state(line.job) == "finished"
    assert not verify_job(line.job)


@pytest.mark.parametrize("change", [lambda job: steering.steer_job(job, "cancel", "owner"), advance])
def test_a_change_during_the_description_wins(line, change):
    settle(line)
    read_before = line.job
    change(line.job)
    items = line.items()
    put_up_cards(read_before)
    assert (line.items(), line.job.cards_due) == (items, False)


def test_describing_a_card_takes_no_query_for_each_output(line):
    def statements(count):
        line.submit([step("a", count), step("b", needs=["a"])], name=f"job-{count}")
        line.run()
        put_up_cards(line.job)
        with CaptureQueriesContext(connection) as queries:
            sync.due_items(line.job)
        return len(queries)

    assert statements(4) == statements(12)
