"""Changing an uploaded job, through the form as a browser would send it."""

from html.parser import HTMLParser

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from coordination.actions import steering
from coordination.db import store
from coordination.models import Job
from coordination.queries import heartbeats
from tests.dashboard.pages.conftest import words
from tests.dashboard.pages.test_new_job import zipped
from tests.support.plans import step

CHANGE = "/jobs/shop/change/"
PLAN = """\
name: shop  # the catalogue
approve: auto
budget: 30
agents:
  script: {command: "true"}
steps:
  - id: describe
    each: {row: {rows: rows.csv, key: sku}}
    task: Describe {{ row.sku }}.
    writes: ["{{ row.sku }}.txt"]
"""
REWORDED = PLAN.replace("Describe", "Praise")


def rows(count):
    return "sku\n" + "".join(f"s{number}\n" for number in range(count))


def chosen(name, text):
    return SimpleUploadedFile(name, text.encode())


class Tab(HTMLParser):
    """Holds a page, and sends back its fields with a button's."""

    def __init__(self, visitor, url):
        super().__init__()
        self.visitor, self.url = visitor, url
        self.show(visitor.get(url, {"plan": ""}))

    def show(self, response):
        self.response, self.text, self.buttons = response, words(response), {}
        self.fields = {"plan": response.context["entry"].plan.replace("\n", "\r\n")}
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        if tag == "button":
            self.buttons[found.get("name")] = found.get("value", "")
        elif tag == "input" and "value" in found and (found.get("type") != "checkbox" or "checked" in found):
            self.fields.setdefault(found["name"], []).append(found["value"])

    def check(self, **fields):
        self.response = self.visitor.post(self.url, self.fields | fields)
        if self.response.status_code != 302:
            self.show(self.response)
        return self

    def press(self, button, **fields):
        return self.check(**{button: self.buttons[button]}, **fields)

    def start(self, **fields):
        """Says whether it was taken."""
        return self.press("start", **fields).response.status_code == 302


@pytest.fixture(autouse=True)
def _home(settings, tmp_path):
    settings.WAVECARD_HOME = tmp_path


@pytest.fixture
def shop(line, ada):
    files = {"plan.yaml": PLAN, "rows.csv": rows(41), "notes/style.md": "Plain."}
    assert Tab(ada, "/new/").check(zip=zipped(files)).start()
    line.name = "shop"
    return line


def source():
    tree = store.source(Job.objects.get()).tree
    return {path: store.read(file.digest).decode() for path, file in tree.items()}


@pytest.mark.parametrize("url", [CHANGE, "/new/"])
def test_fewer_rows_show_what_is_dropped_before_start_and_after(shop, ada, url):
    shop.run(cost=0.5)
    tab = Tab(ada, url).check(plan=PLAN, files=chosen("rows.csv", rows(5)))
    drops = "Drops 36 results (36 approved) that the plan no longer has: describe/s5,"
    assert "0 redone 0 new 5 kept 36 dropped" in tab.text
    assert (drops in tab.text, len(shop.approved())) == (True, 41)
    assert tab.start()
    assert (drops in ada.read("/jobs/shop/"), len(shop.approved())) == (True, 5)
    assert drops in ada.read("/jobs/shop/history/", q="job.submitted")


def test_the_preview_has_the_cost_and_the_limits_that_will_hold(shop, ada):
    shop.run(cost=0.5)
    steering.set_limits(shop.job, "ada", slots=2, budget=25)
    tab = Tab(ada, CHANGE).check(plan=REWORDED, files=chosen("rows.csv", rows(45)))
    for told in (
        "41 orders will be redone, for about $20.50.",
        "Adds 4 new orders, for about $2.00.",
        "The budget stays at the $25.00 set on the job, not the plan's $30.00. $20.50 is spent.",
        "That does not cover this change",
        "It keeps the 2 slots set on the job, not the plan's 4.",
    ):
        assert told in tab.text
    assert "The budget of $25.00 is lifted." in tab.check(plan=PLAN.replace("budget: 30\n", "")).text
    assert "The budget goes from $25.00 to $50.00." in tab.check(plan=PLAN.replace("30", "50")).text
    assert (tab.start(), shop.job.budget, shop.job.slots) == (True, 50, 2)


def test_a_start_that_would_now_drop_more_is_shown_again(shop, ada):
    tab = Tab(ada, CHANGE).check(files=chosen("rows.csv", rows(5)))
    assert "Drops 36 orders without a result" in tab.text
    shop.run()
    assert (tab.start(), len(shop.approved())) == (False, 41)
    assert "does more than was shown" in tab.text
    assert "Drops 36 results" in tab.text
    assert (tab.start(), len(shop.approved())) == (True, 5)


@pytest.mark.parametrize("url", [CHANGE, "/new/"])
def test_a_changed_plan_alone_keeps_the_files(shop, ada, url):
    before = shop.job.source
    assert Tab(ada, url).check(**{"plan-file": chosen("plan.yaml", REWORDED)}).start()
    assert (shop.job.source, shop.order("describe/s0").task) == (before, "Praise s0.")


def test_files_are_added_and_removed_one_by_one(shop, ada):
    tab = Tab(ada, CHANGE).check(files=chosen("a.md", "A")).check(files=chosen("b.md", "B"), folder="notes/")
    tab.check(remove=["notes/style.md"]).check()
    assert "Removes 1 file from the job: notes/style.md." in tab.text
    assert "2 files added: a.md, notes/b.md" in tab.text
    assert not tab.start(remove=["notes/style.md", "a.md"])  # ticked after the check
    assert tab.start()
    assert source() == {"rows.csv": rows(41), "notes/b.md": "B"}


def test_a_zip_removes_what_it_lacks_only_when_asked(shop, ada):
    tab = Tab(ada, CHANGE).check(zip=zipped({"rows.csv": rows(41)}))
    assert "Kept, though not in this zip: 1 file, such as notes/style.md." in tab.text
    assert tab.press("prune").start()
    assert list(source()) == ["rows.csv"]


def test_a_zip_chosen_again_keeps_typed_edits_and_offers_its_own_plan(ada):
    def folder(plan):
        return zipped({"shop/plan.yaml": plan, "shop/rows.csv": rows(1)})

    newer = PLAN.replace("Describe", "List")
    tab = Tab(ada, "/new/").check(zip=folder(PLAN))
    assert "List s0." in tab.check(zip=folder(newer)).text  # nothing was typed
    assert "Praise s0." in tab.check(plan=REWORDED).check(zip=folder(newer)).text
    assert "List s0." in tab.press("swap").text
    assert "Praise s0." in tab.press("swap").text


def test_a_chosen_plan_file_keeps_typed_edits_on_offer(shop, ada):
    tab = Tab(ada, CHANGE).check(plan=REWORDED, **{"plan-file": chosen("p.yaml", PLAN)})
    assert "Describe s0." in tab.text
    assert "Praise s0." in tab.press("swap").text


@pytest.mark.parametrize("url", [CHANGE, "/new/"])
def test_a_second_tab_is_told_of_the_version_that_it_would_replace(shop, ada, url):
    second = Tab(ada, url).check(plan=PLAN.replace("Describe", "List"))
    assert Tab(ada, CHANGE).check(plan=REWORDED, files=chosen("a.md", "A")).start()
    assert (second.start(), shop.order("describe/s0").task) == (False, "Praise s0.")
    assert "ada submitted another version of this job" in second.text
    assert "would replace it" in second.text
    assert "− task: Praise {{ row.sku }}. 9 + task: List" in second.text
    assert (second.start(), shop.order("describe/s0").task, source()["a.md"]) == (True, "List s0.", "A")


def test_a_tab_that_only_adds_a_file_takes_the_newer_plan(shop, ada):
    second = Tab(ada, CHANGE)
    assert Tab(ada, CHANGE).check(plan=REWORDED).start()
    assert "ada submitted another version" in second.check(files=chosen("a.md", "A")).text
    assert (second.start(), shop.order("describe/s0").task) == (True, "Praise s0.")


def test_a_tab_without_edits_is_not_said_to_replace_the_newer_plan(shop, ada):
    second = Tab(ada, CHANGE).check()
    assert Tab(ada, CHANGE).check(plan=REWORDED).start()
    assert (second.start(), second.response.context["entry"].plan.strip()) == (False, REWORDED.strip())
    assert "The editor now holds that version's plan" in second.text
    assert "would replace it" not in second.text


@pytest.mark.parametrize("url", [CHANGE, "/new/"])
def test_the_preview_has_the_slots_that_can_be_used(shop, ada, url):
    heartbeats.check_in("one", "box", 1, 3, None, True)
    wide = f"slots: 50\n{PLAN}"
    tab = Tab(ada, url).check(plan=wide, name="other", files=chosen("rows.csv", rows(1)))
    assert "3 slots, " in tab.text
    assert "The job asks for 50 slots. Only 3 attempts can run at once: its worker has 3 slots." in tab.text
    assert "the plan gives script 2 slots" in tab.check(plan=wide.replace('"true"', '"true", slots: 2')).text


def test_two_tabs_that_start_one_new_name_do_not_replace_each_other(ada):
    tabs = [
        Tab(ada, "/new/").check(plan=plan, files=chosen("rows.csv", rows(1))) for plan in (PLAN, REWORDED)
    ]
    assert [tab.start() for tab in tabs] == [True, False]
    assert "submitted another version" in tabs[1].text


def test_plans_without_a_name_get_jobs_of_their_own_and_a_second_press_starts_none(ada):
    nameless = [plan.partition("\n")[2] for plan in (PLAN, REWORDED)]
    one, two = (Tab(ada, "/new/").check(plan=plan, files=chosen("rows.csv", rows(1))) for plan in nameless)
    assert [one.start(), one.start(), two.start(), two.start()] == [True, True, False, True]
    tasks = {job.name: job.orders.get().task for job in Job.objects.all()}
    assert tasks == {"plan": "Describe s0.", "plan-2": "Praise s0."}


def test_the_preview_refuses_what_start_would(shop, ada):
    steering.steer_job(shop.job, "cancel", "ada")
    shop.submit([step("a")], name="local")
    for name, told in [("shop", "was cancelled"), ("local", "came from")]:
        tab = Tab(ada, "/new/").check(plan=PLAN, name=name, files=chosen("rows.csv", rows(1)))
        assert (told in tab.text, "start" in tab.buttons, "--name" in tab.text) == (True, False, False)


def test_the_job_page_leads_to_the_plan_as_it_was_written(shop, ada, viewer):
    assert ("Change this job" in ada.read("/jobs/shop/"), "Change this" in viewer.read("/jobs/shop/")) == (
        True,
        False,
    )
    assert "name: shop # the catalogue" in ada.read("/jobs/shop/plan/")
    assert Tab(ada, CHANGE).response.context["entry"].plan == PLAN


def test_a_job_from_a_folder_shows_its_plan_and_how_to_change_it(line, ada, viewer):
    line.submit([step("a")], env={"TOKEN": "s3cret"})
    page = words(ada.get("/jobs/job/change/", follow=True))
    assert f"belongs to the folder {line.folder}" in page
    assert ("task: Do a." in page, "s3cret" in page) == (True, True)
    page = viewer.read("/jobs/job/plan/")
    assert ("task: Do a." in page, "s3cret" in page) == (True, False)
