import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from coordination.models import Decision, Order
from coordination.results import reports
from coordination.team import messages
from dashboard.admin.site import site
from tests.dashboard.conftest import browser
from tests.dashboard.pages.conftest import hidden
from tests.support.plans import step

ORDERS = "/admin/coordination/order/"
SCRIPT = "<script>alert(1)</script>"


def pages():
    """Each list, searched too, and the page of its newest row."""
    for model in site._registry:
        name = f"admin:coordination_{model._meta.model_name}"
        yield reverse(f"{name}_changelist")
        yield reverse(f"{name}_changelist") + "?q=a"
        yield reverse(f"{name}_change", args=[model.objects.latest("pk").pk])


def act(action, orders, url=ORDERS, **fields):
    data = {"action": action, "_selected_action": [order.pk for order in orders], **fields}
    return browser("operator").post(url, data)


def listed(query):
    return sorted(order.key for order in browser("viewer").get(ORDERS + query).context["cl"].result_list)


def test_no_page_makes_more_queries_for_a_larger_job(line):
    client, counts = browser("operator"), []
    for name, size in [("warm", 2), ("small", 3), ("large", 30)]:
        line.submit([step("a", size)], name=name, records={"brief": {}})
        for _ in range(size):
            messages.send(line.job, "*", "Hello.", "owner")
        line.run()
        line.answer("accept")
        counts.append([])
        for url in pages():
            with CaptureQueriesContext(connection) as queries:
                assert client.get(url).status_code == 200, url
            counts[-1].append(len(queries))
    assert counts[1] == counts[2]


def test_what_agents_and_people_wrote_stays_text(line):
    steps = [step("a"), {"id": "b", "each": {"x": ["<script>"]}, "task": SCRIPT, "writes": ["b"]}]
    messages.send(line.submit(steps, records={"brief": {"data": {SCRIPT: SCRIPT}}}), "*", SCRIPT, "owner")
    line.run(failing={"b/<script>": SCRIPT})
    line.answer("failure", "skip", note=SCRIPT)
    client = browser("operator")
    texts = [client.get(url).text for url in pages()]
    texts.append(act("retry", [line.order("b/<script>")], note=SCRIPT).text)
    assert not [text for text in texts if "<script>" in text]
    assert sum("&lt;script&gt;" in text for text in texts) >= 10


def test_orders_are_found_by_search_and_by_filter(line):
    job = line.submit([step("a", 2), step("b", needs=["a"], task="Count the herons.")])
    line.run(failing=["a/2"])
    assert listed("?q=herons") == listed(f"?job__id__exact={job.pk}&step__wave__number=2") == ["b"]
    assert listed("?status__exact=stuck") == ["a/2"]


def test_an_operator_cannot_set_a_status_or_delete_in_bulk(line):
    line.submit([step("a")])
    order, client = line.order("a"), browser("operator")
    page = client.get(f"{ORDERS}{order.pk}/change/").text
    assert "Do a." in page
    assert 'name="status"' not in page
    assert client.post(f"{ORDERS}{order.pk}/change/", {"status": "done"}).status_code == 403
    act("delete_selected", [order], post="yes")
    assert line.statuses() == {"a": "ready"}


@pytest.mark.parametrize(
    ("action", "status"), [("retry", "ready"), ("skip", "skipped"), ("cancel", "cancelled")]
)
def test_an_action_asks_first_and_is_recorded_with_its_actor(line, action, status):
    line.submit([step("a", 2)])
    line.run(failing=["a/1", "a/2"])
    assert f"{action.capitalize()} 1 order?" in act(action, [line.order("a/1")]).text
    assert not Decision.objects.exists()
    act(action, [line.order("a/1")], confirmed="yes", note="Because.")
    assert line.statuses() == {"a/1": status, "a/2": "stuck"}
    assert Decision.objects.values_list("answer", "actor", "note").get() == (action, "operator", "Because.")


def test_select_all_acts_on_what_the_filter_shows(line):
    line.submit([step("a", 3)])
    line.run(failing=["a/1", "a/2"])
    act("skip", [line.order("a/1")], ORDERS + "?status__exact=stuck", select_across="1", confirmed="yes")
    assert line.statuses() == {"a/1": "skipped", "a/2": "skipped", "a/3": "done"}


def test_a_refused_action_changes_no_job_and_keeps_the_note(line):
    line.submit([step("a")], name="stuck")
    line.run(failing=["a"])
    line.submit([step("b")], name="ready")
    response = act("retry", Order.objects.all(), confirmed="yes", note="Try harder.")
    assert (response.status_code, Decision.objects.count()) == (409, 0)
    assert "b is ready" in response.text
    assert "Try harder." in response.text


def test_jobs_are_paused_resumed_and_cancelled(line):
    job, states = line.submit([step("a")]), []
    for action in ("pause", "resume", "cancel"):
        act(action, [job], "/admin/coordination/job/", confirmed="yes")
        states.append(line.state())
    assert states == ["paused", "running", "cancelled"]


def confirm(page, url=ORDERS):
    """Presses Yes on a page that asks first."""
    client = browser("operator")
    response = client.post(url, hidden(page) | {"confirmed": "yes"}, follow=True)
    return response.status_code, [str(message) for message in response.context["messages"]]


def test_yes_acts_on_exactly_the_orders_that_were_confirmed(line):
    first, url = line.submit([step("a", 3)], name="first"), ORDERS + "?status__exact=ready"
    page = act("cancel", [line.order("a/1")], url, select_across="1")
    assert "In first: Cancels 3 orders (a/1, a/2, a/3)." in page.text
    line.finish(line.claim())
    line.claim()
    second = line.submit([step("a", 2)], name="second")

    assert confirm(page, url) == (
        200,
        [
            "In first: Cancelled 2 orders (a/2, a/3). That ends any attempt that still runs.",
            "In first, 1 order (a/1) had moved on, so nothing was done there.",
        ],
    )
    assert (reports.counts(first), reports.counts(second)) == ({"done": 1, "cancelled": 2}, {"ready": 2})


@pytest.mark.parametrize("action", ["retry", "cancel"])
def test_a_second_click_does_nothing_and_is_no_failure(line, action):
    line.submit([step("a")], attempts=1)
    line.run({"a"})
    page = act(action, [line.order("a")])
    confirm(page)
    line.run({"a"})

    assert confirm(page) == (200, ["In job, that was already done for 1 order (a)."])
    assert Decision.objects.count() == 1


def test_an_action_that_has_grown_is_shown_again(line):
    line.submit([step("a"), step("b", needs=["a"])])
    line.run()
    page = act("retry", [line.order("a")])
    line.answer("accept")
    line.run()

    again = browser("operator").post(ORDERS, hidden(page) | {"confirmed": "yes"})

    assert (again.status_code, "1 order of b will be redone" in again.text) == (409, True)
    assert confirm(again)[0] == 200
    assert line.statuses()["a"] == "ready"


@pytest.mark.parametrize("word", ["ÉCOLE", "école", "москва", "ΟΔΟΣ", "e\u0301cole"])
def test_search_ignores_case_in_every_script(line, word):
    line.submit([step("a", task="École, Москва, οδος (1+1)."), step("b", task="Ecole.")])

    found = browser("viewer").get("/jobs/job/", {"q": word}).context["grid"].page
    assert listed(f"?q={word}") == [order.key for order in found] == ["a"]
