from coordination.queries import heartbeats
from dashboard import notifications
from tests.dashboard.pages import scenes
from tests.support.plans import step


def test_an_empty_inbox_says_how_to_start(ada):
    assert "No jobs yet Bring a spreadsheet" in ada.read("/")


def test_it_holds_the_open_items_of_every_job_and_counts_them_in_the_title(line, ada):
    scenes.settled(line)
    scenes.piloted(line)
    page = ada.read("/")
    assert page.startswith("(3) Inbox · Wavecard")
    assert "Outputs 4 outputs are done, with no checks set. Yes: Approves 4 outputs unread." in page
    assert "2 orders could not be finished. Too short." in page
    assert "The pilot of draft has run" in page


def test_later_stays_in_the_inbox_and_decisions_name_who_made_them(line, ada):
    scenes.settled(line)
    line.answer("failure", "later", "Ask the editor.")
    line.answer("accept")
    page = ada.read("/")
    assert page.startswith("Inbox · Wavecard")
    assert "Later Failure 2 orders could not be finished." in page
    assert "Accepted by owner, with none of the sample read by a person" in page
    assert "Put off by owner" in page
    assert "“Ask the editor.”" in page


def test_a_poll_is_empty_until_something_changes(line, ada):
    line.submit([step("draft")])
    seen = ada.get("/")
    assert ada.poll(seen).status_code == 204
    line.run()
    assert "1 output is done, with no checks set." in ada.poll(seen).text


def test_a_banner_gives_the_command_when_no_worker_takes_a_job(line, ada, settings):
    other = line.submit([step("draft")], name="other")
    line.submit([step("draft")])
    assert (
        "No worker is running. Answers are kept, but no order starts until you run wavecard serve"
        in ada.read("/")
    )
    settings.WAVECARD_EMBEDDED = False
    heartbeats.check_in("one", "box", 1, 4, other.pk, sandboxed=True)
    assert "running for job. Answers are kept, but no order starts until you run wavecard worker" in ada.read(
        "/"
    )
    heartbeats.check_in("two", "box", 2, 4, None, sandboxed=True)
    page = ada.read("/")
    assert "No worker" not in page
    assert "sandbox" not in page


def test_a_missing_sandbox_and_a_failing_notification_are_said_plainly(ada, monkeypatch):
    heartbeats.check_in("one", "old-box", 1, 4, None, sandboxed=False)
    monkeypatch.setattr(notifications, "failures", lambda: ["Slack refused it."])
    page = ada.read("/")
    assert "Agents run without a sandbox on old-box." in page
    assert "A notification was not delivered. Slack refused it." in page


def test_an_unknown_address_leads_back_to_the_inbox(ada):
    for url in ("/jobs/none/", "/jobs/none/waves/1/", f"/jobs/none/orders/{10**30}/"):
        response = ada.get(url)
        assert (response.status_code, "Go to the inbox" in response.text) == (404, True)


def test_a_full_disk_is_named_even_if_the_worker_cannot_check_in(line, viewer, monkeypatch):
    line.submit([step("draft")])
    heartbeats.check_in("one", "box", 1, 4, None, True, hold_up=heartbeats.DISK_FULL)
    assert "The disk is full on box, under Wavecard's home. Finished work is kept" in viewer.read("/")

    heartbeats.alive().delete()
    monkeypatch.setattr("coordination.db.disks.database_full", lambda: True)
    page = viewer.read("/")
    assert ("The database's disk is full." in page, "No worker is running" in page) == (True, False)
