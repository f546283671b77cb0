"""Keeping a check on a job, from its page, the API and the command line."""

import json
import re

import pytest
from django.urls import reverse
from typer.testing import CliRunner

from coordination.actions.submit import submit
from coordination.db import store
from coordination.errors import BadInput, Refused
from coordination.maintenance.deleting import delete
from coordination.plans.formats.documents import parse
from coordination.plans.kept_checks import read_check
from coordination.queries.kept_checks import kept_checks
from coordination.results.verify import verify_job
from dashboard.cli.app import app
from dashboard.pages import verdict_memory
from tests.dashboard.conftest import browser, program
from tests.support.plans import step, write_plan
from workers.validate_plan import prepare

NOT_TWO = {"absent": ["a/2"]}  # each output holds its order's id
ROUTE = "/api/v1/jobs/job/kept-checks"


@pytest.fixture
def done(line):
    line.submit([step("a", 3)], approve="auto")
    line.run(cost=0.05)
    yield line
    assert verify_job(line.job) == []


def address(check, **query):
    return reverse("keep-check", args=["job", "a"], query={"check": json.dumps(check), **query})


def press(client, url, page, button):
    shown = re.search(r'name="shown" value="([^"]*)"', page.text)[1]
    return client.post(url, {"press": button, "shown": shown})


def post(route, role="operator", **sent):
    return program(role).post(route, sent, content_type="application/json")


def keep(check, **sent):
    return post(ROUTE, step="a", check=check, **sent)


def test_the_page_says_what_fails_and_one_press_keeps_the_check(done):
    client, url = browser("reviewer"), address(NOT_TWO, next="/jobs/")
    page = client.get(url)
    for text in (
        "2 still pass; 1 fails; redo it for $0.05.",
        "a/2.txt must not contain",
        "- absent: [&quot;a/2",
    ):
        assert text in page.text
    assert kept_checks(done.job) == []

    assert [press(client, url, page, "keep").url for _ in range(2)] == ["/jobs/"] * 2

    assert (done.approved(), done.order("a/2").round) == (["a/1", "a/3"], 2)
    assert done.job.events.get(kind="check.kept").actor == "reviewer"
    assert "Checks kept on this job" in client.get(reverse("plan", args=["job"])).text
    press(client, url, client.post(url, {"press": "try"}), "remove")
    assert (kept_checks(done.job), len(done.approved())) == ([], 3)


def test_a_press_that_is_overtaken_by_its_twin_says_that_the_check_is_kept(done, monkeypatch):
    client, url = browser("reviewer"), address(NOT_TWO)
    page = client.get(url)
    monkeypatch.setattr(verdict_memory, "recall", lambda submission: keep(NOT_TWO, yes=True))

    shown = client.get(press(client, url, page, "keep").url)
    assert list(map(str, shown.context["messages"])) == ["That was done already."]
    assert done.run() == ["a/2"]


def test_a_job_that_is_deleted_during_the_press_is_said_to_be_gone(line, monkeypatch):
    job, client, url = line.submit([step("a", 3)]), browser("reviewer"), address(NOT_TWO)
    page = client.get(url)
    monkeypatch.setattr(verdict_memory, "recall", lambda submission: delete(job))

    assert "job was deleted." in press(client, url, page, "keep").text


def test_a_command_takes_an_operator_and_a_press_before_it_runs(done):
    client, url = (
        browser("operator"),
        address({"run": "echo ran-$((1+1)); false"}, next="//elsewhere.example"),
    )
    assert browser("reviewer").post(url, {"press": "try"}).status_code == 403
    assert post(ROUTE, "reviewer", step="a", check={"run": "true"}, dry_run=True).status_code == 403

    page = client.get(url)

    assert "Try the command" in page.text
    assert "ran-2" not in page.text
    assert "elsewhere.example" not in re.findall(r'href="([^"]*)"[^>]*>Back', page.text)[0]
    assert "ran-2" in client.post(url, {"press": "try"}).text


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ([], "Give one check"),
        ({"absnt": "x"}, "Did you mean"),
        ({"matches": "("}, "regular expression"),
        ({"contains": "{{ nothing }}"}, "nothing"),
        ({"review": "Is it right?"}, "Name the agent"),
    ],
)
def test_a_bad_check_is_refused_with_its_cause(done, check, cause):
    page = browser("operator").get(address(check))
    assert (page.status_code, cause in page.text) == (422, True)


def test_the_api_previews_asks_for_consent_and_lists(done):
    seen = keep(NOT_TWO, dry_run=True).json()
    assert (seen["recheck"]["passed"], list(seen["recheck"]["failed"])) == (2, ["a/2"])
    assert keep(NOT_TWO).json()["recheck"]["cost"] == 0.05
    assert keep(NOT_TWO, yes=True, shown="0:0:0:0:0:inf").status_code == 409
    assert keep(NOT_TWO, yes=True, shown=seen["effect"]["shown"]).status_code == 200

    (listed,) = program("viewer").get(ROUTE).json()["checks"]
    assert (listed["check"], listed["line"]) == (NOT_TWO, '- absent: ["a/2"]')
    assert post(f"{ROUTE}/{listed['id']}/remove").json()["recheck"]["restored"] == ["a/2"]


def test_the_commands_preview_keep_list_and_remove(done):
    def wavecard(*arguments):
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    told, keeping = "2 still pass; 1 fails; redo it for $0.05.", ("keep-check", "job", "a", "absent: a/2")
    changed = write_plan(done.folder, [step("a", 3, checks=[NOT_TWO])], approve="auto")
    assert told in wavecard("run", str(changed), "--dry-run")
    assert json.loads(wavecard("run", str(changed), "--dry-run", "--json"))["recheck"]["text"] == told
    said = wavecard(*keeping, "--dry-run")
    assert told in said
    assert "The kept checks changed: 1 order will be redone" in said
    with pytest.raises(Refused, match="Nothing was changed"):
        wavecard(*keeping)

    assert wavecard(*keeping, "--yes").endswith('- absent: ["a/2"]\n')

    (listed,) = json.loads(wavecard("kept-checks", "job", "--json"))["checks"]
    wavecard("remove-check", "job", listed["id"])
    assert (kept_checks(done.job), len(done.approved())) == ([], 3)


def test_it_survives_a_rerun_and_passes_to_the_plan_once_its_line_is_pasted(done):
    check = {"absent": ['It\'s: "#9" é'], "file": "a/{{ n }}.txt"}
    line = keep(check).json()["line"]
    events = done.job.seq
    done.submit([step("a", 3)], approve="auto")
    assert done.job.seq == events
    done.submit([step("a", 4)], approve="auto")
    assert done.order("a/4").checks == [check | {"file": "a/4.txt"}]

    done.submit([step("a", 4, checks=parse(line, is_json=False).data())], approve="auto")

    assert (kept_checks(done.job), len(done.order("a/1").checks), done.run()) == ([], 1, ["a/4"])


def test_questions_join_the_steps_review(done):
    keep({"review": {"agent": "script", "ask": "Is it whole?"}}, yes=True)
    line = keep({"review": "Is it German?"}, yes=True).json()["line"]
    assert "Is it whole?\nIs it German?" in done.claim().brief.text
    assert done.job.orders.filter(subject__isnull=False, superseded=False).count() == 3

    done.submit([step("a", 3, **parse(line, is_json=False).data())], approve="auto")
    assert (kept_checks(done.job), store.plan(done.job).steps[0].review.ask.count("whole")) == ([], 1)


def test_a_question_follows_the_steps_new_reviewer_and_can_still_be_removed(done):
    keep({"review": {"agent": "script", "ask": "Is it whole?"}}, yes=True)
    agents = {"script": store.plan(done.job).agents["script"].dump(), "critic": {"command": "true"}}
    reviewed = step("a", 3, agent="script", review={"agent": "critic"})
    done.submit([reviewed], agents=agents, approve="auto", agreed=True)

    (kept,) = kept_checks(done.job)
    assert str(kept) == "The agent critic reads each output, and asks: Is it whole?"
    client, url = browser("reviewer"), address(kept.check)
    press(client, url, client.post(url, {"press": "try"}), "remove")
    assert kept_checks(done.job) == []


def test_a_plan_neither_drops_a_check_kept_meanwhile_nor_takes_the_blame_for_one(done):
    earlier = prepare(write_plan(done.folder, [step("a", 4)]))
    keep({"contains": "a/{{ n }}"})
    with pytest.raises(Refused, match="kept checks of job changed meanwhile"):
        submit(earlier, "owner")
    with pytest.raises(BadInput, match="kept on the job does not fit this plan"):
        done.submit([step("a")])
    with pytest.raises(BadInput, match="no step 'b'"):
        read_check(store.plan(done.job), "b", "absent: x")


def test_an_upload_is_previewed_and_keeps_the_kept_checks(line):
    line.name = "job"
    plan = {"name": "job", "agents": {"a": {"command": "true"}}, "steps": [step("a", 3, task="Do.")]}
    post("/api/v1/jobs", plan=json.dumps(plan))
    line.run(cost=0.05)
    keep({"words": {"max": 9}})
    plan["steps"][0]["checks"] = [NOT_TWO]

    seen = post("/api/v1/jobs", plan=json.dumps(plan), dry_run=True).json()
    page = browser("operator").post(reverse("change-job", args=["job"]), {"plan": json.dumps(plan)})

    assert seen["changes"]["recheck"]["text"] == "2 still pass; 1 fails; redo it for $0.05."
    assert seen["changes"]["recheck"]["text"] in page.text
    done = post("/api/v1/jobs", plan=json.dumps(plan), yes=True, shown=seen["effect"]["shown"]).json()
    assert done["changes"]["redone"] == {"its checks": ["a/2"]}
    assert line.order("a/1").checks == [NOT_TWO, {"words": {"max": 9}}]


def test_a_kept_schema_keeps_its_numbers_booleans_and_nulls(done):
    rules = {"n": {"maximum": 17}, "s": {"not": {"enum": [None, "", "1"]}}}
    check = {"schema": {"properties": rules, "additionalProperties": False}}
    assert read_check(store.plan(done.job), "a", json.dumps(check)).check == check
