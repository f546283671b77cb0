"""Whatever goes wrong, the API answers in JSON and a page in the product's style."""

import ast
import re
from http.client import HTTPConnection
from pathlib import Path

import pytest
from django.db import OperationalError

import coordination
from coordination.db import database
from coordination.results import reports
from dashboard.pages import layout
from dashboard.server import Dashboard
from tests.dashboard.conftest import browser, program
from tests.support.plans import step

pytestmark = pytest.mark.django_db
PLAN = "name: job\nagents: {a: {command: 'true'}}\nsteps: [{id: a, task: Do it., writes: [a]}]"


def detail(response):
    return response.status_code, response.json()["detail"]


def heading(response):
    assert "wavecard.css" in response.text
    return response.status_code, re.search("<h1>(.*)</h1>", response.text)[1]


def failing(error):
    def fail(*_):
        raise error

    return fail


@pytest.mark.parametrize("path", ["/api/", "/api/v1/", "/api/v1/nothing", "/api/v1/jobs/", "/api/v2/jobs"])
def test_an_unknown_call_is_json(path):
    for client in (browser(), browser("viewer"), program("viewer")):
        assert client.get(path).status_code == 404
        assert client.get(path).json().keys() == client.post(path).json().keys() == {"detail"}


def test_a_wrong_method_says_which_are_right():
    response = program("operator").get("/api/v1/items/1/answer")
    assert detail(response) == (405, "This address takes no GET. It takes POST. Nothing was changed.")
    assert response["Allow"] == "POST"
    assert heading(browser("viewer").get("/sign-out/")) == (405, "This address takes no GET")


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b"null", b"\xff", b"[" * 100_000, b'{"\\ud800": 1}', b'{"answer": "\\u0000"}']
)
def test_a_bad_body_is_json(line, body):
    line.submit([step("a")])
    line.run()
    response = program("operator").post(f"/api/v1/items/{line.item().pk}/answer", body, "application/json")
    assert detail(response)[0] in (400, 422)


@pytest.mark.parametrize("path", ["jobs/a%00b", "jobs/%FF/cards", "jobs/job/order?id=%00", "items/{}/answer"])
def test_an_impossible_name_is_not_found(line, path):
    line.submit([step("a")])
    client, url = program("operator"), f"/api/v1/{path.format('9' * 30)}"
    response = client.post(url, {"answer": "yes"}, "application/json") if "items" in url else client.get(url)
    assert detail(response)[0] == 404


def test_a_wrong_host_is_json():
    status, text = detail(program("viewer").get("/api/v1/jobs", headers={"Host": "other.example"}))
    assert (status, "WAVECARD_URL" in text) == (400, True)


def test_a_crash_shows_none_of_its_text(line, monkeypatch):
    line.submit([step("a")])
    monkeypatch.setattr(reports, "summary", failing(KeyError("s3cret")))
    monkeypatch.setattr(layout.Layout, "now", failing(KeyError("s3cret")))
    caller, person = program("viewer"), browser("viewer")
    caller.raise_request_exception = person.raise_request_exception = False
    call, page = caller.get("/api/v1/jobs"), person.get("/")
    assert (detail(call)[0], heading(page)) == (500, (500, "Wavecard ran into an error of its own"))
    assert "s3cret" not in call.text + page.text


def test_during_an_outage_only_the_first_request_waits_and_is_logged(monkeypatch, caplog):
    client = browser("viewer", raise_request_exception=False)
    with monkeypatch.context() as patch:
        patch.setattr(layout.Layout, "now", failing(OperationalError()))
        patch.setattr(database, "answers", lambda: False)
        assert heading(client.get("/")) == (503, "The database does not answer")
        assert detail(client.get("/api/v1/jobs"))[0] == 503
        assert client.get("/health").json() == {"status": "no database"}
    assert client.get("/").status_code == 200
    assert caplog.messages == ["Service Unavailable: /"]


def test_a_forbidden_page_and_a_stale_form_are_in_the_products_style():
    assert heading(browser("viewer").get("/admin/coordination/job/add/")) == (403, "You may not do this")
    assert heading(browser("viewer", enforce_csrf_checks=True).post("/sign-out/"))[0] == 403


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    ("path", "length", "status", "expected"),
    [
        ("/api/v1/jobs", 300 << 20, 413, '{"detail": "This request is too large. The limit is 256 MB.'),
        ("/api/v1/jobs", "many", 400, '{"detail": "Bad Request. Content-Length is invalid'),
        ("/new/", 300 << 20, 413, "<h1>This request is too large</h1>"),
    ],
)
def test_what_the_web_server_refuses_is_explained_too(path, length, status, expected):
    with Dashboard(0) as dashboard:
        connection = HTTPConnection("127.0.0.1", dashboard.port, timeout=60)
        connection.request("POST", path, headers={"Content-Length": str(length)})
        with connection.getresponse() as response:
            assert (response.status, expected in response.read().decode()) == (status, True)


def test_the_api_names_no_flag_where_the_command_line_does(line):
    line.submit([step("a")])
    client = program("operator")
    client.post("/api/v1/jobs/job/steer", {"action": "cancel"}, "application/json")
    refusals = [
        client.post("/api/v1/jobs", {"plan": PLAN}, "application/json"),
        client.post("/api/v1/jobs", {"plan": PLAN, "name": "other", "keep": ["b"]}, "application/json"),
        client.post("/api/v1/jobs/job/steer", {"action": "pause"}, "application/json"),
    ]
    assert [(status, "--" in text) for status, text in map(detail, refusals)] == [
        (409, False),
        (422, False),
        (409, False),
    ]


def test_no_sentence_below_the_command_line_names_an_option_outside_its_hint():
    root, found = Path(coordination.__file__).parent.parent, []
    folders = ("coordination", "workers", "dashboard/accounts", "dashboard/api", "dashboard/pages")
    for file in (file for folder in folders for file in (root / folder).rglob("*.py")):
        nodes = list(ast.walk(ast.parse(file.read_text())))
        meant = [n for n in nodes if isinstance(n, ast.keyword) and n.arg == "cli_hint"]
        allowed = {inner for node in meant for inner in ast.walk(node)}
        allowed |= {node.value for node in nodes if isinstance(node, ast.Expr)}  # docstrings
        texts = [n.value for n in nodes if isinstance(n, ast.Constant) and n not in allowed]
        found += [text for text in texts if re.search(r"(^| )--[a-z-]+( [a-z]+ |[.,])", str(text))]
    assert found == []
