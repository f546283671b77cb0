import json

import pytest
from typer.testing import CliRunner

from coordination.errors import BadInput
from coordination.models import Note
from coordination.team import messages, notes, records
from dashboard.cli.app import app
from tests.coordination.team.test_improving import start
from tests.support.plans import step, write_plan
from workers.validate_plan import prepare


def wavecard(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.parametrize("name", ["event", "2024", "null"])
def test_a_person_writes_a_record_and_reads_its_history(line, name):
    line.submit([step("a")], records={name: {"data": {"seats": 8}}})
    wavecard("record", "job", name, '{"seats": 10}', "--base", 1, "--ref", "a call", "--kind", "decision")
    with pytest.raises(records.Stale) as stale:
        wavecard("record", "job", name, '{"seats": 12}', "--base", 1)
    with pytest.raises(BadInput, match="--base"):
        wavecard("record", "job", name, '{"seats": 12}')

    assert json.loads(wavecard("record", "job", name, "--json")) == {"version": 2, "data": {"seats": 10}}
    told = wavecard("record", "job", name)
    assert all(part in told for part in ("Version 2, decision by", "Source: a call", "Refused, from"))
    assert stale.value.exit_code == 4


def test_a_message_to_an_improve_step_reaches_its_lanes_and_a_blank_one_is_refused(line):
    start(line)
    wavecard("send", "job", "tune", "Try sorting.")
    with pytest.raises(BadInput, match="needs some text"):
        wavecard("send", "job", "tune", " ")

    assert [each["body"] for each in messages.inbox(line.order("tune/lane-2"), 0)["messages"]] == [
        "Try sorting."
    ]


def test_a_note_is_listed_kept_and_retired(line):
    line.submit([step("a")])
    note = notes.add(line.claim().attempt.pk, Note.Kind.NOTE, "", "Say Sie.")
    assert wavecard("lesson", "notes", "job") == f"{note.pk}  a, by a\n    Say Sie.\n"
    wavecard("lesson", "keep", note.pk, "--topic", "german")

    (lesson,) = json.loads(wavecard("lesson", "list", "--json"))["lessons"]
    assert (lesson["topic"], lesson["body"]) == ("german", "Say Sie.")
    wavecard("lesson", "retire", lesson["id"])
    assert wavecard("lesson", "list") == "No lessons were found.\n"


def test_a_preview_says_what_the_real_brief_will_add(db, tmp_path):
    steps = [step("tune", improve={"score": "true"})]
    submission = prepare(write_plan(tmp_path, steps, records={"event": {}}))
    brief = submission.brief(submission.expansion.orders[0])

    assert "- The records event" in brief
    assert "4 lanes, for up to 30 evaluations" in brief
