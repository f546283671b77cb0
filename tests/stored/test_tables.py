"""A job that 0.1.0 began goes on reading its tables as that version did."""

import csv
import io
from dataclasses import replace

import openpyxl
import pytest

from coordination.actions import keeping, prepare_plan
from coordination.db import store
from coordination.results.tables import export_table

pytestmark = pytest.mark.django_db


def workbook(rows, merged):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.active.merge_cells(merged)
    book.save(saved)
    return saved.getvalue()


@pytest.fixture
def begin(line, monkeypatch):
    """Submits a job, and stores its source in 0.1.0's form."""

    def submit(steps, files):
        source, expand = store.Source, prepare_plan.expand
        with monkeypatch.context() as before:
            before.setattr(store, "Source", lambda *a, **keys: replace(source(*a, **keys), plain=True))
            before.setattr(prepare_plan, "expand", lambda file, *a: expand(replace(file, plain=True), *a))
            line.submit(steps, files)

    return submit


def step(table, task, **options):
    return {"id": "a", "each": {"row": {"rows": table, **options}}, "task": task, "writes": "{{ row._key }}"}


def tasks(orders):
    return [order.task for order in orders]


@pytest.mark.parametrize(
    ("name", "data", "task", "wanted"),
    [
        ("t.xlsx", workbook([["n", "x"], [1, "v"], [2]], "B2:B3"), "<{{ row.x }}>", ["<v>", "<>"]),
        ("t.xlsx", workbook([["n", "x"], [None, "v"], [2, 3]], "A1:A2"), "{{ row.x }}", ["v", "3"]),
        ("t.jsonl", b'{"n": 1, "x": [1, 2]}\n{"x": [3]}', "{{ row.x[1:-1] }}", ["1, 2", "3"]),
    ],
    ids=["merged cell", "merged header", "list"],
)
def test_a_change_to_the_job_redoes_no_row(line, begin, name, data, task, wanted):
    steps = [step(name, task)]
    begin(steps, {name: data})
    line.run()

    line.submit(steps, slots=7)
    assert line.run() == []
    assert tasks(line.job.orders.planned().order_by("key")) == wanted
    assert tasks(keeping.resubmission(line.job).expansion.orders) == wanted
    export_table(line.job, path := line.folder / "out.csv", "a", "owner")
    assert next(csv.reader(path.read_text("utf-8-sig").splitlines()))[:2] == ["n", "x"]


def test_a_table_from_an_earlier_step_is_read_the_same_way(line, begin):
    later = step("t.jsonl", "{{ row.x[1:-1] }}", **{"from": "find"})
    begin([{"id": "find", "writes": "t.jsonl"}, later], {})
    line.run(files=lambda order: {"t.jsonl": '{"x": [1, 2]}'})
    line.answer("accept")
    assert line.order("a/1").task == "1, 2"
