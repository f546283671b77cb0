import json
import logging
from datetime import timedelta

import pytest
from django.core import checks
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from coordination.errors import BadInput
from coordination.models import Worker
from coordination.queries import heartbeats
from dashboard import environment
from dashboard.monitoring.logs import JsonLines
from tests.dashboard.conftest import browser, program
from tests.support.plans import step


@pytest.fixture(autouse=True)
def _quick_static_files(settings):
    settings.WHITENOISE_AUTOREFRESH = True


def test_the_metrics_count_orders_items_money_and_slots(line):
    line.submit([step("a", 3)], budget=5, attempts=1)
    line.run(failing=["a/1"], cost=0.5)
    heartbeats.check_in("one", "box", 1, 4, None, True, hold_up="Its disk is full.")

    families = text_string_to_metric_families(program("viewer").get("/metrics").text)
    figures = {
        (s.name.removeprefix("wavecard_"), *s.labels.values()): s.value for f in families for s in f.samples
    }

    assert figures.pop(("stored_bytes",)) > 0
    assert (
        figures.pop(("oldest_item_timestamp_seconds", "job", "open"))
        == line.items()[0].created_at.timestamp()
    )
    assert figures == {
        ("orders", "job", "done"): 2,
        ("orders", "job", "stuck"): 1,
        ("attempts", "job", "done"): 2,
        ("attempts", "job", "failed"): 1,
        ("items", "job", "open"): 2,
        ("spent_dollars", "job"): 1.5,
        ("unpriced_attempts", "job"): 0,
        ("budget_dollars", "job"): 5,
        ("workers",): 1,
        ("workers_held_up",): 1,
        ("slots",): 4,
        ("slots_busy",): 0,
    }


def test_the_page_lists_workers_with_their_load_and_their_troubles(line):
    assert "No workers" in browser("viewer").get("/workers/").text
    line.submit([step("a", 3)])
    line.claim()
    heartbeats.check_in(
        "worker", "box", 1, 4, None, True, lacks={"1": "job, writer: <b>claude</b> is missing"}
    )
    heartbeats.check_in("gone", "attic", 2, 8, None, True, hold_up="Its disk is full.")
    Worker.objects.filter(name="gone").update(alive_until=timezone.now() - timedelta(hours=1))

    page = browser("viewer").get("/workers/").text

    assert page.index("1 of 4 slots busy") < page.index("attic") < page.index("Silent")
    assert "It cannot run job, writer: &lt;b&gt;claude" in page
    assert "disk is full" not in page


SAFE = {
    "URL": "https://cards.example.org",
    "BROKER_URL": "redis://:secret@cache/0",
    "EMBEDDED": False,
    "SANDBOX": "require",
    "LEASE": 60,
    "key": "0123456789abcdef" * 2,
    "database": "postgres://wavecard:secret@db/wavecard",
}


@pytest.mark.filterwarnings("ignore:Overriding setting DATABASES")
@pytest.mark.parametrize(
    ("unsafe", "warnings"),
    [
        ({}, []),
        ({"URL": "http://localhost:8400"}, []),
        ({"BROKER_URL": "memory://", "EMBEDDED": True, "database": "", "URL": ""}, []),
        ({"URL": "http://cards.example.org"}, ["W001"]),
        ({"key": "change-me"}, ["W002"]),
        ({"database": "postgres://wavecard@db/wavecard"}, ["W003"]),
        ({"BROKER_URL": "redis://cache/0"}, ["W004"]),
        ({"database": ""}, ["W005"]),
        ({"SANDBOX": "off"}, ["W006"]),
        ({"LEASE": 5}, ["W007"]),
    ],
)
def test_each_unsafe_setting_has_its_warning(settings, monkeypatch, unsafe, warnings):
    monkeypatch.delenv("PGPASSWORD", raising=False)
    values = SAFE | unsafe
    settings.SECRET_KEY = values.pop("key")
    settings.DATABASES = {"default": environment.database(values.pop("database"), settings.WAVECARD_HOME)}
    for name, value in values.items():
        setattr(settings, f"WAVECARD_{name}", value)

    found = checks.run_checks(tags=["security"], include_deployment_checks=True)

    assert [each.id for each in found if "wavecard" in each.id] == [f"wavecard.{name}" for name in warnings]


@pytest.mark.parametrize("url", ["localhost:6379", "amqp://:s3cret@host/", "redis://:s3cret@host:port/0"])
def test_a_wrong_broker_is_refused_by_name_without_its_password(monkeypatch, url):
    monkeypatch.setenv("WAVECARD_BROKER_URL", url)
    with pytest.raises(BadInput, match="WAVECARD_BROKER_URL") as refusal:
        environment.broker()
    assert "s3cret" not in str(refusal.value)


def test_a_log_record_is_one_line_whatever_its_text():
    error = ValueError('two\n"lines"')
    record = logging.LogRecord(
        "workers", logging.ERROR, "", 1, "Failed: %s", (error,), (ValueError, error, None)
    )

    (line,) = JsonLines().format(record).splitlines()

    fields = json.loads(line)
    assert (fields["level"], fields["message"]) == ("error", 'Failed: two\n"lines"')
    assert "ValueError" in fields["traceback"]
