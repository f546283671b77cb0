import pytest

from coordination.db import store
from coordination.models import Job
from tests.dashboard.api.test_api import post
from tests.dashboard.pages.test_change_job import PLAN, REWORDED, rows

pytestmark = pytest.mark.django_db
NAMELESS = PLAN.partition("\n")[2]


@pytest.fixture(autouse=True)
def _home(settings, tmp_path):
    settings.WAVECARD_HOME = tmp_path


def test_a_drop_is_accepted_and_reported(line):
    post("jobs", plan=PLAN, files={"rows.csv": rows(41), "a.md": ""})
    line.run()
    status, body = post("jobs", plan=REWORDED, files={"rows.csv": rows(5)})
    assert (status, len(body["dropped"])) == (409, 36)
    status, body = post("jobs", plan=PLAN, files={"rows.csv": rows(5)})
    changes = body["changes"]
    assert (status, changes["kept"], changes["dropped"]) == (200, 5, [f"describe/s{n}" for n in range(5, 41)])
    assert changes["files"] == {"added": [], "changed": ["rows.csv"], "removed": ["a.md"]}
    assert body["warnings"][0].startswith("Drops 36 results (36 approved)")


@pytest.mark.parametrize(
    ("sent", "paths"),
    [
        ({}, ["a.md", "rows.csv"]),
        ({"files": {"b.md": ""}, "keep_files": True}, ["a.md", "b.md", "rows.csv"]),
        ({"files": {"rows.csv": rows(1)}}, ["rows.csv"]),
    ],
)
def test_files_are_kept_unless_a_whole_set_is_sent(sent, paths):
    post("jobs", plan=PLAN, files={"rows.csv": rows(1), "a.md": ""})
    assert post("jobs", plan=REWORDED, **sent)[0] == 200
    assert sorted(store.source(Job.objects.get()).tree) == paths


def test_a_nameless_plan_finds_its_own_job_again_and_no_other():
    def send(plan, **keys):
        return post("jobs", plan=plan, files={"rows.csv": rows(2)}, **keys)[1]

    other = NAMELESS.replace("Describe", "Praise")
    grown = NAMELESS.replace("30", "40") + "  - {id: index, task: List them., writes: [index.txt]}\n"
    replies = [send(NAMELESS), send(other, yes=True), send(NAMELESS), send(other), send(grown)]
    assert [reply["job"] for reply in replies] == ["plan", "plan-2", "plan", "plan-2", "plan"]
    assert "it became plan-2" in replies[1]["warnings"][0]
    assert send(NAMELESS.replace("Describe", "List"), keep=["describe"])["job"] == "plan-2"


SIMPLE = """\
approve: auto
agents: {script: {command: "true"}}
steps: [{id: s, task: Sum up., writes: [sum.txt]}]
"""


@pytest.mark.parametrize("shared", [{}, {"style.md": "Plain."}])
def test_a_nameless_plan_with_unrelated_files_gets_a_job_of_its_own(line, shared):
    def send(*paths):
        return post("jobs", plan=SIMPLE, files=shared | dict.fromkeys(paths, "Text"))[1]

    replies = [send("alice.txt"), send("bob.txt"), send("alice.txt"), send("alice.txt", "more.txt")]
    assert [reply["job"] for reply in replies] == ["plan", "plan-2", "plan", "plan"]
    assert replies[2]["warnings"] == []
    assert "so it changed the job plan" in replies[3]["warnings"][0]


def test_files_that_agents_will_not_get_are_named_with_the_reason():
    plan = SIMPLE + "source: {path: src, exclude: [data, '*.pem']}\nmounts: {d: src/data, w: src/wide}\n"
    given = ["src/a.md", "src/data/.env", "src/wide/a.pdf"]
    withheld = {
        "outside the plan's source": ["beside.md"],
        "start with .env": ["src/.env.example", "src/wide/.env"],
        "caches": ["src/__pycache__/a.pyc"],
        ".gitignore": ["src/in.pdf"],
        "exclude": ["src/key.pem"],
        "virtual environment": ["src/venv/pyvenv.cfg"],
    }
    files = dict.fromkeys([*given, *(path for paths in withheld.values() for path in paths)], "")
    warnings = post("jobs", plan=plan, files=files | {"src/.gitignore": "*.pdf"})[1]["warnings"]
    for warning, (reason, paths) in zip(warnings, withheld.items(), strict=True):
        assert reason in warning
        assert warning.endswith(f": {', '.join(map(repr, paths))}.")


def test_a_removed_mounted_file_is_named_in_the_text_the_warnings_and_the_refusal(line):
    plan = SIMPLE + "name: shop\nsource: {exclude: [data]}\nmounts: {data: data}\n"
    post("jobs", plan=plan, files={"data/d.txt": "D", "data/e.txt": "E"})
    line.run()
    removes = "Removes 1 file from the job: data/d.txt."

    status, body = post("jobs", plan=plan.replace("Sum up", "List"), files={"data/e.txt": "E"})
    assert (status, removes in body["detail"], body["removed_files"]) == (409, True, ["data/d.txt"])
    status, body = post("jobs", plan=plan, files={"data/e.txt": "E"})
    assert (status, removes in body["changes"]["text"], body["warnings"]) == (200, True, [removes])
