"""The examples, through the real command."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support.paths import ROOT

EXAMPLES = ROOT / "examples"


def copy(cli, name):
    shutil.copytree(EXAMPLES / name, cli.project, dirs_exist_ok=True)
    return cli.project / "plan.yaml"


def run(cli, code=3):
    cli("run", "plan.yaml", "--until-idle", "--port", 0, code=code, timeout=400)


def history(cli, job):
    """Gives a function that picks the events of one kind."""
    events = [json.loads(line) for line in cli("log", job, "--json").stdout.splitlines()]
    return lambda kind: [
        {"order": event["order"], **event["data"]} for event in events if event["kind"] == kind
    ]


@pytest.mark.parametrize("first", ["headcount", "proposal"])
def test_whichever_write_arrives_first_maple_is_ruled_out_and_nothing_is_booked(cli, first):
    plan = copy(cli, "venue")
    plan.write_text(plan.read_text().replace("FIRST: headcount", f"FIRST: {first}"))
    run(cli)
    events = history(cli, "venue")

    refused = [event["why"] for event in events("record.refused") if event["order"] == "proposal"]
    redone = [(event["order"], event["why"]) for event in events("order.reopened")]
    proposed = [event["set"].get("proposed") for event in events("record.written")]
    if first == "headcount":
        stale, blind = refused
        assert 'version 2, by headcount: {"capacity": 10}' in stale
        assert ("Read it again before you write" in blind, redone, "Maple" in proposed) == (True, [], False)
    else:
        why = "A premise has changed.\ncapacity of event was 8, and headcount set it to 10."
        assert (refused, redone, "Maple" in proposed) == ([], [("proposal", why)], True)
    assert cli.json("record", "venue", "event")["data"] == {
        "capacity": 10,
        "projector": True,
        "proposed": "Oak",
        "ruled_out": ["Maple", "Birch"],
        "confirmed": None,
    }
    assert {ref for event in events("record.written") for ref in event["refs"]} == {
        "replies.csv",
        "rooms.csv",
    }
    assert {event["order"] for event in events("attempt.started")} == {"headcount", "proposal"}
    assert events("item.issued")[-1]["kind"] == "confirm"
    cli("verify", "venue")


def test_research_decides_the_articles_mistakes_come_back_as_reasons_and_publishing_runs_once(cli):
    copy(cli, "articles")
    run(cli)
    cli.answer("confirm", job="articles")
    run(cli, code=0)

    broken, _ = cli.attempts("research", "articles")
    assert (broken["outcome"], "'source'" in broken["reason"]) == ("failed", True)
    stray, objected, last = cli.attempts("write/claims/bees.json", "articles")
    assert (stray["outcome"], "claims/bees.json" in stray["reason"]) == ("failed", True)
    assert "The reviewer editor objected: Name the source of: The roof hives" in objected["reason"]
    assert (objected["reason"] in last["brief"], "The work log of research" in last["brief"]) == (True, True)
    assert "compost" not in last["brief"]  # the other writer's objection is not this one's
    files = cli.exported(job="articles")
    assert files["published.txt"] == "articles/bees.md\narticles/compost.md\n"
    assert "31 kg of honey. (Source: hive log)" in files["articles/bees.md"]
    assert "31 kg" in files["claims/bees.json"]
    assert len(cli.attempts("publish", "articles")) == 1
    cli("verify", "articles")


def test_four_lanes_improve_the_heuristic_and_the_best_is_the_result(cli):
    copy(cli, "bin-packing")
    run(cli)
    events = history(cli, "bin-packing")

    original, *evaluations = [event for event in events("attempt.ended") if event["score"] is not None]
    best = min(event["score"] for event in evaluations)
    assert {event["order"] for event in evaluations} == {f"tune/lane-{n}" for n in (1, 2, 3, 4)}
    assert (len(evaluations), len(events("note.added")), len(events("skill.added"))) == (16, 12, 1)
    assert best < original["score"]
    (cli.project / "heuristic.py").write_text(cli.exported("--unapproved", job="bin-packing")["heuristic.py"])
    assert float(subprocess.check_output([sys.executable, "score.py"], cwd=cli.project)) == best
    cli("verify", "bin-packing")
