import csv
import io
import re
from collections import Counter
from html import unescape

import pytest
from django.http import QueryDict
from django.utils.http import urlencode

from coordination.actions import screen
from coordination.models import Decision
from dashboard.pages.presenters.chosen import Chosen
from dashboard.pages.results import selection as selection_module
from dashboard.pages.results import table
from dashboard.pages.results.charts import chart_of
from dashboard.pages.results.selection import Selection
from tests.dashboard.pages import scenes
from tests.dashboard.pages.conftest import hidden, words
from tests.support.plans import step

READ, PAGES = "/jobs/job/steps/read/", "/jobs/manual/steps/translate/"


def names(response):
    return [line.row.name for line in response.context["table"].lines]


def link(response, pattern):
    """The address of the first link whose markup matches."""
    tags = (tag for tag in re.findall(r"<a .*?</a>", response.text) if re.search(pattern, tag))
    return unescape(re.search('href="([^"]*)"', next(tags))[1])


def send(visitor, response, action, **more):
    return visitor.post(
        f"/jobs/{response.context['job']}/outputs/", hidden(response) | {"action": action} | more
    )


def test_numbers_sort_as_numbers_then_texts_in_any_case_and_blanks_last(line, viewer):
    scenes.extracted(line, [{"v": v} for v in (10, "b", None, 9.5, "Ä", "100", "C", -1, 0)], ["read/9"])
    assert names(viewer.get(READ, {"sort": "field.v"})) == list("841627539")
    assert names(viewer.get(READ, {"sort": "-field.v"})) == list("572614839")
    assert names(viewer.get(READ, {"sort": "-var.row.id", "status": "done"})) == list("87654321")


def test_every_bar_keeps_as_many_rows_as_it_says_whatever_its_column_is_called(line, viewer):
    odd = ["0", 'a"b\\', "é__gt", "%s", "", "a.b", scenes.TRAP]
    values = [True, 1.0, 1, " x ", None, "y" * 300, "y" * 301, "007"]
    results = [{odd[n % 7]: value, "total": n / 10, "v": value} for n, value in enumerate(values)]
    scenes.extracted(line, [*results, {}], ["read/9"])
    page = viewer.get(READ)
    assert "<script>alert" not in page.text
    headings = page.context["table"].headings
    assert {f"field.{name}" for name in odd} < {heading.column.key for heading in headings}
    bars = [bar for each in headings for bar in [*each.chart.bins, *each.chart.values] if bar.count]
    assert len(bars) > 30
    for bar in bars:
        query = QueryDict(urlencode(bar.filters))
        selection = Selection(page.context["step"], query)
        assert len(selection.matches.order_ids) == len(selection.sorted_ids()) == bar.count, bar
    assert names(viewer.get(READ + link(page, 'title="007"'))) == ["8"]


@pytest.mark.parametrize("short", [0, 100])
def test_the_database_reads_a_value_as_the_charts_do(line, viewer, monkeypatch, short):
    monkeypatch.setattr(selection_module, "SHORT", short)
    values = ["-2", " 1.50\n", 1.5, "1E2", 10**17, str(10**17 + 1), "+1", "007", "1.", "1e999", "[1]", " "]
    scenes.extracted(line, [{"v": value} for value in values])
    assert names(viewer.get(READ, {"sort": "field.v"})) == [str(n) for n in range(1, 13)]
    assert names(viewer.get(READ, {"is.field.v": "1.5"})) == ["2", "3"]
    assert names(viewer.get(READ, {"is.field.v": 10**17 + 1})) == ["6"]
    assert names(viewer.get(READ, {"from.field.v": 0, "below.field.v": 101, "sort": "-field.v"})) == list(
        "423"
    )
    for column in ("flags", "output", "status", "attempts", "cost"):
        assert len(names(viewer.get(READ, {"sort": f"-{column}"}))) == 12


@pytest.mark.parametrize(
    "numbers", [[1, 2, 319, 1_785_000], [-0.3, 0.1, 0.2, 0.7], [1, 2, 3, 1e308], [1e-300, 2e-300, 0, 3e-300]]
)
def test_a_histogram_loses_no_number_and_shows_an_outlier(numbers):
    bins = chart_of("n", Counter(numbers)).bins
    assert (sum(bar.count for bar in bins), bins[-1].count) == (4, 1)
    assert len(bins) < 15


def test_a_search_looks_inside_outputs_shows_the_passage_and_can_be_taken_off(line, viewer):
    scenes.translated(line)
    page = viewer.get(PAGES, {"q": "NUMMER  12", "is.var.to": "de"})
    assert names(page) == ["en/12.md/de"]
    assert "Der Befehl <mark>Nummer 12</mark> kopiert" in page.text
    assert len(names(viewer.get(link(page, "filter: Output holds")))) == 20
    assert "<mark>grösse</mark>" in viewer.get(PAGES, {"q": "GRÖSSE"}).text
    assert "No row matches" in viewer.read(PAGES, q="\0%", sort="var.\0", page="x", **{"from.cost": "a"})


def test_the_page_says_when_it_cannot_see_inside_every_output_yet(line, viewer):
    line.submit([step("read", 2)])
    line.run()
    assert "sees inside only 0" in viewer.read(READ, q="read")
    screen.catch_up(line.job, eager=True)
    assert "sees inside" not in viewer.read(READ, q="read")
    assert READ in viewer.get("/jobs/job/").text


def test_a_row_opens_beside_its_input_and_the_next_is_that_of_the_list_across_pages(
    line, viewer, monkeypatch
):
    monkeypatch.setattr(table, "PAGE", 1)
    scenes.translated(line)
    first = viewer.get(link(viewer.get(PAGES, {"flag": "any", "sort": "-order"}), "data-row"))
    for text in ("1 of 2", "A refusal instead of the work.", "The command number 7", "I'm sorry"):
        assert text in words(first)
    second = viewer.get(link(first, 'data-key="j"'))
    assert second.context["row"].name == "en/03.md/de"
    assert 'data-key="j"' not in second.text
    assert names(viewer.get(link(second, 'data-key="t"'))) == ["en/03.md/de"]


def test_past_a_size_the_charts_say_that_they_count_a_draw(line, viewer, monkeypatch):
    monkeypatch.setattr(table, "EXACT", 10)
    monkeypatch.setattr(table, "DRAWN", 10)
    scenes.translated(line)
    assert re.search(r"2 flagged .* de \d .* count 10 rows", viewer.read(PAGES))
    assert "de 20" in viewer.read(PAGES, count="all")


def test_the_download_has_the_rows_of_the_list_and_says_which_are_not_approved(line, viewer):
    scenes.translated(line)
    line.answer("accept", orders=["translate/en/03.md/de"])
    response = viewer.get(link(viewer.get(PAGES, {"flag": "any", "sort": "-order"}), ">CSV<"))
    rows = list(csv.DictReader(io.StringIO(b"".join(response).decode("utf-8-sig"))))
    assert [(row["page"], row["output"][:9], row["flags"].split(":")[0], row["status"]) for row in rows] == [
        ("en/07.md", "I'm sorry", "refusal", "unapproved"),
        ("en/03.md", "# Befehl ", "too-short", "done"),
    ]


def test_a_workbook_that_excel_would_cut_is_refused_on_the_page(line, viewer):
    scenes.extracted(line, [{"text": "x" * 40_000}])
    assert "Cell D2 is over" in words(viewer.get(f"{READ}table.xlsx", follow=True))


def test_a_redo_shows_its_effect_first_and_leaves_what_came_to_match_since(line, grace):
    line.submit([step("read", 3)])
    for _ in range(2):
        line.finish(line.claim(), cost=0.5)
    page = grace.get(READ, {"status": "done"})
    line.run(cost=0.5)
    question = send(grace, page, "redo")
    assert re.search(r"Retries 2 orders \(read/1, read/2\)[^.]*\$1\.00", words(question))
    assert not Decision.objects.exists()
    assert send(grace, question, "redo", note="Shorter.").url == f"{READ}?status=done"
    assert list(line.statuses().values()) == ["ready", "ready", "done"]
    assert "Shorter." in str(line.claim().brief)
    again = send(grace, question, "redo", note="Shorter.")
    assert (again.status_code, Decision.objects.count()) == (409, 1)
    assert "Your note, which was not sent: Shorter." in words(again)


def test_an_effect_that_has_grown_is_shown_again_and_approved_outputs_take_an_operator(
    line, ada, grace, viewer
):
    line.submit([step("read", 2), step("next", needs=["read"])])
    line.run()
    question = send(ada, ada.get(READ), "redo", ticked=line.order("read/2").latest_id)
    assert "Redo…" not in viewer.read(READ)
    line.answer("accept")
    line.run()
    assert [send(each, question, "redo").status_code for each in (viewer, grace)] == [403, 403]
    again = send(ada, question, "redo", note="Mine")
    assert "1 order of next will be redone" in words(again)
    assert (again.status_code, line.statuses()["read/2"]) == (409, "done")
    assert send(ada, again, "redo", back="//elsewhere.example/").url == "/jobs/job/"
    assert [line.statuses()[key] for key in ("read/1", "read/2")] == ["done", "ready"]


def test_a_redo_takes_back_no_approval_that_its_page_did_not_show(line, ada):
    line.submit([step("read", 2)])
    line.run()
    question = send(ada, ada.get(READ), "redo")
    line.answer("accept")
    again = send(ada, question, "redo")
    assert (again.status_code, line.approved()) == (409, ["read/1", "read/2"])
    assert "That takes back the approval of 2 outputs." in words(again)
    assert (send(ada, again, "redo").status_code, line.approved()) == (302, [])


def test_marking_a_row_as_fine_takes_its_flag_off_and_goes_on_to_the_next(line, grace):
    scenes.translated(line)
    row = grace.get(link(grace.get(PAGES, {"flag": "any"}), "data-row"))
    assert "Marks 1 output as fine (translate/en/03.md/de)." in words(row)
    assert send(grace, row, "fine").url == link(row, 'data-key="j"')
    assert names(grace.get(PAGES, {"flag": "any"})) == ["en/07.md/fr"]


def test_fifty_thousand_outputs_make_one_short_field():
    assert len(Chosen(None, range(1000, 101_000, 2)).token) < 1000
