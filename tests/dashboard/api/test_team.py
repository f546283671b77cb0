from coordination.queries import heartbeats
from tests.dashboard.api.test_api import get, post
from tests.support.plans import step


def test_a_record_is_written_from_the_version_that_was_read(line):
    line.submit([step("a")], records={"room": {}})
    written = {"version": 2, "data": {"seats": 10}}
    assert post("jobs/job/records/room", base=1, fields={"seats": 10}) == (200, written)
    assert post("jobs/job/records/room", base=1, fields={"seats": 12})[0] == 409
    assert get("jobs/job/records/room")[1] == written
    assert get("jobs/job/records")[1] == {"records": {"room": 2}}


def test_messages_are_sent_and_searched(line):
    line.submit([step("a")])
    sent = [post("jobs/job/messages", to="*", text=text)[1] for text in ("A heron.", "A crane.")]
    assert get("jobs/job/messages", limit=1)[1] == {"messages": [sent[1]], "next": 1}
    assert get("jobs/job/messages", words="heron")[1]["messages"] == [sent[0]]
    assert get("jobs/job/notes")[1]["notes"] == []


def test_a_note_is_kept_as_a_lesson_and_retired(line):
    line.submit([step("a")])
    line.job.notes.create(kind="note", topic="birds", body="Herons wade.")
    (note,) = get("jobs/job/notes")[1]["notes"]
    _, lesson = post("lessons", note=note["id"])
    assert (lesson["body"], get("lessons")[1]["lessons"]) == ("Herons wade.", [lesson])
    assert [post(f"lessons/{lesson['id']}/retire")[0] for _ in range(2)] == [200, 404]
    assert get("lessons")[1]["lessons"] == []


def test_workers_are_listed(db):
    heartbeats.check_in("one", "host", 1, 4, None, True)
    (worker,) = get("workers")[1]["workers"]
    assert (worker["name"], worker["slots"], worker["busy"], worker["silent_since"]) == ("one", 4, 0, None)
