import gzip
import io
import json
import re
from datetime import date, datetime
from hashlib import sha256

import openpyxl
import pytest

from coordination.plans.errors import PlanError
from coordination.plans.spec import TableOptions
from coordination.plans.tables import read_table
from tests.support.paths import FIXTURES

TABLES = FIXTURES / "tables"
EXPECTED = json.loads((TABLES / "expected.json").read_bytes())


def rows(data, name="t.csv", **options):
    table = read_table(name, data if isinstance(data, bytes) else data.encode(), TableOptions(**options))
    return [row.values for row in table.rows]


def workbook(**sheets):
    """A cell is a value, or a value and its number format."""
    book = openpyxl.Workbook()
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for number, line in enumerate(lines, 1):
            for column, content in enumerate(line, 1):
                cell = sheet.cell(number, column, content[0] if isinstance(content, tuple) else content)
                if isinstance(content, tuple):
                    cell.number_format = content[1]
    book.save(stream := io.BytesIO())
    return stream.getvalue()


@pytest.mark.parametrize("key", ["sku", None])
@pytest.mark.parametrize(
    "name", sorted(path.name for path in TABLES.glob("*sv") if "refuse" not in path.name)
)
def test_a_saved_table_gives_the_same_orders_as_a_clean_one(project, name, key):
    project.write({name: (TABLES / name).read_bytes()})
    orders = project.orders(
        {"each": {"row": {"rows": name, "key": key}}, "task": "{{ row.sku }} {{ row.name }}"}
    )
    assert [order.task for order in orders] == [f"{row['sku']} {row['name']}" for row in EXPECTED]
    if key:
        assert [order.variables["row"] for order in orders] == [
            row | {"_key": row["sku"]} for row in EXPECTED
        ]
    else:
        assert [order.id for order in orders] == ["s/1", "s/2", "s/3"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("refuse-no-rows.csv", ":1: The table has no rows"),
        ("refuse-repeated-column.csv", ":1: The column 'name' is repeated: columns 3 and 4"),
        ("refuse-repeated-key.csv", ":3: The key 'sku' is repeated: '007' (rows 2, 3)"),
    ],
)
def test_a_bad_table_refuses_the_plan(project, name, cause):
    project.write({name: (TABLES / name).read_bytes()})
    assert name + cause in project.refusal({"each": {"row": {"rows": name, "key": "sku"}}})


def test_a_table_says_what_was_detected():
    table = read_table(
        "t.csv", 'Title\n\n ID ;é\n1;"a\r\nb"\n\n2;\n'.encode("cp1252"), TableOptions(key="id")
    )
    assert (table.header, table.columns, table.header_row) == ([" ID ", "é"], ["id", "é"], 3)
    assert (table.encoding, table.delimiter, len(table.warnings)) == ("cp1252", ";", 2)
    assert [(row.key, row.line, row.values["é"]) for row in table.rows] == [("1", 4, "a\nb"), ("2", 7, "")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\n1\n2\n", [{"a": "1"}, {"a": "2"}]),
        ("a\nx;y\nz\nw\n", [{"a": "x;y"}, {"a": "z"}, {"a": "w"}]),
        ("a|b\n1,5|2\n", [{"a": "1,5", "b": "2"}]),
        ('a, b\n1, "x, y"\n', [{"a": "1", "b": "x, y"}]),
        ('a, b, c\n1,"x,y", 2\n', [{"a": "1", "b": "x,y", "c": "2"}]),
        ("a,b\n 1 , 2\n", [{"a": " 1 ", "b": " 2"}]),
        ("a,b,c,\n1,2\n", [{"a": "1", "b": "2", "c": ""}]),
        ("a,b\n1,\n2,\n3,\n", [{"a": n, "b": ""} for n in "123"]),
        (",a\n0,x\n1,y\n", [{"column 1": "0", "a": "x"}, {"column 1": "1", "a": "y"}]),
        ("Saved by,me\n\na,b,c\n1,2,3\n", [{"a": "1", "b": "2", "c": "3"}]),
        ("Prices, autumn\n\na;b\n1;2\n", [{"a": "1", "b": "2"}]),
    ],
)
def test_other_shapes_of_csv_are_read(text, expected):
    assert rows(text) == expected


@pytest.mark.parametrize(
    ("data", "cause", "options", "first"),
    [
        (
            "id,Q1,\n,a,b\n1,2,3\n",
            r"header_row: \[1, 2\]",
            {"header_row": [1, 2]},
            {"id": "1", "Q1 a": "2", "Q1 b": "3"},
        ),
        ("a,b\n1,2\nSource: us\n", 'cells: "1:2"', {"cells": "1:2"}, {"a": "1", "b": "2"}),
        ("a,b,,\n1,2,,note\n", "cells", {"cells": "A:B"}, {"a": "1", "b": "2"}),
        ("Title\na,b\n1,2\n", "Set header_row to 1 or 2", {"header_row": 2}, {"a": "1", "b": "2"}),
        ("name\nDoe, J\nRoe, R\n", "delimiter", {"delimiter": "tab"}, {"name": "Doe, J"}),
        (workbook(A=[["a"], [1]], B=[["b"], [2]]), "Set sheet", {"sheet": "b"}, {"b": "2"}),
    ],
    ids=range(6),
)
def test_what_is_ambiguous_names_the_option_that_settles_it(data, cause, options, first):
    with pytest.raises(PlanError, match=cause):
        rows(data)
    assert rows(data, **options)[0] == first


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("t.csv", "", "empty"),
        ("t.csv", 'id,b\n1,"x\n2,y\n', ":2: A quote"),
        ("t.csv", "id,b\n1,x\n2,y,z\n", ":3: 'z' is in column 3"),
        ("t.csv", "id,b\n1,x\n2;y\n3,z\n", ":3: This row has one cell"),
        ("t.csv", "id,b\n1,x\nid,b\n", ":3: This row repeats the header"),
        ("t.csv", "id,b\n,x\n ,y\n", "blank in rows 2, 3"),
        ("t.csv", "ids,b\n1,x\n", "Did you mean 'ids'"),
        ("t.csv", "id,b\n1,aaaaaaaaaaaaaaaa\0\n", ":2: .*NUL"),
        ("t.jsonl", '{"id": 1}\n[1]\n', ":2: JSON Lines has one object"),
        ("t.jsonl", '{"id": "\\u0000"}\n', ":1: .*NUL"),
        ("t.jsonl", '{"id": 1, "id": 2}\n', "twice"),
        ("t.json", '[{"id": 1},\n 2]', ":2: Each row of a JSON array is an object"),
        ("t.json", '[{"id": 1},\n{"id": 2}', ":2: This is not valid JSON"),
        ("t.json", '{\n"rows": []\n}', "an array of objects"),
        ("t.ods", "id\n1\n", "not a .ods workbook"),
        ("t.xml", "<?xml version='1.0'?><a/>", "no table"),
        ("t.xlsx", b"PK\x03\x04 cut short", "damaged"),
        ("t.slk", "ID;PCALCOOO32\nC;X1;Y1;K1\n", "Save it as xlsx or CSV"),
        ("t.xls", b"\xd0\xcf\x11\xe0", "damaged"),
        pytest.param("t.xlsx", workbook(A=[["id"], ["=1+1"]]), ":2: The formula in A2", id="formula"),
    ],
)
def test_a_damaged_table_is_refused_with_its_row(name, data, cause):
    with pytest.raises(PlanError, match=cause):
        rows(data, name, key="id")


def test_json_lines_values_are_text_as_typed():
    text = '{"a": 3.10, "b": null}\n\n{"a": true, "c": {"d": [1.50, "é\u2028"]}}\n'
    assert rows(text, "t.jsonl") == [
        {"a": "3.10", "b": "", "c": ""},
        {"a": "true", "b": "", "c": '{"d": [1.50, "é\u2028"]}'},
    ]


def test_a_workbook_gives_what_was_typed():
    cells = {
        "007": (7, "000"),
        "3.10": (3.1, "0.00"),
        "3.14159": (3.14159, "#,##0.00"),
        "0.3": 0.1 + 0.2,
        "100": 100.0,
        "-12.5%": (-0.125, "0.0%"),
        "01234-0005": (12340005, "00000\\-0000"),
        "4006381333931": 4006381333931,
        "2024-02-01": date(2024, 2, 1),
        "2024-02-01 09:30:00": datetime(2024, 2, 1, 9, 30),
        "TRUE": True,
        "010": "010",
    }
    data = workbook(
        Notes=[["Read me"]], Data=[["Title"], [], ["id", "b"], *([cell] for cell in cells.values())]
    )
    table = read_table("t.xlsx", data, TableOptions(key="ID"))
    assert (table.sheet, table.header_row, table.rows[0].line) == ("Data", 3, 4)
    assert [row.key for row in table.rows] == list(cells)


@pytest.mark.parametrize(
    ("text", "row"), [("a,b,c\n1,2,3\nTotal,,3\n", 3), ("a,b,c\n,,kg\n1,2,3\n4,5,6\n", 2)]
)
def test_a_row_of_totals_or_units_is_kept_with_a_warning(project, text, row):
    project.write({"t.csv": text})
    expansion = project.expand(project.plan({"each": {"row": {"rows": "t.csv"}}}))
    assert len(expansion.orders) == text.count("\n") - 1
    (warning,) = expansion.warnings
    assert warning.startswith(f"t.csv: Row {row} looks like a total or units")


@pytest.mark.parametrize(
    ("data", "doubt", "options", "first"),
    [
        ("a;b,c\n1;2,3\n", "set delimiter", {"delimiter": ";"}, {"a": "1", "b,c": "2,3"}),
        ("a\nZażółć\n".encode("cp1250"), "set encoding", {"encoding": "cp1250"}, {"a": "Zażółć"}),
        ("a\ncafé\n".encode("mac_roman"), "set encoding", {"encoding": "mac_roman"}, {"a": "café"}),
        ("a,b\nin,kg\nx,1\ny,2\n", "header_row: [1, 2]", {"header_row": [1, 2]}, {"a in": "x", "b kg": "1"}),
        ("a,b\nx,1\ny,2\n\nc,d\nz,3\n", 'cells: "1:4"', {"cells": "1:4"}, {"a": "x", "b": "1"}),
        ("a,b\nx,1\ny,2\nSumme,3\n\nSource: us,\n", 'cells: "1:3"', {"cells": "1:3"}, {"a": "x", "b": "1"}),
    ],
    ids=range(6),
)
def test_a_guess_warns_until_its_option_is_set(data, doubt, options, first):
    data = data if isinstance(data, bytes) else data.encode()
    assert any(doubt in warning for warning in read_table("t.csv", data).warnings)
    settled = read_table("t.csv", data, TableOptions(**options))
    assert (settled.rows[0].values, settled.warnings) == (first, [])


@pytest.mark.parametrize(
    ("more", "cells", "longer"),
    [
        ("z,3\nw,4\n", "1:3", "1:5"),
        ("z,3\nw,4\nTotal,10\n", "$A$1:$B$3", "A1:B5"),
        ("\nz,3\nw,4\n\nc,d\nv,5\n", "1:4", "1:6"),
    ],
)
def test_cells_that_a_table_has_outgrown_are_pointed_out(more, cells, longer):
    data = f"a,b\nx,1\ny,2\n{more}".encode()
    (warning,) = read_table("t.csv", data, TableOptions(cells=cells)).warnings
    assert "Nothing below row 3 is read, which leaves out 2 rows" in warning
    assert warning.endswith(f'set cells: "{longer}".')
    whole = read_table("t.csv", data, TableOptions(cells=longer))
    assert ([row.values["a"] for row in whole.rows], whole.warnings) == (list("xyzw"), [])


def test_a_sparse_row_is_not_called_a_total():
    rows = "sku,name,size,price\nA-8,Desk,L,90\nA-9,Lamp,S,20\n"
    assert read_table("t.csv", f"{rows}A-10,Chair,,\n".encode()).warnings == []
    (warning,) = read_table("t.csv", f"{rows}Average,,,55\n".encode()).warnings
    assert "Row 4 is much emptier than the others" in warning


def test_a_total_that_has_moved_up_into_the_cells_is_pointed_out():
    (warning,) = read_table("t.csv", b"a,b\nx,1\ny,2\nTotal,3\n", TableOptions(cells="1:9")).warnings
    assert "Row 4 looks like a total" in warning


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("José Muñoz Peña Núñez", "cp1252"),
        ("Núñez García Ibáñez", "cp1252"),
        ("Hélène", "cp1252"),
        ("GUÐRÚN ÞÓR", "cp1252"),
        ("NÚÑEZ", "cp1252"),
        ("Αθήνα Γιώργος καλημέρα", "cp1253"),
        ("Привет", "cp1251"),
        ("日本語", "shift_jis"),
    ],
)
def test_a_legacy_encoding_is_read(names, encoding):
    text = "id;name\r\n" + "".join(f"{n};{name}\r\n" for n, name in enumerate(names.split()))
    assert [row["name"] for row in rows(text.encode(encoding))] == names.split()


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_gives_the_rows_of_json_lines(indent):
    records = [{"id": 1, "tags": ["red"]}, {"id": 2, "b": None}]
    lines = "\n".join(map(json.dumps, records))
    assert rows(json.dumps(records, indent=indent), "t.json") == rows(lines, "t.jsonl")


NESTED = (
    '{"tags": ["red", "dark blue"], "none": [], "n": [10, 9, 1.50], "at": {"title": "x", "geo": [{"y": 2}]}}'
)


@pytest.mark.parametrize(
    ("expression", "text"),
    {
        "row.tags": '["red", "dark blue"]',
        "row.tags[0]": "red",
        "row['tags'][-1]|upper": "DARK BLUE",
        "row.tags[5]|default('no')": "no",
        "row.tags[:1]": '["red"]',
        "row.tags|length": "2",
        "row.tags|join(', ')": "red, dark blue",
        "'+'.join(row.n)": "10+9+1.50",
        "row.tags|last": "dark blue",
        "row.tags|tojson": '["red", "dark blue"]',
        "row.tags|replace('\"', '')": "[red, dark blue]",
        "row.tags|truncate(9, true, '', 0)": '["red", "',
        "'blue' in row.tags": "false",
        "'some' if row.none else 'none'": "none",
        "row.n|sort": "[1.50, 9, 10]",
        "row.n[2]": "1.50",
        "row.at.title": "x",
        "row.at.geo[0].y * 2": "4",
        "row.at.geo|list": '[{"y": 2}]',
    }.items(),
)
def test_nested_values_are_lists_and_objects_in_expressions(project, expression, text):
    project.write({"t.jsonl": NESTED})
    (order,) = project.orders({"each": {"row": {"rows": "t.jsonl"}}, "task": f"{{{{ {expression} }}}}"})
    assert order.task == text
    assert order.variables["row"]["tags"] == '["red", "dark blue"]'


def test_a_web_address_names_an_output_through_the_filter_that_the_refusal_names(project):
    keys = ["https://x.org/a?b", "https://x.org/a/b", "https://x.org/A/b", "CON", "..", "語" * 300]
    project.write({"t.csv": "\n".join(["url", *keys])})
    step = {"each": {"row": {"rows": "t.csv", "key": "url"}}}
    assert "{{ row.url|filename }}" in project.refusal(step | {"writes": "out/{{ row.url }}.md"})
    paths = [order.writes[0] for order in project.orders(step | {"writes": "out/{{ row.url|filename }}.md"})]
    assert len({path.lower() for path in paths}) == len(keys)
    assert all(re.fullmatch(r"out/[\w-]+\.md", path) for path in paths)
    assert paths[0] == f"out/x-org-a-b-{sha256(keys[0].encode()).hexdigest()[:12]}.md"


@pytest.mark.parametrize(
    ("data", "kind"),
    [(gzip.compress(b"id\n1\n", mtime=0), "packed with gzip"), (b"%PDF-1.7\n%\xe2\xe3\n", "a PDF")],
    ids=["gzip", "pdf"],
)
def test_a_file_of_another_kind_is_named_as_what_it_is(data, kind):
    with pytest.raises(PlanError, match=f"This file is {kind}"):
        rows(data)
