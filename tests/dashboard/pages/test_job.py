import io
import re
import zipfile
from datetime import timedelta
from decimal import Decimal
from html import unescape

import pytest
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from coordination.models import Attempt, Order
from coordination.rules.outcomes import Outcome
from dashboard.pages.presenters import figures
from dashboard.pages.presenters.reading import address
from tests.dashboard.pages import scenes
from tests.dashboard.pages.conftest import words
from tests.support.plans import step

JOB = "/jobs/job/"


def squares(response):
    found = re.findall(r'<a class="mark (\w+)" href="([^"]+)" title="([^"]+)"', response.text)
    return [(mark, unescape(url), unescape(title)) for mark, url, title in found]


def titles(response):
    return [title for _, _, title in squares(response)]


def test_the_grid_has_a_square_for_each_order_that_leads_to_it(line, viewer):
    scenes.settled(line, 3)
    assert squares(viewer.get(JOB)) == [
        (mark, f"{JOB}orders/{line.order(key).pk}/", f"{key}: {mark}")
        for key, mark in {
            "draft/1": "stuck",
            "draft/2": "stuck",
            "draft/3": "done",
            "index": "waiting",
        }.items()
    ]


def test_it_gives_progress_spend_first_tries_and_causes(line, viewer):
    scenes.settled(line, budget=10)
    page = viewer.read(JOB)
    assert "Progress 4 of 7 orders" in page
    assert "Spent $2.00 of $10.00" in page
    assert "Passed at first try 66% 4 of 6 tried" in page
    assert "Why attempts failed Too short 4" in page
    plot = viewer.get(JOB).context["plot"]
    assert (plot.done.split()[-1], plot.cost.split()[-1]) == ("100.0,42.9", "100.0,80.0")


def test_an_interruption_is_not_a_first_try(line, viewer):
    line.submit([step("draft")])
    line.end(line.claim(), Outcome.RELEASED)
    line.run()
    assert "Passed at first try 100% 1 of 1 tried" in viewer.read(JOB)


def test_time_left_follows_from_attempts_so_far_and_the_slots(line, viewer):
    line.submit([step("draft", 9)], slots=2)
    assert "Time left Not known yet" in viewer.read(JOB)
    line.finish(line.claim())
    Attempt.objects.update(started_at=F("ended_at") - timedelta(minutes=3))
    assert "Time left About 12 min" in viewer.read(JOB)


def test_slots_show_what_runs_and_its_progress_reaches_a_poll(line, viewer):
    line.submit([step("draft", 3)], slots=2)
    line.claim()
    seen = viewer.get(JOB)
    assert "Slots 1 of 2 in use draft/1 script" in words(seen)
    assert viewer.poll(seen).status_code == 204
    Attempt.objects.update(progress="Half way")
    assert "Half way" in viewer.poll(seen).text


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({"status": "stuck"}, ["draft/1: stuck", "draft/2: stuck"]),
        ({"status": "approved"}, ["draft/3: approved"]),
        ({"status": "done"}, []),
        ({"q": "INDEX"}, ["index: waiting"]),
        ({"q": "/2", "cause": "Too short"}, ["draft/2: stuck"]),
        ({"q": "%\0", "wave": "x", "end": "9" * 40}, []),
    ],
)
def test_search_and_filters_narrow_the_grid(line, viewer, query, found):
    scenes.settled(line, 3)
    line.answer("accept")
    assert titles(viewer.get(JOB, query)) == found


def test_an_operator_pauses_resumes_sets_limits_and_cancels(line, ada):
    line.submit([step("draft")])
    for command, state in [("pause", "paused"), ("resume", "running")]:
        ada.post(f"{JOB}steer/", {"command": command})
        assert line.state() == state
    ada.post(f"{JOB}limits/", {"slots": "7", "budget": "12.50"})
    ada.post(f"{JOB}limits/", {"slots": "8", "budget": ""})
    assert (line.job.slots, line.job.budget) == (8, Decimal("12.50"))
    ada.post(f"{JOB}steer/", {"command": "cancel"})
    assert "job was cancelled" in words(ada.post(f"{JOB}steer/", {"command": "resume"}, follow=True))
    history = ada.read(f"{JOB}history/", q="ada")
    assert "ada cancelled the job" in history
    assert "ada set slots to 7 and the budget to $12.50" in history
    assert "submitted" not in history


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        ({"slots": "0"}, "Slots must be from 1"),
        ({"slots": "many"}, "Slots are a whole number"),
        ({"budget": "NaN"}, "a budget is a sum"),
        ({"budget": "5"}, "the price of cheap is unknown"),
    ],
)
def test_bad_limits_are_refused_with_the_cause(line, ada, fields, told):
    agents = {"cheap": {"model": "openai:unheard-of", "base_url": "http://127.0.0.1:9/v1"}}
    line.submit([step("draft")], agents=agents, slots=3)
    assert told in words(ada.post(f"{JOB}limits/", fields, follow=True))
    assert (line.job.slots, line.job.budget) == (3, None)


def test_the_zip_holds_what_is_approved_and_names_deletions(line, viewer):
    def download(**query):
        archive = zipfile.ZipFile(io.BytesIO(viewer.get(f"{JOB}results.zip", query).getvalue()))
        return {name: archive.read(name).decode() for name in archive.namelist()}

    line.submit([step("draft", writes=["blå.txt", "old.txt"])], {"old.txt": "old"})
    line.finish(line.claim(), {"blå.txt": "ny", "old.txt": None})
    files = {"blå.txt": "ny", "wavecard-deleted.txt": "old.txt\n"}
    assert (download(), download(unapproved="")) == ({}, files)
    line.answer("accept")
    assert download() == files


def test_no_page_makes_more_queries_for_a_larger_job(line, ada):
    def queries(name, count):
        accept, failure = scenes.settled(line, count, name=name, sample={"one_in": 2})
        job = f"/jobs/{name}/"
        order = f"{job}orders/{line.order('draft/1').pk}/"
        counts = []
        for url in ("/", "/jobs/", job, f"{job}history/", address(accept), address(failure), order):
            ada.get(url)  # fills the caches of plans and trees
            with CaptureQueriesContext(connection) as captured:
                ada.get(url)
            counts.append(len(captured))
        line.job.delete()
        return counts

    assert queries("small", 12) == queries("large", 40)


def test_in_a_job_of_50000_orders_a_stuck_one_is_two_clicks_away(line, viewer):
    line.submit([step("draft", 2)], attempts=1)
    line.run(failing=["draft/2"])
    first = line.order("draft/1")
    with connection.cursor() as cursor:  # issuing them would take ten seconds
        columns = [f.column for f in Order._meta.concrete_fields if f.name not in ("id", "key", "position")]
        copied = ", ".join(map(connection.ops.quote_name, columns))
        cursor.execute(
            f"""WITH RECURSIVE series(n) AS (SELECT 3 UNION ALL SELECT n + 1 FROM series WHERE n < 50000)
            INSERT INTO coordination_order ("key", "position", {copied})
            SELECT 'draft/' || n, "position" + n - 1, {copied}
            FROM series, coordination_order WHERE id = %s""",
            [first.pk],
        )
    response = viewer.get(JOB)
    assert len(response.content) < 150_000
    assert len(squares(response)) == 250
    ((_, url, title),) = [square for square in squares(response) if square[0] == "stuck"]
    assert title == "1 stuck, 199 done"
    closer = titles(viewer.get(url))
    assert (len(closer), closer[1]) == (200, "draft/2: stuck")


def test_in_a_large_job_the_share_and_the_plot_rest_on_every_nth_attempt(line, viewer, monkeypatch):
    monkeypatch.setattr(figures, "EXACT", 4)
    line.submit([step("draft", 12)])
    line.run()

    assert "Passed at first try 100% 4 of 4 sampled" in viewer.read(JOB)
    assert viewer.get(JOB).context["plot"].done.split()[-1] == "100.0,0.0"


def test_a_card_has_one_banner_in_whatever_order_its_items_came(line, grace):
    line.submit([step("draft", 2), step("polish", needs=["draft/1"])])
    line.run(failing=["draft/2"])
    line.answer("accept")
    line.run()
    line.answer("failure")
    line.run()
    assert [item.wave.number for item in line.job.items.pending().order_by("pk")] == [2, 1]
    assert re.findall(r"Wave (\d) has (\d) item", grace.read(JOB)) == [("1", "1"), ("2", "1")]
