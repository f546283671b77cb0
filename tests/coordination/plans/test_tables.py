import io
import json
from datetime import date, datetime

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
        ("a;b,c\n1;2,3\n", "Set delimiter", {"delimiter": ";"}, {"a": "1", "b,c": "2,3"}),
        ("Title\na,b\n1,2\n", "Set header_row to 1 or 2", {"header_row": 2}, {"a": "1", "b": "2"}),
        ("name\nDoe, J\nRoe, R\n", "delimiter", {"delimiter": "tab"}, {"name": "Doe, J"}),
        (
            "a,b\nx,Привет\n".encode("cp1251"),
            "set encoding",
            {"encoding": "cp1251"},
            {"a": "x", "b": "Привет"},
        ),
        ("a\nZażółć\n".encode("cp1250"), "set encoding", {"encoding": "cp1250"}, {"a": "Zażółć"}),
        ("a\n日本語\n".encode("shift_jis"), "set encoding", {"encoding": "shift_jis"}, {"a": "日本語"}),
        ("a\ncafé\n".encode("mac_roman"), "set encoding", {"encoding": "mac_roman"}, {"a": "café"}),
        (workbook(A=[["a"], [1]], B=[["b"], [2]]), "Set sheet", {"sheet": "b"}, {"b": "2"}),
    ],
    ids=range(8),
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
        ("t.xlsx", b"PK\x03\x04 cut short", "not an xlsx workbook"),
        ("t.xls", b"\xd0\xcf\x11\xe0", "old format"),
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
