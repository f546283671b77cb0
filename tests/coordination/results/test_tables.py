import csv
import json
import zipfile

import openpyxl
import pytest

from coordination.errors import BadInput, Refused
from coordination.results.tables import export_table
from tests.support.paths import FIXTURES

ENRICH = {"id": "enrich", "each": {"row": {"rows": "in.csv", "key": "id"}}, "writes": ["r/{{ row.id }}.json"]}
TABLE = 'id,Name,status\n007,"Zoë, Ltd",old\n010,"Two\nlines",\n002,日本,new\n'


def enrich(line, result, table=TABLE, failing=(), step=ENRICH):
    line.submit([step], {"in.csv": table}, attempts=1)
    line.run(failing, files=lambda order: {order.writes[0]: result(order) if callable(result) else result})
    line.answer("accept")


def exported(line, name, **options):
    export_table(line.job, path := line.folder / name, "enrich", "owner", **options)
    if path.suffix == ".xlsx":
        return [
            ["" if cell is None else cell for cell in row]
            for row in openpyxl.load_workbook(path).active.values
        ]
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.xlsx"])
def test_every_row_comes_back_in_order_and_no_column_is_overwritten(line, name):
    results = {
        "enrich/007": {"name": "Zoë", "zip": "01067", "status": "open"},
        "enrich/002": {"tags": ["é", 1], "zip": None, "ok": True},
    }
    enrich(line, lambda order: json.dumps(results.get(order.key, {"zip": "draft"})), failing=["enrich/010"])
    assert exported(line, name) == [
        [
            "id",
            "Name",
            "status",
            "name (enrich)",
            "zip",
            "status (enrich)",
            "tags",
            "ok",
            "status (wavecard)",
        ],
        ["007", "Zoë, Ltd", "old", "Zoë", "01067", "open", "", "", "done"],
        ["010", "Two\nlines", "", "", "", "", "", "", "stuck"],
        ["002", "日本", "new", "", "", "", '["é", 1]', True if name == "out.xlsx" else "true", "done"],
    ]


def test_no_cell_becomes_a_formula_and_numbers_stay_numbers(line):
    risky = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "-1+1"]
    result = (
        json.dumps({"=key": "x"} | dict(enumerate(risky)))[:-1]
        + ', "n": -1.50, "long": 12345678901234567890}'
    )
    enrich(line, result, "id,note\n1,=A1\n")
    header, row = exported(line, "out.csv")
    assert header[2] == "'=key"
    assert row == ["1", "'=A1", "x", *(f"'{text}" for text in risky), "-1.50", "12345678901234567890", "done"]
    assert exported(line, "out.xlsx")[1] == ["1", "=A1", "x", *risky, -1.5, "12345678901234567890", "done"]
    assert b"<f>" not in zipfile.ZipFile(line.folder / "out.xlsx").read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize("name", ["cities.ods", "cities.xls", "cities.xlsb", "cities.fods", "cities.json"])
def test_results_are_added_to_the_rows_that_were_read_from_any_form(line, name):
    cities = {"007": "Lyon", "009": "Nice", "010": "Cádiz"}
    if name.endswith("json"):
        options = {}
        data = json.dumps(
            [{"id": key, "country": ["?"], "city": city} for key, city in cities.items()], indent=1
        )
    else:
        options, data = {"cells": "A1:C6", "hidden": "skip"}, (FIXTURES / "workbooks" / name).read_bytes()
    line.submit([ENRICH | {"each": {"row": {"rows": name, "key": "id"} | options}}], {name: data})
    line.run(files=lambda order: {order.writes[0]: '{"n": 1}'})
    line.answer("accept")
    header, *rows = exported(line, "out.csv")
    assert header == ["id", "country", "city", "n", "status"]
    assert [[row[0], *row[2:]] for row in rows] == [[key, city, "1", "done"] for key, city in cities.items()]


def test_only_a_json_truth_value_is_one_in_a_workbook(line):
    enrich(line, '{"no": false, "word": "false"}', "id,mine\n1,true\n")
    assert exported(line, "out.xlsx")[1] == ["1", "true", False, "false", "done"]


def test_a_failed_row_is_tinted_in_a_workbook(line):
    enrich(line, "{}", failing=["enrich/010"])
    exported(line, "out.xlsx")
    sheet = openpyxl.load_workbook(line.folder / "out.xlsx").active
    assert [row[0].fill.fill_type for row in sheet.iter_rows(min_row=2)] == [None, "solid", None]


def test_a_legacy_table_comes_back_as_marked_utf8_with_its_own_separator(line):
    enrich(line, '{"a": "ß"}', "id;Straße\r\n01;Grüße, 5 €\r\n".encode("cp1252"))
    exported(line, "out.csv")
    assert (
        line.folder / "out.csv"
    ).read_bytes() == "\ufeffid;Straße;a;status\r\n01;Grüße, 5 €;ß;done\r\n".encode()


def test_an_output_that_is_no_json_object_is_given_whole_or_reported(line):
    outputs = {"enrich/007": "Plain\x1b text\n", "enrich/010": "[1]", "enrich/002": b"\xfc\0\1"}
    enrich(line, lambda order: outputs[order.key])
    assert [row[3] for row in exported(line, "out.csv")] == [
        "output",
        "Plain\x1b text",
        "[1]",
        "[r/002.json is not text]",
    ]
    assert exported(line, "out.xlsx")[1][3] == "Plain_x001B_ text"


def test_a_cell_that_excel_would_cut_is_refused(line):
    enrich(line, json.dumps({"text": "x" * 40_000}))
    with pytest.raises(Refused, match="Cell D2 is over"):
        exported(line, "out.xlsx")
    assert len(exported(line, "out.csv")[1][3]) == 40_000


def test_results_wait_for_approval_and_follow_their_rows_when_the_table_is_sorted(line):
    line.submit([ENRICH], {"in.csv": "id\na\nb\n"})
    line.run(files=lambda order: {order.writes[0]: json.dumps({"of": order.key})})
    assert exported(line, "out.csv") == [["id", "status"], ["a", "unapproved"], ["b", "unapproved"]]
    line.submit([ENRICH], {"in.csv": "id\nc\nb\na\n"})
    assert exported(line, "out.csv", unapproved=True)[1:] == [
        ["c", "", "ready"],
        ["b", "enrich/b", "unapproved"],
        ["a", "enrich/a", "unapproved"],
    ]


def test_a_second_variable_gives_columns_for_each_of_its_values(line):
    step = ENRICH | {"each": ENRICH["each"] | {"to": ["de", "fr"]}, "writes": ["{{ to }}/{{ row.id }}.json"]}
    enrich(line, lambda order: json.dumps({"text": order.key}), "id\n1\n", ["enrich/1/fr"], step)
    assert exported(line, "out.csv") == [
        ["id", "text (de)", "status (de)", "status (fr)"],
        ["1", "enrich/1/de", "done", "stuck"],
    ]


def test_a_table_that_an_earlier_step_wrote_is_exported_once_it_is_approved(line):
    later = ENRICH | {"each": {"row": {"rows": "in.csv", "key": "id", "from": "find"}}}
    line.submit([{"id": "find", "writes": ["in.csv"]}, later])
    line.run(files=lambda order: {"in.csv": "id\n05\n"})
    with pytest.raises(Refused, match="no table yet"):
        exported(line, "out.csv")
    line.answer("accept")
    assert exported(line, "out.csv") == [["id", "status"], ["05", "ready"]]


def test_neither_the_source_table_nor_anyones_edit_is_overwritten(line):
    enrich(line, '{"a": 1}', failing=["enrich/010"])
    exported(line, "out.csv")
    line.answer("failure", "skip")
    assert exported(line, "out.csv")[2][-1] == "skipped"
    (line.folder / "link.csv").symlink_to("in.csv")
    for name in ("out.csv", "other.csv"):
        (line.folder / name).write_text("Mine")
    before = {path: path.read_bytes() for path in line.folder.iterdir()}
    for name in ("in.csv", "link.csv", "out.csv", "other.csv"):
        with pytest.raises(Refused, match="Export to another name"):
            exported(line, name)
    assert {path: path.read_bytes() for path in line.folder.iterdir()} == before


def test_a_wrong_step_or_ending_is_refused_with_the_choices(line):
    enrich(line, "{}")
    with pytest.raises(BadInput, match="a step of job: enrich"):
        export_table(line.job, line.folder / "out.csv", "other", "owner")
    with pytest.raises(BadInput, match=r"\.csv, \.tsv, \.xlsx"):
        export_table(line.job, line.folder / "out.xls", None, "owner")


def test_a_step_over_files_gets_a_row_for_each_order(line):
    each = {"page": {"files": "*.md"}, "status": ["de"]}
    line.submit([{"id": "enrich", "each": each, "writes": ["de/{{ page }}"]}], {"a.md": "A", "b.md": "B"})
    line.run(["enrich/b.md/de"], cost=0.25, files=lambda order: {order.writes[0]: "=Ä\n"})
    assert exported(line, "out.csv", unapproved=True) == [
        ["order", "page", "status (status)", "output", "flags", "attempts", "cost", "status"],
        ["enrich/a.md/de", "a.md", "de", "'=Ä", "", "1", "0.25", "unapproved"],
        ["enrich/b.md/de", "b.md", "de", "", "", "3", "0.75", "stuck"],
    ]
    assert "output" not in exported(line, "out.xlsx")[0]


def test_a_cost_that_is_known_only_in_part_is_blank(line):
    line.submit([{"id": "enrich", "writes": ["a.txt"]}])
    line.finish(line.claim(), fails="Wrong", cost=None)
    line.run(cost=0.25)
    assert exported(line, "out.csv", unapproved=True)[1][-3:] == ["2", "", "unapproved"]


def test_json_lines_keep_each_value_as_it_was(line):
    fields = '"n": 1.50, "s": "=1\u2028", "none": null, "list": [true, {"a": 1}]'
    enrich(line, f'{{{fields}, "nan": NaN}}', "id\n007\n")
    export_table(line.job, path := line.folder / "out.jsonl", None, "owner")
    (only,) = path.read_text().splitlines()
    assert json.loads(only) == json.loads(f'{{"id": "007", {fields}, "nan": "NaN", "status": "done"}}')


def test_json_lines_give_the_columns_of_a_json_source_as_text(line):
    step = {**ENRICH, "each": {"row": {"rows": "in.jsonl", "key": "id"}}}
    line.submit([step], {"in.jsonl": '{"id": 500, "tags": ["a"], "host": null}\n'})
    export_table(line.job, path := line.folder / "out.jsonl", None, "owner")
    assert json.loads(path.read_text()) == {"id": "500", "tags": '["a"]', "host": "", "status": "ready"}


@pytest.mark.parametrize("name", ["in.csv", "in.jsonl"])
def test_a_table_longer_than_its_top_comes_back_whole_whichever_variable_is_first(line, name):
    long = "a\n" * 15_000
    rows = [{"id": key, "text": long} for key in "cab"] + [{"id": "0", "text": "", "late": "x"}]
    text = "id;text;late\n" + "".join(f'{r["id"]};"{r["text"]}";{r.get("late", "")}\n' for r in rows)
    each = {"a": ["de", "fr"], "row": {"rows": name, "key": "id"}}
    line.submit(
        [{"id": "enrich", "each": each, "writes": ["{{ a }}/{{ row.id }}"]}],
        {name: text if name == "in.csv" else "\n".join(map(json.dumps, rows))},
    )
    assert exported(line, "out.tsv") == [
        ["id", "text", "late", "status (de)", "status (fr)"],
        *([row["id"], row["text"], row.get("late", ""), "ready", "ready"] for row in rows),
    ]


def test_a_kept_result_stands_beside_its_row_as_that_is_today(line):
    enrich(line, '{"a": 1}', "id,note\n1,old\n")
    line.submit([ENRICH], {"in.csv": "id,note\n1,new\n"}, attempts=1, keep=["enrich"])
    assert exported(line, "out.csv")[1] == ["1", "new", "1", "done"]
