from datetime import timedelta

import pytest
from django.utils import timezone

from coordination.errors import NotFound
from coordination.maintenance.deleting import delete
from coordination.models import Attempt, Note
from coordination.team import messages, notes
from tests.coordination.actions.test_claims import claim_all, lose_leases
from tests.support.plans import step


def bodies(order, after=0):
    return [message["body"] for message in messages.inbox(order, after)["messages"]]


def test_a_message_goes_to_an_order_a_step_or_everyone_and_outlasts_a_lost_attempt(line):
    line.submit([step("a", 2), step("b")])
    sender = claim_all(line)[0].attempt
    for to in ("a/2", "a", "*"):
        messages.send_as_agent(sender.pk, to, f"To {to}", "message", None, [])
    with pytest.raises(NotFound, match="no order or step 'c'"):
        messages.send(line.job, "c", "Lost?", "owner")
    lose_leases()

    assert [bodies(line.order(key)) for key in ("a/1", "a/2", "b")] == [
        [],
        ["To a/2", "To a", "To *"],
        ["To *"],
    ]
    assert ["inbox" in claim.brief.tools for claim in claim_all(line)] == [False, True, True]


def test_the_newest_of_five_thousand_messages_is_delivered(line):
    job = line.submit([step("a")])
    Note.objects.bulk_create(
        Note(job=job, kind="message", to="a", body=f"{n:0300}", author="x") for n in range(5000)
    )

    first = messages.inbox(line.order("a"), 0)
    rest = bodies(line.order("a"), first["messages"][-1]["id"])
    assert (len(first["messages"]) + len(rest), first["more"], int(rest[-1])) == (5000, len(rest), 4999)


def test_a_silent_attempt_shows_as_stalled(line):
    line.submit([step("a", 2)])
    quiet, _ = claim_all(line)
    Attempt.objects.filter(pk=quiet.attempt.pk).update(heard_at=timezone.now() - timedelta(minutes=6))

    assert [row["stalled"] for row in messages.ps(line.order("a/2"))["running"]] == [True, False]


def test_a_brief_speaks_only_of_what_the_job_uses(line):
    line.submit([step("plain"), step("asks", task="Split it up with `spawn`.")])

    plain, asks = (claim.brief for claim in claim_all(line))
    assert (plain.sections, plain.tools) == ([], {"check", "progress", "cost", "ask", "read"})
    assert asks.tools - plain.tools == {"spawn"}


def test_a_relay_gets_a_bounded_work_log_and_says_what_it_left_out(line):
    steps = [step("a", 14), step("relay", needs=["a"], context="relay"), step("plain", needs=["a"])]
    line.submit(steps, approve="auto")
    for _ in range(14):
        line.finish(line.claim())

    relay, plain = (claim.brief.text for claim in claim_all(line))
    assert ("Worked on a/1." in relay, "Worked on" in plain) == (True, False)
    assert "Those of 4 more orders are left out." in relay


def test_a_skill_is_listed_by_name_and_opened_on_demand(line):
    files = {"manuals/tone.md": "Be brief.", "manuals/tables/SKILL.md": "Größe: 12 €".encode("utf-16")}
    line.submit([step("a")], files, skills=["manuals"])
    brief = line.claim().brief.text

    assert ("tables, tone" in brief, "Be brief." in brief) == (True, False)
    assert notes.open_skill(line.job, "tables") == "Größe: 12 €"


def test_a_lesson_outlasts_its_job_and_reaches_later_ones_on_its_topic_until_it_is_retired(line):
    line.submit([step("a")])
    claim = line.claim()
    note = notes.add(claim.attempt.pk, Note.Kind.NOTE, "german", "Say Sie.")
    assert [found["body"] for found in notes.search_for(line.order("a"), "SIE say", "")["notes"]] == [
        "Say Sie."
    ]
    line.finish(claim)
    lesson = notes.keep_lesson(note.pk, "owner")
    delete(line.job)

    def brief(name, topic):
        line.submit([step("a")], name=name, lessons=[topic])
        return line.claim().brief.text

    assert ("Say Sie." in brief("one", "german"), "Say Sie." in brief("two", "french")) == (True, False)
    notes.retire_lesson(lesson.pk)
    assert "Say Sie." not in brief("three", "german")
