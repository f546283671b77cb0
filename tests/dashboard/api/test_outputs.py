import json

import pytest

from tests.coordination.review.test_flags import REFUSAL, writing
from tests.dashboard.api.test_api import get, post
from tests.dashboard.conftest import program
from tests.dashboard.pages import scenes
from tests.support.plans import step

FIELDS = {"city": "Köln", "about": "A city on the Rhine. " * 60}


@pytest.fixture
def job(line):
    line.submit([step("a", 3), step("b", needs=["a"])])
    line.run(files=writing({"a/1": json.dumps(FIELDS), "a/2": REFUSAL}))


def listed(**query):
    return [output["id"] for output in get("jobs/job/outputs", **query)[1]["outputs"]]


def test_outputs_are_listed_without_a_worker(job):
    _, body = get("jobs/job/outputs", limit=1)
    assert (body["next"], body["unscreened"], body["outputs"][0]["fields"]) == (1, 0, FIELDS)
    assert get("jobs/job/outputs", step="b")[1]["outputs"] == [
        {"id": "b", "step": "b", "status": "waiting", "approved": False, "fields": {}, "flags": []}
    ]
    assert listed(search="KÖLN") == ["a/1"]
    assert listed(search="sorry", flagged=True) == ["a/2"]
    assert listed(search="page for", flagged=True) == []
    assert get("jobs/job/outputs", step="c")[0] == 404


def test_a_group_of_flags_is_answered_by_its_outputs(job, line):
    [item] = get("jobs/job/cards")[1]["cards"][0]["items"]
    [group] = [group for group in item["flags"] if group["kind"] == "refusal"]
    assert (group["orders"], item["unscreened"]) == (["a/2"], 0)
    line.answer("accept")

    redo = {"action": "redo", "outputs": group["outputs"], "note": "Do the work."}
    assert post("jobs/job/flags", "reviewer", **redo)[0] == 403
    assert post("jobs/job/flags", "reviewer", action="fine", orders=["a/2"])[0] == 200
    assert "a/2" not in listed(flagged=True)
    assert post("jobs/job/flags", **redo)[0] == 200
    assert line.statuses()["a/2"] == "ready"
    assert post("jobs/job/flags", **redo)[0] == 409
    assert post("jobs/job/flags", action="fine")[0] == 422


def test_a_kind_of_flag_leads_to_the_check_that_stops_it(line):
    scenes.translated(line)

    def check(kind):
        query = {"step": "translate", "kind": kind}
        return program("reviewer").get("/api/v1/jobs/manual/check-for-flag", query).json()["check"]

    assert (check("refusal"), check("loop")) == ({"avoids": ["refusal"]}, None)
