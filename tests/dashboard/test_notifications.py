import threading
from datetime import timedelta

import pytest
from django.db.models import F

from coordination.actions import steering
from coordination.cards import sync
from coordination.db.locking import locked
from coordination.rules.outcomes import Outcome
from dashboard import notifications
from dashboard.models import Notification
from dashboard.notifications import delivering
from tests.support.plans import step
from tests.support.services import wait_for

pytestmark = pytest.mark.django_db(transaction=True)


def sending():
    return notifications.sending(lambda: "https://cards.example.org")


def visit():
    """As a process does that starts and leaves at once."""
    with sending():
        pass


def titles(hook):
    visit()
    return [message["title"].removesuffix(" needs a decision") for message in hook.received]


@pytest.fixture
def told(settings, hook):
    settings.WAVECARD_NOTIFY = [hook.url]
    return hook


def test_a_card_is_told_once_with_its_link_whatever_its_orders_and_items(line, told):
    line.submit([step("a", 12)], attempts=1)
    assert titles(told) == []
    line.run(failing={"a/1": "<!channel>", "a/2": "<!channel>"})
    assert titles(told) == titles(told) == ["job: wave 1"]
    assert told.received[0]["message"].splitlines() == [
        "Waiting for you: accept (10 orders), failure (2 orders).",
        "https://cards.example.org/jobs/job/waves/1/",
    ]


def test_an_item_that_replaces_the_one_told_is_no_news(line, told):
    line.submit([step("a", 3)], attempts=1)
    line.run(failing=["a/1", "a/2", "a/3"])
    visit()
    steering.steer_orders(line.job, [line.order("a/1")], "skip", "owner")
    visit()
    line.answer("failure", "skip", orders=["a/2"])
    assert (line.item().orders, line.job.items.count()) == (["a/3"], 3)
    assert titles(told) == ["job: wave 1"]


def test_an_item_that_joins_the_one_told_is_no_news(line, told):
    line.submit([step("a", 2)], attempts=1)
    line.run(failing=["a/1"])
    visit()
    line.answer("failure", "retry")
    line.run()
    assert len(line.items("accept")) == 2
    assert titles(told) == ["job: wave 1"]


@pytest.mark.parametrize("put_off", [False, True])
def test_a_question_that_one_more_order_asks_is_no_news_and_another_question_is(line, told, put_off):
    line.submit([step("a", 3)])
    first, second, third = (line.claim() for _ in range(3))
    line.end(first, Outcome.ASKED, "What is the price?")
    visit()
    if put_off:
        line.answer("question", "later")
    line.end(second, Outcome.ASKED, "What is the price?")
    assert (line.item().count, titles(told)) == (2, ["job: wave 1"])
    line.answer("question", "skip")
    line.end(third, Outcome.ASKED, "What is the colour?")
    assert titles(told) == ["job: wave 1"] * 2


@pytest.mark.parametrize("put_off", [False, True])
def test_an_item_that_is_issued_again_on_the_same_evidence_is_no_news(line, told, put_off):
    line.submit([step("a"), step("b")], attempts=1)
    first, second = line.claim(), line.claim()
    line.finish(first, fails="Too short")
    line.finish(second, fails="Too short")
    visit()
    if put_off:
        line.answer("failure", "later")
    line.submit([step("a"), step("b")], attempts=1, slots=3)
    before = line.item()
    with locked():
        sync.sync_items(line.job, [])
        sync.sync_items(line.job, sync.due_items(line.job))
    assert (line.item().evidence, line.item() != before) == (before.evidence, True)
    assert titles(told) == ["job: wave 1"]


def test_a_card_that_comes_back_is_told_again_and_so_is_the_next(line, told):
    line.submit([step("a", 6, pilot=2), step("b", needs=["a"])])
    for kind in ("pilot", "accept", "accept"):
        line.run()
        visit()
        line.answer(kind)
    assert titles(told) == ["job: wave 1", "job: wave 1", "job: wave 2"]


def test_a_card_that_was_put_off_is_not_told(line, told):
    line.submit([step("a")])
    line.run()
    line.answer("accept", "later")
    assert titles(told) == []


def test_what_the_plan_approves_is_not_told_but_a_failure_is(line, told):
    line.submit([step("a"), step("b", needs=["a"])], approve="auto")
    line.run(failing=["b"])
    assert titles(told) == ["job: wave 2"]


def test_senders_at_once_tell_a_card_once(line, told):
    line.submit([step("a")], notify=[told.url])
    line.run()
    threads = [threading.Thread(target=visit) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(told.received) == 1


def test_a_variable_that_is_missing_is_shown_until_a_process_has_it(line, hook, monkeypatch):
    line.submit([step("a")], notify=["$TEAM_HOOK"])
    line.run()
    visit()
    assert notifications.failures() == [
        "Could not notify $TEAM_HOOK (entry 1 of the plan's notify) about job: "
        "TEAM_HOOK is not set where Wavecard runs."
    ]
    monkeypatch.setenv("TEAM_HOOK", hook.url)
    assert (titles(hook), notifications.failures()) == (["job: wave 1"], [])


def test_a_plan_cannot_send_wavecards_own_secrets(line, hook, monkeypatch):
    monkeypatch.setenv("WAVECARD_SECRET_KEY", "marker")
    line.submit([step("a")], notify=[f"{hook.url}/$WAVECARD_SECRET_KEY"])
    line.run()
    assert (titles(hook), len(notifications.failures())) == ([], 1)


def test_a_failing_target_is_tried_four_times_and_shown_without_its_secret(line, told):
    told.status = 500
    line.submit([step("a")], notify=["s3cret", "nonsense://s3cret"])
    line.run()
    for _ in range(6):
        visit()
    assert len(told.received) == 4
    assert notifications.failures() == [
        "Could not notify json:// (entry 1 of WAVECARD_NOTIFY) about job: "
        "it could not be reached, or refused the message.",
        "Could not notify entry 1 of the plan's notify about job: it is not an address that Apprise knows.",
        "Could not notify nonsense:// (entry 2 of the plan's notify) about job: "
        "it is not an address that Apprise knows.",
    ]
    assert "s3cret" not in str(list(Notification.objects.values()))
    line.answer("accept")
    assert notifications.failures() == []


def test_a_target_that_recovers_is_told_after_the_backoff(line, told):
    told.status = 500
    line.submit([step("a")])
    line.run()
    with sending():
        wait_for(notifications.failures, "the failure")
        told.status = 200
        Notification.objects.update(tried_at=F("tried_at") - timedelta(seconds=5))
        wait_for(lambda: Notification.objects.get().sent, "the retry")
    assert (len(told.received), notifications.failures()) == (2, [])


def test_a_target_that_hangs_holds_up_neither_leaving_nor_work_and_is_not_told_twice(line, hook, monkeypatch):
    monkeypatch.setattr(delivering, "FLUSH", 0.1)
    hook.answering.clear()
    line.submit([step("a")], notify=[f"{hook.url}?rto=600"])
    line.run()
    with sending():
        wait_for(lambda: hook.received, "the request")
        line.submit([step("b")], name="other")
        assert line.run() == ["b"]
    Notification.objects.update(tried_at=F("tried_at") - timedelta(hours=1))
    monkeypatch.undo()
    assert titles(hook) == ["job: wave 1"]
    assert "ended before it had an answer" in notifications.failures()[0]
    hook.answering.set()
    wait_for(lambda: Notification.objects.get().sent, "the answer")


def test_an_unexpected_error_is_logged_once_and_stops_neither_other_cards_nor_later_looks(
    line, told, monkeypatch, caplog
):
    for name in ("broken", "sound"):
        line.submit([step("a")], name=name)
        line.run()
    message, looks = delivering._message, []

    def failing(wave, base_url):
        if wave.job.name == "broken":
            looks.append(wave)
            raise KeyError(told.url)
        return message(wave, base_url)

    monkeypatch.setattr(delivering, "_message", failing)
    with sending():
        wait_for(lambda: told.received and len(looks) > 1, "the other card, and a second look")
        monkeypatch.undo()
    assert titles(told) == ["sound: wave 1", "broken: wave 1"]
    assert (caplog.text.count("Notifying failed"), "s3cret" in caplog.text) == (1, False)


def test_a_delivery_that_crashes_is_shown_and_tried_again(line, told, monkeypatch):
    line.submit([step("a")])
    line.run()
    with monkeypatch.context() as patch:
        patch.setattr("apprise.Apprise.notify", lambda *_, **__: {}["s3cret"])
        visit()
    assert notifications.failures()[0].endswith("sending failed with KeyError.")
    assert titles(told) == ["job: wave 1"]
