"""Tours that between them show every template and every kind of item. Each yields whenever a page is up."""

from dataclasses import replace
from urllib.parse import urljoin

from playwright.sync_api import expect

from coordination.actions import screen
from coordination.actions.hand_in import hand_in
from coordination.actions.judging import judge
from coordination.models import Note
from coordination.rules.outcomes import Outcome
from coordination.team import messages, notes, records
from dashboard.accounts.links import sign_in_link
from dashboard.pages.presenters.reading import address
from tests.coordination.actions import test_picking as picking
from tests.coordination.team import test_improving as improving
from tests.dashboard.pages import scenes
from tests.dashboard.pages.test_new_job import PLAN
from tests.dashboard.pages.test_order import url_of
from tests.support.plans import step

CODE = '@cache\ndef add(a, b=2):  # sums\n    """Twice."""\n    return a + b\n'


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name).click()


def items(line, page):
    yield page.goto(address(scenes.piloted(line)))
    yield page.goto(address(scenes.conflicted(line)))
    yield follow(page, "Merge by hand")

    line.submit([picking.comparing()], agents=picking.AGENTS, attempts=1, name="compare")
    picking.run(line, failing=["a@original/1"])
    screen.screen_for_cards(line.job)
    yield page.goto(address(line.item("compare")))
    yield page.goto("/jobs/compare/")

    line.submit([step("draft", 2)], {"draft/2.txt": "old\n"}, wave_checks=[{"run": "false"}], name="check")
    line.run({"wave-check:1": "draft/2.txt has a dead link"})
    yield page.goto(address(line.item("wave-check")))

    line.submit([step("paid", 3), step("send", confirm=True)], budget=1, name="budget")
    line.run(cost=0.6)
    yield page.goto(address(line.item("budget")))
    yield page.goto(address(line.item("confirm")))

    line.submit([step("draft", 2)], name="held")
    line.end(line.claim(), Outcome.ASKED, "Formal or informal?")
    line.end(line.claim(), Outcome.BROKEN, "The program is missing.")
    yield page.goto(address(line.item("question")))
    yield page.goto(address(line.item("outage")))

    _, failure = scenes.settled(line, budget=20)
    line.answer("accept")
    line.answer("failure", "later", "Ask first.")
    for url in (address(failure), url_of(line.order("draft/1")), "/jobs/job/history/", "/", "/jobs/"):
        yield page.goto(url)


def outputs(line, page):
    line.submit([step("code", writes=["a.json", "b.png", "c.py"])], name="kinds")
    line.finish(line.claim(), {"a.json": '{"a": [1, {"b": "c"}]}', "b.png": scenes.PNG, "c.py": CODE})
    yield page.goto(f"{url_of(line.order('code'))}attempts/1/")

    scenes.extracted(line, [{"total": total, "paid": total < 10} for total in (5, 20, 300, 9, 1_785_000)])
    yield page.goto("/jobs/job/steps/read/")

    scenes.translated(line)
    page.goto(address(line.item()))
    yield expect(page.locator("#check-test")).to_be_visible()
    yield page.goto("/jobs/manual/steps/translate/?flag=any&q=e")
    yield follow(page, "en/03.md/de")
    follow(page, "Table")
    yield press(page, "Redo…")

    judge(line.order("translate/en/01.md/de").latest_id, "defect", "ada", "Say Verzeichnis, not Ordner.")
    line.run(files=lambda order: {order.writes[0]: "# Befehl 1\n\nEr kopiert ein Verzeichnis."})
    item = line.items("accept")[0]
    yield page.goto(address(item, sample=item.batch.samples.last().pk))
    follow(page, "Find others like this")
    page.get_by_label("A text that gives the fault away").fill("Ordner")
    yield press(page, "Find")
    yield follow(page, "Keep as a check")
    press(page, "Keep the check")
    yield page.goto("/jobs/manual/plan/")


def team(line, page):
    improving.start(line, original=0, lanes=2, plan={"records": {"event": {"data": {"seats": 8}}}})
    for claim, score in zip(list(iter(line.claim, None)), (40, 10), strict=True):
        hand_in(claim.attempt.pk, replace(line.work_of(claim, {"value": str(score)}), score=score))
    attempt = line.claim().attempt
    records.write_as_agent(attempt.pk, records.Write("event", 1, {"seats": 10}, ["replies.csv"]))
    messages.send_as_agent(attempt.pk, "*", "Two more are coming.", "info", None, [])
    notes.keep_lesson(notes.add(attempt.pk, Note.Kind.NOTE, "rooms", "Maple seats twelve.").pk, "ada")
    for url in ("", "records/event/", "messages/", "notes/", f"orders/{attempt.order_id}/"):
        yield page.goto(f"/jobs/job/{url}")
    yield page.goto("/lessons/")


def new_jobs(line, page):
    yield page.goto("/new/")
    table = {"name": "firms.csv", "mimeType": "text/csv", "buffer": b"id,Firm\n007,Acme\n008,Bolt\n"}
    with page.expect_navigation():
        page.get_by_label("Choose files").set_input_files(table)
    page.get_by_role("textbox", name="Task").fill("Look up [Firm].")
    page.get_by_role("textbox", name="Column").fill("Sector")
    page.get_by_label("A local model").check()
    page.get_by_role("textbox", name="Model", exact=True).fill("small")
    page.get_by_label("Address").fill(urljoin(page.url, "/v1"))  # it is never asked
    yield expect(page.get_by_role("button", name="Start the job")).to_be_visible()

    page.goto("/new/?plan")
    for plan in (PLAN, PLAN.replace('{files: "**/*.md"}', "[a, b]")):
        page.get_by_role("textbox", name="Plan").fill(plan)
        yield press(page, "Check the plan")
    press(page, "Start the job")
    yield expect(page.locator(".squares a")).to_have_count(3)


def around(line, page):
    for url in ("/", "/workers/", "/nowhere/", "/admin/password_change/", "/admin/"):
        yield page.goto(url)
    line.submit([step("draft")])
    yield page.goto(f"/admin/coordination/job/{line.job.pk}/change/")
    yield page.goto("/admin/coordination/job/")
    page.locator("#action-toggle").check()
    page.locator("[name=action]").select_option("pause")
    yield press(page, "Go")

    yield page.goto(sign_in_link("", scenes.person("rita", "viewer").username, "/"))
    yield page.goto("/sign-in/expired/")
    page.context.clear_cookies()
    yield page.goto("/sign-in/")


TOURS = [items, outputs, team, new_jobs, around]
