"""Finding the outputs that share a fault, from the page, the API and the command line."""

import json

import pytest
from django.urls import reverse
from typer.testing import CliRunner

from coordination.actions.judging import judge
from coordination.maintenance.deleting import delete
from coordination.models import Blob, Sample
from coordination.results.verify import verify_job
from dashboard.cli.app import app
from tests.dashboard.conftest import browser, program
from tests.dashboard.pages.conftest import hidden, words
from tests.support.plans import step

AGENTS = {"script": {"command": "true"}, "critic": {"command": "true"}}
QUESTION = {"by": "question", "text": "Does it chat?", "agent": "critic"}
NOTE = "Leave out the greeting."


def written(order):
    n = order.variables["n"]
    return {order.writes[0]: "Sure! {{ Here }} it is.\n" * (n % 2 and order.round == 1) + f"Page {n}.\n"}


def read(line, unreadable=()):
    """Plays a reviewer that knows the odd pages for faulty, and returns the orders that it read."""
    keys = []
    while claim := line.claim():
        order = claim.attempt.order
        keys.append(key := order.variables["reviewed"])
        verdict = {"note": "It greets.", "verdict": "defect" if order.variables["n"] % 2 else "fine"}
        line.finish(claim, {order.writes[0]: json.dumps(verdict)}, "No JSON" * (key in unreadable), cost=0.1)
    return keys


@pytest.fixture
def like(line):
    """The first output of a/1, which was sent back and redone. Those of a/3 and a/5 have its fault."""
    line.submit([step("a", 6, agent="script")], agents=AGENTS, attempts=1)
    line.run(files=written)
    faulty = line.order("a/1").latest_id
    judge(line.order("a/2").latest_id, "fine", "ada")
    judge(faulty, "defect", "ada", NOTE)
    line.run(files=written)
    yield faulty
    assert verify_job(line.job) == []


def address(like, **query):
    return reverse("find-others", args=["job", "a"], query={"like": like, **query})


def press(client, url, button):
    return client.post(url, hidden(client.get(url)) | {"press": button})


def post(action, role="operator", **sent):
    sent |= {"step": "a", "action": action}
    return program(role).post("/api/v1/jobs/job/find", sent, content_type="application/json")


def find(*arguments):
    result = CliRunner().invoke(app, ["find", "job", "a", *arguments], catch_exceptions=False)
    return result.output


def sent_back(line):
    return [key for key, status in line.statuses().items() if status == "ready"]


def test_a_text_finds_approved_outputs_too_and_they_are_redone_with_the_defects_note(line, like):
    for item in line.items():
        program("operator").post(f"/api/v1/items/{item.pk}/answer", {"answer": "accept"}, "application/json")
    client = browser("operator")
    page = client.get(address(like, by="text", text="Sure!"))
    for text in ("2 of 6 outputs match.", "It finds the output", "a/3.txt, line 1: Sure!", NOTE):
        assert text in words(page)
    assert len(line.approved()) == 6
    assert post("redo", "reviewer", text="Sure!").status_code == 403

    client.post(reverse("act-on-outputs", args=["job"]), hidden(page) | {"action": "redo", "note": NOTE})

    assert sent_back(line) == ["a/3", "a/5"]
    assert "It does not find the output" in words(client.get(address(like, text="Page 2")))


@pytest.mark.parametrize(
    "terms",
    [
        {"text": "{{ Here"},
        {"by": "pattern", "text": r"(?i)^sure|nothing"},
        {"by": "pattern", "text": r"\APage", "absent": True},
    ],
)
def test_the_kept_check_fails_exactly_the_matches(line, like, terms):
    assert [hit["id"] for hit in post("redo", dry_run=True, **terms).json()["matches"]] == ["a/3", "a/5"]
    client, url = browser("reviewer"), address(like, **terms)
    assert "Keep as a check" in words(client.get(url))
    assert post("keep", yes=True, **terms).status_code == 200
    assert sent_back(line) == ["a/3", "a/5"]
    after = words(client.get(url))
    assert ("Keep as a check" in after, "This is a check already" in after) == (False, True)


@pytest.mark.parametrize("terms", [{"text": "Müller 😀"}, {"by": "pattern", "text": "Mül+er"}])
def test_a_letter_that_json_escapes_is_found_and_fails_the_check(line, terms):
    names = {"a/1": "Müller 😀\ud83d", "a/2": "M\\u00fcller 😀", "a/3": "Miller"}
    line.submit([step("a", 3)])
    line.run(files=lambda order: {order.writes[0]: json.dumps([names[order.key]])})
    assert "1 of 3 outputs match" in words(browser("viewer").get(address("", **terms)))
    assert post("keep", yes=True, **terms).status_code == 200
    assert sent_back(line) == ["a/1"]


def test_a_bad_or_runaway_pattern_is_refused(line):
    line.submit([step("a")])
    line.run(files=lambda order: {"a.txt": "a" * 5000 + "!"})
    for pattern, why in [("(", "is not a regular expression"), ("(a|aa)+$", "takes too long")]:
        page = browser("viewer").get(address("", by="pattern", text=pattern))
        assert (page.status_code, why in page.text) == (422, True)


def test_a_question_is_tried_then_priced_and_no_answer_is_paid_twice(line, like):
    client, url = browser("reviewer"), address(like, **QUESTION)
    verdicts, items = list(Sample.objects.values()), line.items()
    assert post("all", **QUESTION).status_code == 409
    form = hidden(client.get(url)) | {"press": "try"}
    client.post(url, form), client.post(url, form)
    polled = client.get(url)
    assert "2 outputs to go" in words(polled)
    assert read(line) == ["a/1", "a/2"]
    assert client.get(url, headers={"Wavecard-Seen": polled.context["poll"].stamp})["HX-Refresh"] == "true"

    for text in ("It finds the output", "with you on 2 of 2", "critic 5 outputs to read, for about $0.50"):
        assert text in words(client.get(url))
    assert post("all", shown="0:5:0:0:0.2:0", **QUESTION).status_code == 409
    press(client, url, "all")
    press(client, url, "stop")
    assert line.claim() is None
    press(client, url, "all")
    line.submit([step("a", 6, agent="script")], agents=AGENTS, attempts=1, slots=3)
    assert sorted(read(line, unreadable=["a/5"])) == ["a/1", "a/3", "a/4", "a/5", "a/6"]

    assert post("all", **QUESTION).status_code == 409
    found = json.loads(find("Does it chat?", "--by", "question", "--agent", "critic", "--json"))
    assert [[hit["id"] for hit in found[key]] for key in ("matches", "unknown")] == [["a/1", "a/3"], ["a/5"]]
    assert (list(Sample.objects.values()), line.items(), sent_back(line)) == (verdicts, items, [])
    assert float(line.job.spent) == 0.7
    assert post("keep", dry_run=True, **QUESTION).status_code == 200


def test_only_an_operators_press_starts_a_command(line, like):
    url = address(like, by="command", text="false")
    assert "Runs the command on 7 outputs" in words(browser("operator").get(url))
    assert press(browser("reviewer"), url, "all").status_code == 403
    assert post("all", "reviewer", by="command", text="false").status_code == 403
    assert line.claim() is None


def test_the_command_line_redoes_the_matches_with_the_defects_note(line, like):
    assert "2 of 6 outputs match. It finds the output" in find("Sure!", "--like", "a/1")
    find("Sure!", "--like", "a/1", "--do", "redo")
    assert (sent_back(line), line.job.decisions.last().note) == (["a/3", "a/5"], NOTE)


def test_a_job_that_was_searched_can_be_deleted(line):
    line.submit([step("a", 2, agent="script")], agents=AGENTS)
    line.run()
    post("try", **QUESTION)
    assert read(line) == ["a/1", "a/2"]
    delete(line.job)
    assert not Blob.objects.exists()


@pytest.mark.parametrize(
    ("name", "critic"),
    [("b", {"critic": AGENTS["critic"]}), ("a", {}), ("a", {"critic": {"command": "dearer"}})],
    ids=["step renamed", "agent removed", "agent replaced"],
)
def test_a_plan_without_its_step_or_its_agent_stops_a_search(line, like, name, critic):
    post("try", **QUESTION)
    steps = [step("a", 6, agent="script", id=name, task="Do a.")]
    line.submit(steps, agents={"script": AGENTS["script"]} | critic)

    assert (
        "Withdraws 2 pending readings" in line.job.events.filter(kind="job.submitted").last().data["effect"]
    )
    assert line.claim() is None


def test_a_step_whose_outputs_have_gone_is_not_said_to_have_been_asked_about(line):
    line.submit([step("a", 2, agent="script")], agents=AGENTS)
    assert post("try", **QUESTION).json()["detail"] == "a has no output to look at."
