import io
import zipfile

import openpyxl
import pytest

from coordination.plans.errors import PlanError
from coordination.plans.spec import TableOptions
from coordination.plans.tables import read_table
from tests.support.paths import FIXTURES

WORKBOOKS = FIXTURES / "workbooks"
CITIES = sorted(path.name for path in WORKBOOKS.glob("cities.*"))
every_form = pytest.mark.parametrize("name", CITIES)


def read(name, data=None, **options):
    return read_table(name, data or (WORKBOOKS / name).read_bytes(), TableOptions(**options))


def cells(table):
    return [list(row.values.values()) for row in table.rows]


def rezipped(name, change):
    with zipfile.ZipFile(WORKBOOKS / name) as source, zipfile.ZipFile(stream := io.BytesIO(), "w") as copy:
        for part in source.namelist():
            copy.writestr(part, change(source.read(part)))
    return stream.getvalue()


@every_form
def test_merged_cells_and_a_header_of_two_rows_read_as_they_look(name):
    table = read(name, key="id", cells="A1:F6", hidden="keep", header_row=[1, 2])
    assert (table.columns, table.warnings) == (["id", "country", "city", "Q1 units", "Q1 price", "note"], [])
    assert cells(table) == [
        ["007", "France", "Lyon", "3", "3.10", "a"],
        ["008", "France", "Orléans", "4", "2.00", "b"],
        ["009", "France", "Nice", "5", "1.25", "c"],
        ["010", "Spain", "Cádiz", "6", "4.00", "d"],
    ]


@every_form
def test_what_a_person_would_not_expect_is_read_with_a_warning(name):
    table = read(name, key="id")
    header, end, hidden = table.warnings
    assert len(table.rows) == 5
    assert "Rows 1, 2 are taken as the header" in header
    assert 'set cells: "1:7"' in end
    assert "hides 1 of its 5 rows and the column 'note'" in hidden


@every_form
def test_skipping_what_is_hidden_changes_no_other_rows_key(name):
    table = read(name, sheet="cities", cells="1:7", hidden="skip")
    assert [(row.key, row.values["city"]) for row in table.rows] == [
        ("1", "Lyon"),
        ("3", "Nice"),
        ("4", "Cádiz"),
    ]
    assert "note" not in table.rows[0].values
    assert cells(read(name, sheet="Old")) == [["1", "2"]]


@every_form
def test_values_are_the_same_in_every_form(name):
    assert dict(cells(read(name, key="kind"))) == {
        "zeros": "007",
        "places": "3.10",
        "grouped": "1234.567",
        "money": "-5.50",
        "percent": "-12.5%",
        "postcode": "01234-0005",
        "long": "4006381333931",
        "date": "2024-02-01",
        "moment": "2024-02-01 09:30:00",
        "time": "09:30:00",
        "duration": "26:05:00",
        "yes": "1" if name.endswith("ods") else "TRUE",  # LibreOffice stored the number
        "text": "010",
        "lines": 'Grüße;  "a"\nb',
        "sum": "0.3",
        "joined": "ab",
        "nothing": "",
        "error": "" if name.endswith("xlsb") else "#DIV/0!",  # SheetJS left the cell out
    }


def test_a_sheet_that_was_saved_as_a_web_page_is_read():
    first, second = cells(read("plain.html"))
    assert (first, second[1]) == (["007", "Orléans", "2024-02-01"], 'Köln; "am" Rhein')


def test_a_web_page_is_read_as_a_browser_shows_it():
    page = """<table hidden><tr><td>menu<tr><td>x</table><div><table><thead><tr><th>a<th>b<tbody>
        <tr><td rowspan=2>x &amp;\n <b>y</b><td>1<script>0</script><tr><td>2 <br> 3
        <tr style="display: none"><td>&nbsp;<td>4</table></div>"""
    assert cells(read("t.xls", page.encode(), hidden="skip")) == [["x & y", "1"], ["x & y", "2\n3"]]


def test_strict_open_xml_is_read():
    def strict(part):
        part = part.replace(
            b"schemas.openxmlformats.org/spreadsheetml/2006", b"purl.oclc.org/ooxml/spreadsheetml"
        )
        return part.replace(
            b"schemas.openxmlformats.org/officeDocument/2006", b"purl.oclc.org/ooxml/officeDocument"
        )

    assert read("cities.xlsx", rezipped("cities.xlsx", strict), key="id") == read("cities.xlsx", key="id")


def test_merges_that_only_lay_a_table_out_add_no_row_and_no_column():
    sheet = (book := openpyxl.Workbook()).active
    for row in ["id", "name", None, "n"], [1, "a", None, 5], [], ["Part two"], [2, "b", None, 6]:
        sheet.append(row)
    for area in "B1:C1", "A2:A3", "B2:C3", "D2:D3", "A4:D4", "B5:C5":
        sheet.merge_cells(area)
    book.save(stream := io.BytesIO())
    assert cells(read("t.xlsx", stream.getvalue())) == [
        ["1", "a", "5"],
        ["Part two", "", ""],
        ["2", "b", "6"],
    ]


@every_form
def test_a_workbook_that_was_cut_short_is_refused(name):
    data = (WORKBOOKS / name).read_bytes()
    with pytest.raises(PlanError, match="damaged or incomplete"):
        read(name, data[: len(data) // 2])


def test_a_cell_that_repeats_without_end_is_refused():
    def repeated(part):
        return part.replace(
            b"<table:table-row ", b'<table:table-row table:number-rows-repeated="999999999" ', 1
        )

    with pytest.raises(PlanError, match="at most"):
        read("t.ods", rezipped("cities.ods", repeated))
