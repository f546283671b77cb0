import base64
import json

import pytest

from coordination.db import store
from coordination.models import Decision, Job
from coordination.results import reports
from dashboard.accounts import people, tokens
from dashboard.models import Token
from tests.dashboard.conftest import account, browser, program
from tests.support.plans import step

pytestmark = pytest.mark.django_db
PLAN = "name: job\nagents: {script: {command: 'true'}}\nsteps:\n  - {id: a, task: Do it., writes: [a.txt]}\n"


def get(path, **query):
    response = program("viewer").get(f"/api/v1/{path}", query)
    return response.status_code, response.json()


def post(path, role="operator", **body):
    response = program(role).post(f"/api/v1/{path}", body, content_type="application/json")
    return response.status_code, response.json()


def test_a_plan_is_submitted_with_its_files_in_the_users_name():
    status, body = post(
        "jobs", plan=PLAN, files={"ü.txt": "é"}, files_base64={"b": base64.b64encode(b"\xff").decode()}
    )
    job = Job.objects.get()
    assert (status, body) == (200, reports.summary(job) | {"warnings": []})
    files = {path: store.read(file.digest) for path, file in store.source(job).tree.items()}
    assert files == {"ü.txt": "é".encode(), "b": b"\xff"}
    assert job.events.get(kind="job.submitted").actor == "operator"


def test_a_bad_plan_is_refused_with_its_line():
    status, body = post("jobs", plan=PLAN + "slot: 2\n")
    assert (status, [(each["file"], each["line"]) for each in body["problems"]]) == (422, [("plan.yaml", 5)])
    assert not Job.objects.exists()


@pytest.mark.parametrize("text", ["data:image/png;base64,AAAA", "A"])
def test_base64_that_is_damaged_is_refused(text):
    assert post("jobs", plan=PLAN, files_base64={"b": text})[0] == 422


def test_work_is_redone_only_with_a_yes(line):
    post("jobs", plan=PLAN)
    line.run()
    changed = PLAN.replace("Do it.", "Do it better.")
    status, body = post("jobs", plan=changed)
    assert (status, body["redone"], line.run()) == (409, {"its task": ["a"]}, [])
    assert (post("jobs", plan=changed, yes=True)[0], line.run()) == (200, ["a"])


def test_a_cancelled_job_is_not_submitted_again():
    post("jobs", plan=PLAN)
    post("jobs/job/steer", action="cancel")
    assert post("jobs", plan=PLAN)[0] == 409


def test_status_comes_in_pages_that_add_up_to_the_whole(line):
    job = line.submit([step("a", 5)])
    pages = [get("jobs/job", limit=2, offset=offset)[1] for offset in (0, 2, 4)]
    assert [page["next"] for page in pages] == [2, 4, None]
    assert [order for page in pages for order in page["orders"]] == reports.status(job)["orders"]
    assert get("jobs") == (200, {"jobs": [reports.summary(job)], "next": None})


def test_events_can_be_followed_from_where_one_left_off(line):
    line.submit([step("a", 2)])
    _, first = get("jobs/job/events", limit=2)
    line.run()
    _, rest = get("jobs/job/events", after=first["events"][-1]["seq"])
    assert first["events"] + rest["events"] == [event.line() for event in line.job.events.all()]
    assert (len(first["events"]), rest["last"]) == (2, line.job.seq)


def test_cards_and_orders_have_the_shapes_of_the_command_line(line):
    line.submit([step("a", 3)])
    line.run(failing=["a/2"])
    assert get("jobs/job/cards") == (200, reports.cards(line.job))
    assert get("jobs/job/order", id="a/2") == (200, json.loads(json.dumps(reports.order(line.order("a/2")))))


def test_of_two_answers_one_wins_and_the_other_is_told_whose(line):
    line.submit([step("a")])
    line.run()
    item = line.item().pk
    answered = post(f"items/{item}/answer", "reviewer", answer="yes")
    effect = {"text": "Approved 1 output unread.", "shown": None}
    assert answered == (200, {"item": item, "answer": "accept", "actor": "reviewer", "effect": effect})
    status, body = post(f"items/{item}/answer", answer="redo")
    assert (status, line.approved()) == (409, ["a"])
    assert "accept by reviewer" in body["detail"]


def test_an_answer_to_a_withdrawn_item_gets_the_new_one(line):
    line.submit([step("a", 2)])
    line.run(failing=["a/1", "a/2"])
    old = line.item().pk
    post("jobs/job/steer-orders", action="skip", orders=["a/1"])
    status, body = post(f"items/{old}/answer", answer="yes")
    assert (status, body["successor"]) == (409, reports.item(line.item()))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"answer": "yes", "order": ["a/1"]}, "order: Extra inputs"),
        ({"answer": "yes", "orders": []}, "orders: List should have at least 1"),
        ({"answer": "maybe"}, "Its answers are"),
        ({"answer": "yes", "orders": ["b\0"]}, "is not about"),
        ({"note": "Fine."}, "answer: Field required"),
    ],
)
def test_an_unclear_answer_decides_nothing(line, body, cause):
    line.submit([step("a", 2)])
    line.run()
    status, reply = post(f"items/{line.item().pk}/answer", **body)
    assert (status, Decision.objects.count()) == (422, 0)
    assert cause in reply["detail"]


def test_a_job_and_its_orders_are_steered(line):
    line.submit([step("a", 3)])
    line.run(failing=["a/1", "a/2"])
    assert post("jobs/job/steer-orders", action="skip", orders=["a/2", "a/3"])[0] == 409
    post("jobs/job/steer-orders", action="retry", orders=["a/1"], note="Longer.")
    post("jobs/job/steer-orders", action="cancel", orders=["a/2"])
    assert line.statuses() == {"a/1": "ready", "a/2": "cancelled", "a/3": "done"}
    assert list(Decision.objects.values_list("note", "actor")) == [("Longer.", "operator"), ("", "operator")]
    states = [post("jobs/job/steer", action=action)[1]["state"] for action in ("pause", "resume", "cancel")]
    assert states == ["paused", "running", "cancelled"]


def test_what_does_not_exist_or_fit_gets_a_clear_refusal(line):
    line.submit([step("a")])
    assert get("jobs/jbo") == (404, {"detail": "There is no job named 'jbo'. Did you mean 'job'?"})
    assert get("jobs/%00")[0] == get("jobs/job/order", id="\0")[0] == 404
    assert post(f"items/{10**30}/answer", answer="yes")[0] == 404
    assert (
        get("jobs", offset=10**30)[0]
        == get("jobs/job", limit=0)[0]
        == get("jobs/job/events", after=-1)[0]
        == 422
    )
    assert program("operator").post("/api/v1/jobs", "{", content_type="application/json").status_code == 400


@pytest.mark.parametrize("end", [lambda user: tokens.revoke(user, "ci"), people.disable])
def test_a_token_is_stored_hashed_and_can_be_ended(end):
    secret = tokens.make(account("viewer"), "ci")
    assert secret[-20:] not in str(Token.objects.values().get())
    client = browser(headers={"Authorization": f"Bearer {secret}"})
    assert client.get("/api/v1/jobs").status_code == 200
    end(account("viewer"))
    refusal = client.get("/api/v1/jobs")
    assert (refusal.status_code, "was revoked" in refusal.json()["detail"]) == (401, True)


def test_a_token_has_its_users_present_role():
    client = program("operator")
    people.change_role(account("operator"), "viewer")
    assert client.post("/api/v1/jobs", {"plan": PLAN}, content_type="application/json").status_code == 403


def test_a_dry_run_says_what_an_action_would_do_and_binds_it(line):
    line.submit([step("a"), step("b", 2, needs=["a"])])
    line.run()
    retry = {"path": "jobs/job/steer-orders", "action": "retry", "orders": ["a"]}
    effect = post(**retry, dry_run=True)[1]["effect"]
    assert (effect["text"], line.statuses()["a"]) == ("Retries 1 order (a).", "done")

    _, done = post(f"items/{line.item().pk}/answer", answer="yes")
    line.run()
    status, refused = post(**retry, shown=effect["shown"])

    assert done["effect"]["text"] == "Approved 1 output unread. Lets 2 orders of b start."
    assert (status, "2 orders of b will be redone" in refused["detail"]) == (409, True)
