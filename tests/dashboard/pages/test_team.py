from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from coordination.actions.hand_in import hand_in
from coordination.models import Attempt, Note
from coordination.team import messages, notes, records
from tests.coordination.team.test_children import BOOK, spawn, yield_to_children
from tests.coordination.team.test_improving import start
from tests.dashboard.pages.conftest import Visitor, words
from tests.support.plans import step

MARKUP = "<img src=x>"
RECORD = "/jobs/job/records/event/"


@pytest.fixture
def ada(db):
    return Visitor("ada", "operator")


@pytest.fixture
def attempt(line):
    line.submit([step("a", 2)], records={"event": {"data": {"seats": 8, "items": []}}})
    return line.claim().attempt


def share(attempt, base):
    """One of everything, with markup wherever an agent chooses the text."""
    records.read(attempt.pk, "event")
    records.write_as_agent(attempt.pk, records.Write("event", base, {MARKUP: f"{MARKUP}{base}"}, [MARKUP]))
    with pytest.raises(records.Stale):
        records.write_as_agent(attempt.pk, records.Write("event", base, {MARKUP: 1}))
    messages.send_as_agent(attempt.pk, "*", MARKUP, MARKUP, None, [MARKUP])
    notes.keep_lesson(notes.add(attempt.pk, Note.Kind.NOTE, f"{MARKUP}{base}", MARKUP).pk, "ada")


def test_a_record_shows_every_version_with_its_author_and_sources_and_the_refused_writes(ada, attempt):
    records.write_as_agent(attempt.pk, records.Write("event", 1, {"seats": 10}, ["replies.csv"], "decision"))
    with pytest.raises(records.Stale):
        records.write_as_agent(attempt.pk, records.Write("event", 1, {"room": "Maple"}))

    text = ada.read(RECORD)
    assert "What it holds now" in text
    assert "seats 10" in text
    assert text.index("Refused based on version 1 by a/1") < text.index("Version 2 decision by a/1")
    assert "It would have set room." in text
    assert "It relies on replies.csv" in text
    assert "Version 1 observation by plan" in text
    assert ada.get("/jobs/job/records/other/").status_code == 404


@pytest.mark.parametrize(
    ("base", "fields", "why"), [(0, '{"seats": 9}', "version 1, not 0"), (1, "{oops", "JSON")]
)
def test_a_refused_write_keeps_what_was_typed(ada, line, attempt, base, fields, why):
    response = ada.post(f"{RECORD}write/", {"base": base, "fields": fields, "ref": "a call"})

    assert (response.status_code, why in words(response), fields in words(response)) == (409, True, True)
    assert 'value="a call"' in response.text
    assert 'name="base" value="1"' in response.text
    ada.post(f"{RECORD}write/", {"base": 1, "fields": '{"seats": 9}', "ref": "a call", "kind": "decision"})
    last = records.latest(line.job, "event")
    assert (last.data["seats"], last.author, last.refs, last.kind) == (9, "ada", ["a call"], "decision")


def test_agents_text_stays_text_and_more_of_it_takes_no_more_queries(ada, line, attempt):
    other = f"/jobs/job/orders/{line.order('a/2').pk}/"
    urls = [RECORD, "/jobs/job/messages/", "/jobs/job/notes/", "/lessons/", "/jobs/job/history/", other]

    def queries(url):
        with CaptureQueriesContext(connection) as made:
            text = ada.get(url).text
        assert (MARKUP in text, "&lt;img src=x&gt;" in text) == (False, True), url
        return len(made)

    share(attempt, 1)
    few = list(map(queries, urls))
    for base in (2, 3, 4):
        share(attempt, base)
    assert all(queries(url) <= count for url, count in zip(urls, few, strict=True))


def test_a_note_is_found_kept_and_retired(ada, attempt):
    note = notes.add(attempt.pk, Note.Kind.NOTE, "german", "Say Sie.")
    notes.add(attempt.pk, Note.Kind.NOTE, "french", "Say vous.")
    for query in ({"q": "sie SAY"}, {"topic": "german"}):
        assert list(ada.get("/jobs/job/notes/", query).context["page"]) == [note]

    ada.post(f"/jobs/job/notes/{note.pk}/keep/")
    assert "Say Sie." in ada.read("/lessons/")
    ada.post(f"/lessons/{notes.lessons().get().pk}/retire/")
    assert "No lessons" in ada.read("/lessons/")


def test_a_person_messages_a_running_order_and_a_wrong_address_loses_no_text(ada, attempt):
    sent = {"to": "a/1", "text": "Hurry.", "order": attempt.order_id}
    assert "ada to a/1" in words(ada.post("/jobs/job/messages/send/", sent, follow=True))
    refused = words(ada.post("/jobs/job/messages/send/", {"to": "b", "text": "Lost?"}))

    assert [message["body"] for message in messages.inbox(attempt.order, 0)["messages"]] == ["Hurry."]
    assert "no order or step 'b'" in refused
    assert "Lost?" in refused


def test_a_page_notices_a_stall_without_an_event_and_sharing_ends_it(ada, attempt):
    pages = [ada.get("/jobs/job/"), ada.get(f"/jobs/job/orders/{attempt.order_id}/")]
    assert [ada.poll(page).status_code for page in pages] == [204, 204]
    Attempt.objects.update(heard_at=timezone.now() - timedelta(minutes=6))

    job, order = map(ada.poll, pages)
    assert 'aria-label="a/1: stalled"' in job.text
    assert "· stalled" in words(job)
    assert "It may have stalled" in words(order)
    notes.add(attempt.pk, Note.Kind.NOTE, "", "Still here.")
    assert "stalled" not in ada.get("/jobs/job/").text


def test_an_order_shows_its_children_its_parent_and_its_premises(ada, line):
    line.submit(BOOK, records={"event": {"data": {"seats": 8}}})
    parent = line.claim()
    records.read(parent.attempt.pk, "event")
    child = spawn(parent, "one")
    yield_to_children(line, parent)

    text = ada.read(f"/jobs/job/orders/{child.parent_id}/")
    assert "Its children book/one ready" in text
    assert "It made way for its children" in text
    assert "Its premises from event seats 8" in text
    assert "It works for book." in ada.read(f"/jobs/job/orders/{child.pk}/")


def test_the_job_plots_each_lanes_scores_from_the_original(ada, line):
    start(line, original=0, lanes=2)
    for claim, score in zip(list(iter(line.claim, None)), (40, 10), strict=True):
        hand_in(claim.attempt.pk, replace(line.work_of(claim, {"value": str(score)}), score=score))
    response = ada.get("/jobs/job/")

    assert "The best is 40. The original scored 0." in words(response)
    points = [lane.points for lane in response.context["team"].plots[0].lanes]
    assert sorted(points) == ["0.0,100.0 100.0,75.0", "0.0,100.0 50.0,0.0"]


def test_a_job_without_a_team_shows_none(ada, line):
    line.submit([step("a")])
    line.run()

    text = ada.read("/jobs/job/") + ada.read(f"/jobs/job/orders/{line.order('a').pk}/")
    assert [word for word in ("share", "Scores", "message", "children", "premises") if word in text] == []
