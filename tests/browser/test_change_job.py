from playwright.sync_api import expect

from coordination.actions.submit import submit
from dashboard.uploads import prepare
from tests.browser.test_every_page import faults
from tests.browser.tours import press
from tests.dashboard.pages.test_change_job import PLAN, REWORDED, rows


def test_a_job_is_changed_from_its_page_and_a_second_tab_is_told(line, visit, settings, tmp_path):
    settings.WAVECARD_HOME = tmp_path
    line.name = submit(prepare(PLAN, {"rows.csv": rows(4).encode(), "a.md": b""}, None), "ada").name
    line.run()
    first, second = visit("/jobs/shop/"), visit("/jobs/shop/change/")
    second.get_by_role("textbox", name="Plan", exact=True).fill(REWORDED)
    press(second, "Check the plan")

    first.get_by_role("link", name="Change this job").click()
    first.get_by_label("More files").set_input_files(
        {"name": "rows.csv", "mimeType": "text/csv", "buffer": rows(1).encode()}
    )
    first.get_by_label("a.md").check()
    press(first, "Check the plan")
    expect(first.locator("#outcome")).to_contain_text("Removes 1 file from the job: a.md")
    press(first, "Start the changed job")
    expect(first.locator(".toast")).to_contain_text("Drops 3 results (3 approved)")

    press(second, "Start the changed job")
    expect(second.get_by_role("alert").filter(has_text="submitted another version")).to_be_visible()
    assert (line.approved(), faults(second)) == (["describe/s0"], [])
