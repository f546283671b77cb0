"""Turns a plan from Python, with its source and its lists of rows, into an upload."""

import json
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from django.conf import settings

from coordination.errors import BadInput
from coordination.plans.formats.encodings import decode_plan
from coordination.plans.reading import PlanFile, read_plan
from coordination.plans.snapshot import take_snapshot
from coordination.plans.spec.each import TableOptions
from coordination.plans.writing import dump
from coordination.rules.text import quote, some
from dashboard import uploads
from dashboard.upload_folders import PLAN

UNNAMED = "python"  # the server would give a changed plan without a name a new job, and pay for it again
Data = dict[str, Any]


def pack(plan: str | Data, rows: list[Data] | None, name: str | None) -> tuple[Data, list[str]]:
    """Returns the upload for a plan's path or its keys, and warnings."""
    file = read_plan(Path(plan)) if isinstance(plan, str) else None
    data: Any = file.document.data() if file and file.document else plan
    if rows is not None:
        _put_in(data, rows)
    tables = dict(_take_out_rows(data))
    if file and not tables and file.path.suffix.lower() != ".json":
        text = decode_plan(file.path.read_bytes()).text  # with its comments, and its lines for any error
    else:
        text = dump(data)
    rows_alone = bool(tables) and not file and "source" not in data
    name = name or (file.name if file else data.get("name") or UNNAMED)
    file = file or PlanFile(uploads.read(text), Path.cwd() / PLAN)
    files, warnings = ({}, []) if rows_alone else _source(file)
    if file.source.is_relative_to(file.folder):
        root = PurePosixPath(file.source.relative_to(file.folder))
    else:
        root = PurePosixPath("source")
        text = dump(data | {"source": data["source"] | {"path": str(root)}})
    encoded = {str(root / path): b64encode(content).decode() for path, content in (files | tables).items()}
    return {"plan": text, "name": name, "files_base64": encoded}, warnings


def _variables(data: Data) -> Iterator[tuple[str, Data]]:
    """Yields a label and the keys of each variable that takes rows from the source.

    The plan is not validated yet, so whatever has another shape is passed over.
    """
    for step in steps if isinstance(steps := data.get("steps"), list) else ():
        each = step.get("each") if isinstance(step, dict) else None
        for name, keys in each.items() if isinstance(each, dict) else ():
            if isinstance(keys, dict) and "rows" in keys and "from" not in keys:
                yield f"{step.get('id')}.{name}", keys


def _put_in(data: Data, rows: list[Data]) -> None:
    """Puts these rows in the place of the plan's one table, without the keys on how to read a file."""
    variables = [keys for _, keys in _variables(data)]
    if len({(str(keys["rows"]), str(keys.get("sheet"))) for keys in variables}) != 1:
        raise BadInput(
            "rows= takes the place of one table, so the plan must name exactly one, "
            "as in each: {row: {rows: table.csv}}."
        )
    for keys in variables:
        keys["rows"] = rows
        for key in TableOptions.model_fields.keys() - {"key"}:
            keys.pop(key, None)


def _take_out_rows(data: Data) -> Iterator[tuple[str, bytes]]:
    """Yields a file for each list of rows, and has the plan name that file instead."""
    for label, keys in _variables(data):
        if isinstance(rows := keys["rows"], list):
            keys["rows"] = f"wavecard-rows/{label}.jsonl"
            yield keys["rows"], "".join(f"{json.dumps(_whole(row))}\n" for row in rows).encode()


def _whole(row: object) -> object:
    """Returns the row with 3 for 3.0.

    One blank makes pandas turn a column of integers into floats, which would change every other row.
    """
    if not isinstance(row, dict):
        return row
    return {
        name: int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e16 else value
        for name, value in row.items()
    }


def _source(file: PlanFile) -> tuple[dict[str, bytes], list[str]]:
    """Returns the files that a job would start from, so none that is private or ignored, and warnings."""
    if file.plan.source.git:
        raise BadInput("A git source cannot be uploaded. Run its plan file on this machine, without rows=.")
    home = settings.WAVECARD_HOME
    snapshot = take_snapshot(file, leave_out=[] if file.source.is_relative_to(home) else [home])
    files = {path: snapshot.read(each.digest) for path, each in snapshot.tree.items() if not each.link}
    links = sorted(snapshot.tree.keys() - files.keys())
    left_out = [f"Symbolic links are not uploaded: {some(map(quote, links))}."] if links else []
    return files, [*snapshot.warnings, *left_out]
