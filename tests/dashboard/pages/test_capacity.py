"""A job is told how many of its slots it can really use."""

from datetime import timedelta

import pytest
from django.db.models import F

from coordination.models import Agent, Attempt
from coordination.queries import capacity, heartbeats
from coordination.results import reports
from coordination.rules.outcomes import Outcome
from dashboard.cli.watch import Bar
from tests.dashboard.pages.conftest import words
from tests.support.plans import step

JOB = "/jobs/job/"


def test_more_slots_than_the_worker_has_are_not_called_in_force(line, ada):
    line.submit([step("draft", 161)])
    heartbeats.check_in("one", "box", 1, 16, None, True)
    line.finish(line.claim())
    Attempt.objects.update(started_at=F("ended_at") - timedelta(minutes=3))

    page = words(ada.post(f"{JOB}limits/", {"slots": "100"}, follow=True))
    assert "Only 16 attempts can run at once: its worker has 16 slots." in page
    assert "in force" not in page
    assert "0 of 16 in use" in page
    assert "Time left About 30 min" in page

    seen = ada.get(JOB)
    heartbeats.check_in("two", "box", 2, 64, None, True)
    page = words(ada.poll(seen))
    assert "its 2 workers have 80 slots" in page
    assert "Time left About 6 min" in page


@pytest.mark.parametrize(
    ("shared", "own", "usable"),
    [([], [], 100), ([16, 200], [], 100), ([200], [8], 8), ([16, capacity.GROWING], [], 100)],
)
def test_the_workers_that_take_a_job_set_its_limit(line, shared, own, usable):
    job = line.submit([step("draft")], slots=100)
    for number, (slots, job_id) in enumerate([(n, None) for n in shared] + [(n, job.pk) for n in own]):
        heartbeats.check_in(str(number), "box", number, slots, job_id, True)
    report = reports.summary(job)
    assert (report["slots"], report["usable_slots"]) == (100, usable)
    assert bool(report["slots_notice"]) == (usable < 100)


def test_an_agents_own_limit_counts_once_nothing_else_is_left(line):
    agents = {"wide": {"command": "true"}, "narrow": {"command": "true", "slots": 2}}
    steps = [step("first", agent="wide"), step("second", 9, agent="narrow", needs=["first"])]
    job = line.submit(steps, agents=agents, slots=8)
    assert capacity.of_job(job).notice == ""
    line.run()
    assert capacity.of_job(job).notice == "Only 2 attempts can run at once: the plan gives narrow 2 slots."


def test_an_outage_is_named_long_before_it_goes_on_the_card(line, ada, capsys):
    job = line.submit([step("draft", 2)])
    line.end(line.claim(), Outcome.OUTAGE, "The provider could not be reached")
    notice = "The provider could not be reached, so the agent script waits and tries again."

    bar = Bar(job, staying=False)
    bar.draw("running")
    bar.draw("running")

    assert capsys.readouterr().out.count(notice) == 1
    assert reports.summary(job)["slots_notice"] == notice
    assert notice in words(ada.get(JOB))
    Agent.objects.update(paused_until=None)
    line.finish(line.claim())
    assert reports.summary(job)["slots_notice"] == ""
