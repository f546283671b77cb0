"""Every route, with no sign-in and with each role. A route that is not in the table fails the first test."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import pytest
from django.apps import apps
from django.core.signing import Signer
from django.db import transaction
from django.urls import URLResolver, get_resolver, reverse

from coordination.models import Event, Note, Sample
from dashboard.api.urls import api
from dashboard.pages.rendering import links
from tests.dashboard.conftest import browser, program
from tests.support.plans import step

RANKS = ["anyone", "viewer", "reviewer", "operator", "nobody"]
SECRET = "heron"  # the job's name, and so in whatever is shown of it
PLAN = "agents: {a: {command: 'true'}}\nsteps: [{id: a, task: Do it., writes: [a]}]"
QUERIES = {"api:show_order": "?id=a/1", "keep-check": "?check=absent:%20crane"}
QUERIES |= dict.fromkeys(["api:show_search", "api:act_on_search"], "?step=a&by=text&text=heron")
QUERIES |= dict.fromkeys(["api:list_files", "api:open_order", "api:fix_order"], "?order=a/1")
QUERIES |= {"api:download_results": "?unapproved", "api:suggest_check": "?step=a&kind=refusal"}
SEARCH = {"step": "a", "by": "question", "text": "Is it a bird?", "action": "try"}
CATCH_ALLS = {"(?P<url>.*)$", "<path:object_id>/"}  # the admin's: they redirect, or give 404


@dataclass(frozen=True)
class Rule:
    """The least role for each method. Other methods change nothing, whoever sends them."""

    get: str | None = "viewer"
    post: str | None = None
    data: dict = field(default_factory=dict)
    acts: bool = False  # that POST writes history, in the sender's name
    status: int | None = None  # for those who may, where it is not a success


def action(role, get=None, **data):
    return Rule(get, role, data, acts=True)


TABLE = {
    "sign-in": Rule("anyone", "anyone"),
    "sign-in-link": Rule("anyone", "anyone", status=403),
    **{f"oidc-{step}": Rule("anyone", None, status=404) for step in ("start", "callback", "finish")},
    "sign-out": Rule(None, "viewer"),
    # The pages
    "inbox": Rule(),
    "jobs": Rule(),
    "job": Rule(),
    "history": Rule(),
    "card": Rule(),
    "order": Rule(),
    "attempt": Rule(),
    "results-zip": Rule(),
    "results": Rule(),
    "result": Rule(),
    "find-others": Rule(post="reviewer"),
    "results-table": Rule(),
    "act-on-outputs": Rule("reviewer", "reviewer", status=409),
    "file": Rule(),
    "answer": action("reviewer", answer="yes"),
    "verdict": action("reviewer", verdict="fine"),
    "judge": action("reviewer", verdict="fine"),
    "read-on": Rule(),
    "draw": Rule("reviewer", "reviewer"),
    "check-for-flag": Rule("reviewer"),
    "check-test": Rule(),
    "test-checks": Rule(None, "reviewer", {"step": "a"}),
    "steer": action("operator", command="pause"),
    "limits": action("operator", slots=2),
    "steer-order": action("operator", command="retry"),
    "new-job": Rule("operator", "operator", {"plan": PLAN}),
    "plan": Rule(),
    "change-job": Rule("operator", "operator"),
    "keep-check": action("reviewer", "reviewer", press="keep", shown="9:9:9:9:inf:inf"),
    "fix": Rule("operator", "operator", status=400),
    "record": Rule(),
    "messages": Rule(),
    "notes": Rule(),
    "lessons": Rule(),
    "write-record": action("operator", base=1, fields='{"seats": 10}'),
    "send": action("operator", to="*", text="Hello."),
    "keep-lesson": action("operator"),
    "retire-lesson": Rule(None, "operator"),
    # Monitoring
    "health": Rule("anyone"),
    "metrics": Rule(),
    "workers": Rule(),
    # The API
    "api:api-root": Rule("anyone", status=404),
    "api:openapi-view": Rule(),
    "api:openapi-json": Rule(),
    "api:list_jobs": action("operator", "viewer", plan=PLAN),
    "api:submit_plan": action("operator", "viewer", plan=PLAN),
    "api:job_status": Rule(),
    "api:show_order": Rule(),
    "api:list_kept_checks": action("reviewer", "viewer", step="a", check={"absent": "crane"}),
    "api:keep_check": action("reviewer", "viewer", step="a", check={"absent": "crane"}),
    "api:remove_check": Rule(None, "reviewer", status=404),
    "api:list_cards": Rule(),
    "api:list_events": Rule(),
    "api:list_outputs": Rule(),
    "api:answer_flags": action("reviewer", action="redo", orders=["a/2"]),
    "api:answer_item": action("reviewer", answer="yes"),
    "api:list_samples": Rule(),
    "api:give_verdict": action("reviewer", order="a/2", verdict="fine"),
    "api:draw_more": Rule(None, "reviewer", {"size": 3}, status=409),  # its batch is drawn in full
    "api:show_search": action("reviewer", "viewer", **SEARCH),
    "api:act_on_search": action("reviewer", "viewer", **SEARCH),
    "api:list_check_tests": Rule(),
    "api:test_checks": Rule(None, "reviewer", {"step": "a"}, status=409),
    "api:steer_job": action("operator", action="pause"),
    "api:steer_orders": action("operator", action="retry", orders=["a/1"]),
    "api:list_items": Rule(),
    "api:set_limits": action("operator", slots=2),
    "api:list_workers": Rule(),
    "api:suggest_check": Rule("reviewer"),
    "api:list_files": Rule(),
    "api:download_file": Rule(),
    "api:download_results": Rule(),
    "api:download_table": Rule(),
    "api:show_plan": Rule(),
    "api:open_order": Rule("operator", "operator", {"order": "a/1", "opened": ""}, status=422),
    "api:fix_order": Rule("operator", "operator", {"order": "a/1", "opened": ""}, status=422),
    "api:list_records": Rule(),
    "api:show_record": action("operator", "viewer", base=1, fields={"seats": 10}),
    "api:write_record": action("operator", "viewer", base=1, fields={"seats": 10}),
    "api:list_messages": action("operator", "viewer", to="*", text="Hello."),
    "api:send_message": action("operator", "viewer", to="*", text="Hello."),
    "api:list_notes": Rule(),
    "api:list_lessons": Rule("viewer", "operator", {"note": 10**9}, status=404),
    "api:keep_lesson": Rule("viewer", "operator", {"note": 10**9}, status=404),
    "api:retire_lesson": Rule(None, "operator"),
    # The admin
    "admin:index": Rule(),
    "admin:app_list": Rule(),
    "admin:login": Rule(),
    "admin:logout": Rule(None, "viewer"),
    "admin:password_change": Rule(post="viewer"),
    "admin:password_change_done": Rule(),
    "admin:jsi18n": Rule(),
    "admin:autocomplete": Rule("nobody"),
    "admin:view_on_site": Rule(status=404),
    "admin:coordination_job_changelist": action("operator", "viewer", action="pause", confirmed="yes"),
    "admin:coordination_order_changelist": action("operator", "viewer", action="retry", confirmed="yes"),
    "admin:*_changelist": Rule(post="operator"),
    "admin:*_change": Rule(post="nobody"),
    "admin:*_history": Rule(),
    "admin:*_add": Rule("nobody", "nobody"),
    "admin:*_delete": Rule("nobody", "nobody"),
}

# For each page, the calls that do what it does: those for its GET, and those for its POST.
# A GET that only previews an action has that action's dry run, marked POST.
CALLS = {
    "inbox": ("list_items", ""),
    "jobs": ("list_jobs", ""),
    "job": ("job_status list_records", ""),
    "history": ("list_events", ""),
    "card": ("list_cards list_samples", ""),
    "order": ("show_order list_files", ""),
    "attempt": ("show_order list_files", ""),
    "results-zip": ("download_results", ""),
    "results": ("list_outputs download_table", ""),
    "result": ("list_files", ""),
    "find-others": ("show_search", "act_on_search"),
    "results-table": ("download_table", ""),
    "act-on-outputs": ("POST:answer_flags", "answer_flags"),
    "file": ("download_file", ""),
    "answer": ("", "answer_item"),
    "verdict": ("", "give_verdict"),
    "judge": ("", "give_verdict"),
    "read-on": ("list_samples", ""),
    "draw": ("POST:draw_more", "draw_more"),
    "check-for-flag": ("suggest_check", ""),
    "check-test": ("list_check_tests", ""),
    "test-checks": ("", "test_checks"),
    "steer": ("", "steer_job"),
    "limits": ("", "set_limits"),
    "steer-order": ("", "steer_orders"),
    "new-job": ("POST:submit_plan", "submit_plan"),
    "plan": ("show_plan list_kept_checks", ""),
    "change-job": ("POST:submit_plan", "submit_plan"),
    "keep-check": ("POST:keep_check", "keep_check remove_check"),
    "fix": ("open_order", "fix_order"),
    "record": ("show_record", ""),
    "messages": ("list_messages", ""),
    "notes": ("list_notes", ""),
    "lessons": ("list_lessons", ""),
    "write-record": ("", "write_record"),
    "send": ("", "send_message"),
    "keep-lesson": ("", "keep_lesson"),
    "retire-lesson": ("", "retire_lesson"),
    "workers": ("list_workers", ""),
}
DOWNLOADS = ("results-zip", "results-table", "file")  # pages' addresses that also take a token
NO_PAGES = ("api:", "admin:", "sign-", "oidc-", "health", "metrics")


def discover(resolver=None, namespace=""):
    """Each route's name or, without one, its pattern."""
    for route in (resolver or get_resolver()).url_patterns:
        if isinstance(route, URLResolver):
            yield from discover(route, f"{route.namespace}:" if route.namespace else namespace)
        else:
            name = namespace + route.name if route.name else str(route.pattern)
            yield name, list(route.pattern.regex.groupindex)


def entry(name):
    return next((pattern for pattern in TABLE if fnmatchcase(name, pattern)), None)


def is_call(name):
    return name.startswith(("api:", "metrics")) and name != "api:openapi-view"


@pytest.fixture
def routes(line):
    """Each named route with its rule, an address that exists, and a POST that would work."""
    line.submit([step("a", 3), step("b", needs=["a"])], name=SECRET, attempts=1, records={"room": {}})
    line.run(failing=["a/1"], files=lambda order: {order.writes[0]: SECRET})
    line.answer("failure", "later")
    item, order, sample = line.item("accept"), line.order("a/1"), Sample.objects.first()
    note = line.job.notes.create(kind="note", topic="birds", body=SECRET)
    lesson = Note.objects.create(kind="lesson", topic="fish", body=SECRET)
    token = Signer(salt=links.SALT).sign(sample.attempt.log)
    values = {"name": SECRET, "number": 1, "item": item.pk, "token": token, "key": "expired"}
    values |= {"app_label": "coordination", "content_type_id": 0, "record": "room", "step": "a", "id": "none"}
    values |= {"batch": item.batch_id, "ending": "csv", "kind": "chat", "lesson": lesson.pk}
    found = []
    for name, parameters in discover():
        if entry(name):
            model = re.match(r"admin:coordination_([a-z]+)_", name)
            row = apps.get_model("coordination", model[1]).objects.earliest("pk") if model else order
            pk = {"answer": item, "verdict": sample, "keep-lesson": note, "retire-lesson": lesson}.get(
                name, row
            ).pk
            pk = item.pk if name in ("check-test", "test-checks", "read-on", "draw", "check-for-flag") else pk
            pk = sample.attempt_id if name == "judge" else pk
            known = values | {"pk": pk, "object_id": pk}
            url = reverse(name, kwargs={key: known[key] for key in parameters})
            rule = TABLE[entry(name)]
            data = (
                rule.data
                if is_call(name)
                else {"item": item.pk, "batch": item.batch_id, "_selected_action": pk, **rule.data}
            )
            found.append((name, rule, url + QUERIES.get(name, ""), data))
    return found


def send(client, method, name, url, data):
    """Gives the response, and who wrote history meanwhile. Nothing of it is kept."""
    with transaction.atomic():
        before, cookies = Event.objects.latest("pk").pk, dict(client.cookies)
        options = {"content_type": "application/json"} if is_call(name) and method != "get" else {}
        response = getattr(client, method)(url, None if method == "get" else data, **options)
        actors = set(Event.objects.filter(pk__gt=before).values_list("actor", flat=True)) - {"wavecard"}
        client.cookies = type(client.cookies)({key: cookie.value for key, cookie in cookies.items()})
        transaction.set_rollback(True)
    return response, actors


def turned_away(response):
    to_sign_in = response.status_code == 302 and response.url.startswith(("/sign-in/", "/admin/"))
    return (to_sign_in or response.status_code in (401, 403, 405)) and SECRET not in response.text


def test_the_table_has_every_route_and_no_other():
    names = {name for name, _ in discover()}
    assert {name for name in names if not entry(name)} == CATCH_ALLS
    assert set(TABLE) - set(map(entry, names)) == set()


def test_whatever_a_page_can_read_or_do_a_call_can_under_the_same_role():
    pages = {name for name, _ in discover() if not name.startswith(NO_PAGES)} - CATCH_ALLS
    assert pages == set(CALLS)

    methods = {
        name: method.upper()
        for path in api.get_openapi_schema()["paths"].values()
        for method, operation in path.items()
        for name in [operation["summary"].lower().replace(" ", "_")]
    }
    used = set()
    for page, calls in CALLS.items():
        for method, names in zip(("GET", "POST"), calls, strict=True):
            role, roles = getattr(TABLE[page], method.lower()), set()
            for wanted, _, name in (each.rpartition(":") for each in names.split()):
                assert methods[name] == (wanted or method), name
                roles.add(getattr(TABLE[f"api:{name}"], methods[name].lower()))
                used.add(name)
            assert roles == {role} - {None}, (page, method)
    assert used == set(methods)


@pytest.mark.parametrize("token", ["real", "wavecard_0", "other"])
def test_a_token_never_gets_the_sign_in_page(routes, token):
    client = program("viewer") if token == "real" else browser(headers={"Authorization": f"Bearer {token}"})
    for name, rule, url, _ in routes:
        if name in CALLS and rule.get:
            response = client.get(f"{url}?unapproved" if name == "results-zip" else url)
            if token == "real" and name in DOWNLOADS:
                assert response["Content-Disposition"].startswith("attachment"), name
            else:
                assert (response.status_code, list(response.json())) == (401, ["detail"]), name


def test_a_browser_behind_a_proxy_that_adds_its_own_token_is_sent_to_sign_in(db):
    response = browser(headers={"Authorization": "Bearer other", "Accept": "text/html"}).get("/jobs/")
    assert response.url == "/sign-in/?next=/jobs/"


@pytest.mark.parametrize("role", ["viewer", "reviewer", "operator"])
def test_each_role_does_what_the_table_says_and_no_more(routes, role):
    clients, wrong = {False: browser(role), True: program(role)}, []
    for name, rule, url, data in routes:
        for method in ("get", "post"):
            response, actors = send(clients[is_call(name)], method, name, url, data)
            least, status = getattr(rule, method), response.status_code
            if least is None:
                fine = not actors and status < 500
            elif RANKS.index(role) < RANKS.index(least):
                fine = not actors and status == 403
            else:
                sent_off = status == 302 and response.url.startswith("/sign-in/") and name != "sign-out"
                fine = actors == ({role} if rule.acts and method == "post" else set())
                fine &= status == rule.status or (status < 400 and (not sent_off or name == "admin:logout"))
            if not fine:
                wrong.append((name, method, status, actors))
    assert wrong == []


@pytest.mark.parametrize("credential", ["none", "made up", "of the other kind"])
def test_a_request_without_a_sign_in_can_neither_read_nor_answer(routes, credential):
    if credential == "of the other kind":
        clients = {False: program("operator"), True: browser("operator")}
        routes = [
            route for route in routes if route[0] not in ("api:openapi-json", *DOWNLOADS)
        ]  # take either
    else:
        headers = {"Authorization": "Bearer wavecard_0"} if credential == "made up" else {}
        clients = dict.fromkeys([False, True], browser(headers=headers))
    unnamed = [("", Rule(), url, {}) for url in ("/admin/nothing/", "/admin/coordination/order/1/")]
    wrong = []
    for name, rule, url, data in routes + unnamed:
        for method in ("get", "post", "put", "delete"):
            response, actors = send(clients[is_call(name)], method, name, url, data)
            public = rule.get == "anyone" and SECRET not in response.text
            if actors or not (public or turned_away(response)):
                wrong.append((name, method, response.status_code))
    assert wrong == []


def test_no_post_passes_on_a_session_alone(routes):
    client = browser("operator", enforce_csrf_checks=True)
    posts = {name: send(client, "post", name, url, data)[0] for name, rule, url, data in routes if rule.post}
    assert {name: response.status_code for name, response in posts.items()} == {
        name: 401 if is_call(name) else 403 for name in posts
    }


def test_every_response_forbids_inline_code_other_origins_and_frames(routes):
    client = browser("operator")
    for name, _, url, _ in routes:
        response = client.get(url)
        policy = response["Content-Security-Policy"]
        assert "default-src 'none'" in policy, name
        assert not re.search(r"unsafe|http|\*", policy), name
        assert (response["X-Frame-Options"], response["X-Content-Type-Options"]) == ("DENY", "nosniff"), name
