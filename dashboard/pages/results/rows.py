"""Reads the rows of the results table."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import F

from coordination.db.bulk import chunks
from coordination.models import Order
from coordination.queries import cases
from coordination.results.table_rows import COST
from coordination.rules import folding
from coordination.rules.status import WITH_RESULT
from dashboard.pages.presenters.marks import mark

BEFORE, AFTER = 50, 110  # characters around a match

OF_ORDER = ("pk", "key", "status", "approved", "started", COST, "variables", "step__mixed")
OF_OUTPUT = ("latest", "latest__output", "latest__marked_fine", "latest__agent__name")
OF_SUMMARY = [F(f"latest__summary__{name}") for name in ("start", "names", "fields", "flags")]


@dataclass(slots=True)
class Row:
    pk: int
    key: str
    status: str
    approved: bool
    attempts: int
    cost: float | None
    variables: dict[str, Any]
    mixed: bool  # its step has several agents
    attempt_id: int | None = None  # this and the rest are empty while the order has no output
    output: str = ""
    marked_fine: int | None = None
    agent: str | None = None
    start: str | None = None
    names: list[str] | None = None
    fields: dict[str, Any] | None = None
    flags: list[dict[str, Any]] | None = None

    @property
    def mark(self) -> str:
        return mark(self.status, self.approved)

    @property
    def name(self) -> str:
        """Its id without its step."""
        return self.key.partition("/")[2] or self.key


def read_rows(order_ids: Sequence[int]) -> list[Row]:
    """Returns the rows of these orders, in the order given."""
    rows = {}
    for ids in chunks(order_ids):
        for found in Order.objects.filter(pk__in=ids).values_list(*OF_ORDER, *OF_OUTPUT, *OF_SUMMARY):
            rows[found[0]] = Row(*(found if found[2] in WITH_RESULT else found[: len(OF_ORDER)]))
    return [rows[pk] for pk in order_ids if pk in rows]


class Passage(NamedTuple):
    before: str
    match: str
    after: str


def passages(rows: Sequence[Row], text: str) -> list[Passage | None]:
    """Returns, for each row, where its output first holds the text."""
    return [_passage(list(files.values()), text) for files in cases.texts_of([row.output for row in rows])]


def _passage(files: Sequence[str], text: str) -> Passage | None:
    """Looks in the output as it was written and then as it is searched, where ß is ss and JSON is decoded."""
    wanted = re.compile(f"{re.escape(_one_line(text))}|{re.escape(folding.fold(text))}", re.IGNORECASE)
    found = wanted.search(_one_line(" ".join(files))) or wanted.search(folding.searchable(files))
    if not found:
        return None
    whole, (start, end) = found.string, found.span()
    before = "…" * (start > BEFORE) + whole[max(start - BEFORE, 0) : start]
    return Passage(before, found[0], whole[end : end + AFTER] + "…" * (end + AFTER < len(whole)))


def _one_line(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
