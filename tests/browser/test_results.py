from playwright.sync_api import expect

from tests.dashboard.pages import scenes


def test_a_person_finds_rows_reads_them_and_redoes_one_by_keys(line, visit):
    scenes.extracted(
        line, [{"total": total, scenes.TRAP: scenes.TRAP} for total in (5, 20, 300, 9, 1_785_000)]
    )
    scenes.translated(line)
    page = visit("/jobs/job/")
    page.get_by_role("link", name="Results of read").click()
    page.wait_for_url("**/steps/read/")
    page.get_by_role("link", name="From 1,600,000 to below").click()
    expect(page.locator("[data-row]")).to_have_text(["5"])

    page.goto("/jobs/manual/steps/translate/?flag=any&q=e")
    for key in "jjx":
        page.keyboard.press(key)
    expect(page.get_by_text("1 ticked")).to_be_visible()
    with page.expect_navigation():
        page.keyboard.press("d")
    expect(page.get_by_text("Retries 1 order (translate/en/07.md/fr)")).to_be_visible()
    page.get_by_label("What to put right").fill("Translate it.")
    with page.expect_navigation():
        page.keyboard.press("Control+Enter")
    expect(page.locator("[data-row]")).to_have_text(["en/03.md/de"])
    with page.expect_navigation():
        page.locator("td.is-output").click()
    expect(page.get_by_text("The command number 3")).to_have_count(2)


def test_a_person_finds_the_outputs_that_lack_a_text_by_mouse(line, visit):
    scenes.translated(line, 4)
    page = visit("/jobs/manual/steps/translate/find/")
    page.get_by_label("A text that gives the fault away").fill("Befehl")
    page.get_by_label("Which outputs match").select_option("Outputs that lack it")
    page.get_by_role("button", name="Find").click()
    expect(page.get_by_text("4 of 8 outputs match.")).to_be_visible()
