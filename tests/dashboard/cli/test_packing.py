from base64 import b64decode

import pytest

from coordination.errors import BadInput
from dashboard import uploads
from dashboard.cli.packing import pack

pytestmark = pytest.mark.django_db
ROWS = [{"id": "007", "text": "😀: yes"}]


def plan(variable, **keys):
    step = {"id": "a", "each": {"row": variable}, "task": "Do it.\nnull", "writes": ["{{ row }}.txt"]}
    return {"agents": {"s": {"command": "true"}}, "steps": [step], **keys}


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    for path in ("project/own.txt", "project/.env", "project/docs/page.md", "other/far.txt"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("Text.")
    monkeypatch.chdir(tmp_path / "project")


@pytest.mark.parametrize(
    ("variable", "keys", "source"),
    [
        (["x"], {}, ["docs/page.md", "own.txt"]),
        ({"rows": ROWS}, {}, ["wavecard-rows/a.row.jsonl"]),
        ({"rows": ROWS}, {"source": {"path": "docs"}}, ["page.md", "wavecard-rows/a.row.jsonl"]),
        (["x"], {"source": {"path": "../other"}}, ["far.txt"]),
    ],
)
def test_a_dict_brings_its_source_and_nothing_else(variable, keys, source):
    data = plan(variable, **keys)
    data["steps"][0]["writes"] = ["out.txt"]
    sent, _ = pack(data, None, None)
    files = {path: b64decode(text) for path, text in sent["files_base64"].items()}
    upload = uploads.prepare(sent["plan"], files, sent["name"])
    assert (sorted(upload.source.tree), len(files)) == (source, len(source))
    assert upload.file.plan.steps[0].task == "Do it.\nnull"


def test_rows_take_the_place_of_the_one_table():
    sent, _ = pack(plan({"rows": "table.xlsx", "sheet": "2024", "key": "id"}), ROWS, None)
    variable = uploads.read(sent["plan"]).steps[0].each["row"]
    assert (variable.rows, variable.sheet, variable.key) == ("wavecard-rows/a.row.jsonl", None, "id")
    with pytest.raises(BadInput, match="exactly one"):
        pack(plan(["x"]), ROWS, None)
