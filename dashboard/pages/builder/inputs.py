"""Takes the files that were dropped on the form, and reads the table among them."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from django.core.files.uploadedfile import UploadedFile
from django.http import QueryDict

from coordination.errors import BadInput
from coordination.plans.errors import PlanError
from coordination.plans.formats.files import TABLES, sheet_names
from coordination.plans.spec import EachSpec, TableOptions
from coordination.plans.spec.values import fold
from coordination.plans.tables import Table, read_table
from coordination.rules.cells import check_path
from coordination.rules.text import quote
from dashboard.pages import pending_uploads
from dashboard.pages.builder import tasks
from dashboard.pages.job_form import Entry
from dashboard.upload_folders import PLAN

EACH_FILE = "/"  # in place of a table's path
SHOWN = 5  # rows
HIDDEN = re.compile(r"(^|/)(\.|~\$|__MACOSX/|(Thumbs\.db|desktop\.ini)$)")
KEY_NAME = re.compile(r"(.*[ _-])?(id|sku|key)", re.IGNORECASE)
KEY_VALUE = re.compile(r"\w[^/\\\x00-\x1f]{0,59}")  # it names a result's file


def take(entry: Entry, chosen: Sequence["UploadedFile[bytes]"], fields: QueryDict) -> list[str]:
    """Adds the chosen files to the entry, and returns the hidden ones, which it leaves out.

    A table takes the place of the one whose rows were being read.
    """
    found = list(_unpacked(chosen, fields.get("paths", "")))
    files = {path: data for path, data in found if not HIDDEN.search(path)}
    for path, count in Counter(path for path, _ in found if path in files).items():
        _vet(path, count)
    entry.add(files)
    if len(files) == 1 and is_table(new := next(iter(files))):
        if (old := fields.get("source", "")) in entry.files and old != new:
            entry.removed.add(old)
        if len(entry.files) == 1 or old in entry.known:
            fields["source"] = new
        if not (entry.target or old == new):  # a job's next table is most likely laid out like its last
            for option in TableOptions.model_fields:
                fields.pop(option, None)
    return [path for path, _ in found if path not in files]


def _unpacked(chosen: Sequence["UploadedFile[bytes]"], sent: str) -> Iterator[tuple[str, bytes]]:
    """Yields each file with its path. Django drops a file's folders, so the page sends them as JSON."""
    paths = [upload.name or "" for upload in chosen]
    with suppress(ValueError, TypeError):
        paths = [str(path) for path, _ in zip(json.loads(sent), chosen, strict=True)]
    for path, upload in zip(paths, chosen, strict=True):
        if path.lower().endswith(".zip") and "/" not in path:
            yield from pending_uploads.unzip(upload).items()
        else:
            yield path, upload.read()


def _vet(path: str, count: int) -> None:
    if path == PLAN:
        raise BadInput(f"No file was added: {PLAN} is among them. To run it, choose “Write a plan instead”.")
    if count > 1:
        raise BadInput(f"No file was added: {count} of them are called {quote(path)}.")
    try:
        check_path(path)
    except ValueError as error:
        raise BadInput(f"No file was added. {quote(path)} cannot be used: {error}.") from None


def is_table(path: str) -> bool:
    return path.lower().endswith(TABLES)


def tables_among(files: Mapping[str, bytes]) -> list[str]:
    """Returns the files that could be read as rows. Some programs export a table as text or as a page."""
    alone = (".txt", ".html", ".htm", ".xml") if len(files) == 1 else ()
    return sorted(path for path in files if is_table(path) or path.lower().endswith(alone))


@dataclass(frozen=True)
class Reading:
    """A table as the plan will read it, or why it cannot be read."""

    each: EachSpec
    data: bytes
    table: Table | None
    doubts: list[str]

    @classmethod
    def of(cls, each: EachSpec, data: bytes) -> "Reading":
        name = each.rows or ""
        try:
            table = read_table(name, data, each)
        except PlanError as error:
            causes = [f"Row {p.line}: {p.cause}" if p.line else p.cause for p in error.problems]
            return cls(each, data, None, causes)
        return cls(each, data, table, [warning.removeprefix(f"{name}: ") for warning in table.warnings])

    @cached_property
    def sheets(self) -> list[str]:
        return sheet_names(PurePosixPath(self.each.rows or "").suffix.lower(), self.data)

    @property
    def columns(self) -> list[str]:
        return list(map(tasks.label, self.table.columns)) if self.table else []

    @property
    def first_rows(self) -> list[list[str]]:
        return [list(row.values.values()) for row in self.table.rows[:SHOWN]] if self.table else []

    @cached_property
    def keys(self) -> list[str]:
        """The columns whose values can name the rows."""
        table = self.table
        if table is None:
            return []
        columns = {name: [row.values[name].strip() for row in table.rows] for name in table.columns}
        return [
            tasks.label(name)
            for name, values in columns.items()
            if all(map(KEY_VALUE.fullmatch, values)) and len(set(map(fold, values))) == len(values)
        ]

    @property
    def evident_key(self) -> str:
        """A first column that is called an id, and is one."""
        first = self.columns[0] if self.columns else ""
        return first if KEY_NAME.fullmatch(first) and first in self.keys else ""
