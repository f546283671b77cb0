"""The form, from dropped files to a downloaded workbook, with a real worker and the scripted model."""

import json
import re

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.browser.test_every_page import faults
from tests.browser.tours import press
from tests.model_server import ModelServer
from tests.support.documents import pdf

NAMES = ["Acme", "Bolt", "Cogs", "Dyn", "Eon", "Flux", "Gear"]


def clerk(request):
    name = re.search("|".join(NAMES), request.prompt)[0]
    return json.dumps({"Seller": name.upper() if "capitals" in request.prompt else name, "Amount": len(name)})


@pytest.fixture
def model():
    with ModelServer(clerk) as server:
        yield server


@pytest.fixture
def page(cli, open_link, model):
    cli.env = {name: value for name, value in cli.env.items() if not re.search("KEY|TOKEN|BASE_URL", name)}
    keys = {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": model.url}
    page = open_link(cli.start("serve", "--no-browser", "--port", 0, **keys).link())
    page.get_by_role("link", name="Start a job").click()
    return page


def name_columns(page):
    page.get_by_role("textbox", name="Column").fill("Seller")
    page.get_by_role("button", name="Add a column").click()
    page.keyboard.type("Amount")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")


def start(page, button="Start the job"):
    expect(page.locator("#job")).not_to_have_class(re.compile("stale"))
    press(page, button)


def open_card(page):
    page.get_by_role("link", name="Open the card").click(timeout=90_000)


def finish(page):
    """Says yes to the pilot and to the rest, and returns the rows of the workbook."""
    open_card(page)
    press(page, re.compile("^Yes"))
    page.get_by_role("link", name="Watch the job").click()
    open_card(page)
    press(page, re.compile("^Yes"))
    page.get_by_role("link", name="See the results").click()
    page.get_by_text("Download", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="The table, for Excel").click()
    with download.value.path().open("rb") as file:
        header, *rows = openpyxl.load_workbook(file).active.values
    return [dict(zip(header, row, strict=True)) for row in rows]


@pytest.mark.timeout(400)
def test_a_spreadsheet_comes_back_as_a_checked_table(page, model, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Firms")
    for row in [["id", 'Firm "名"'], *([f"00{number}", name] for number, name in enumerate(NAMES))]:
        sheet.append(row)
    book.save(tmp_path / "firms.xlsx")

    with page.expect_navigation():
        page.get_by_label("Choose files").set_input_files(tmp_path / "firms.xlsx")
    page.get_by_role("combobox", name="Sheet").select_option("Firms")
    expect(page.get_by_role("cell", name="Acme")).to_be_visible()
    page.get_by_role("textbox", name="Task").fill("Keep {{ this }}. Look up ")
    expect(page.locator("[aria-invalid]")).to_have_count(0)
    page.get_by_role("button", name='Firm "名"').click()
    name_columns(page)
    page.reload()
    expect(page.locator("#outcome")).to_contain_text("Keep {{ this }}. Look up Acme")
    expect(page.get_by_role("combobox", name="Type").last).to_have_value("number")
    expect(page.locator(".price")).to_have_text(re.compile(r"\$[\d.]+ to \$[\d.]+"))
    assert faults(page) == []
    start(page)

    open_card(page)
    page.get_by_role("link", name="Change the task and try again").click()
    page.get_by_role("textbox", name="Task").fill('Give [Firm "名"] in capitals.')
    expect(page.locator("#effect")).to_contain_text("5 orders will be redone")
    start(page, "Start the changed job")
    rows = [(row["id"], row["Seller"], row["Amount"], row["status"]) for row in finish(page)]
    assert rows == [(f"00{number}", name.upper(), len(name), "done") for number, name in enumerate(NAMES)]
    assert len(model.requests) == 5 + 7
    assert re.search('"Seller": .*"Amount": ', model.requests[0].prompt)


@pytest.mark.skipif("config.option.firefox", reason="Playwright cannot choose a folder in Firefox")
@pytest.mark.timeout(400)
def test_a_folder_of_pdfs_comes_back_as_a_checked_table(page, model, tmp_path):
    for number, name in enumerate(NAMES):
        (folder := tmp_path / "invoices" / str(number)).mkdir(parents=True)
        (folder / "scan.pdf").write_bytes(pdf(f"An invoice from {name}"))
    page.get_by_role("textbox", name="Task").fill("Read this invoice.")
    with page.expect_navigation():
        page.get_by_label("Choose a folder").set_input_files(tmp_path / "invoices")
    name_columns(page)
    page.get_by_label("A local model").check()
    page.get_by_role("textbox", name="Model", exact=True).fill("small")
    page.get_by_label("Address").fill(f"{model.url}/v1")
    start(page)
    rows = [(row["file"], row["Seller"]) for row in finish(page)]
    assert rows == [(f"invoices/{number}/scan.pdf", name) for number, name in enumerate(NAMES)]
