"""Turns a ledger into a folder of plain files, and reads one back without trusting it."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from coordination.results.ledger import layout, page, records, verifier
from coordination.results.ledger.records import Ledger

R = TypeVar("R", bound=records.Record)

FOREIGN = (".git", ".DS_Store")  # what keeping or browsing the folder adds to it
LINES: dict[str, type[records.Record]] = {
    "batches": records.Batch,
    "samples": records.Sample,
    "items": records.Item,
    "decisions": records.Decision,
    "notes": records.Note,
    "events": records.Event,
}


def files(ledger: Ledger) -> Iterator[tuple[str, bytes]]:
    """Yields the path and the bytes of every file in a ledger's folder."""
    yield layout.HEADER, _json(ledger.job.model_dump(), indent=2)
    yield layout.PAGE, page.render(ledger)
    for name in LINES:
        yield f"{name}.jsonl", b"".join(_json(record.model_dump()) for record in getattr(ledger, name))
    for order in ledger.orders:
        yield f"{layout.order_folder(order)}/order.json", _json(order.model_dump(), indent=2)
    checks = defaultdict(list)
    for check in ledger.checks:
        checks[check.attempt].append(check.model_dump())
    folders = layout.attempt_folders(ledger.orders, ledger.attempts)
    for attempt in ledger.attempts:
        yield f"{folders[attempt.id]}/attempt.json", _json(attempt.model_dump(), indent=2)
        yield f"{folders[attempt.id]}/checks.json", _json(checks[attempt.id], indent=2)
    yield from ledger.fetch(layout.digests(layout.contents(ledger)))


def _json(value: object, indent: int | None = None) -> bytes:
    return json.dumps(value, ensure_ascii=False, indent=indent).encode(errors="backslashreplace") + b"\n"


class Reader:
    """A ledger's folder, as read from disk.

    It opens only the regular files that it found by walking, so no record can point it outside.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.faults: list[str] = []
        self.places = set(self._walk())
        self.ledger = self._load()

    def verify(self) -> list[str]:
        """Returns the faults in the folder's records and files."""
        if (ledger := self.ledger) is None:
            return self.faults
        kept = layout.contents(ledger)
        found = [*self.faults, *verifier.find(ledger, kept)]
        expected = {layout.HEADER, layout.PAGE, *(f"{name}.jsonl" for name in LINES), *kept}
        expected |= {f"{layout.order_folder(order)}/order.json" for order in ledger.orders}
        for folder in layout.attempt_folders(ledger.orders, ledger.attempts).values():
            expected |= {f"{folder}/attempt.json", f"{folder}/checks.json"}
        added = (place for place in self.places - expected if not place.endswith("/.DS_Store"))
        found += [f"Added: {place}." for place in sorted(added)]
        found += [f"Missing: {place}." for place in sorted(expected - self.places - kept.keys())]
        # Any other fault would change the page too.
        if not found and self._read(layout.PAGE) != page.render(ledger):
            found.append(f"Changed: {layout.PAGE}.")
        return found

    def _walk(self) -> Iterator[str]:
        stack = [""]
        while stack:
            prefix = stack.pop()
            for entry in list(os.scandir(self.folder / prefix)):
                if not prefix and entry.name in FOREIGN:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    stack.append(f"{prefix}{entry.name}/")
                elif entry.is_file(follow_symlinks=False):
                    yield prefix + entry.name
                else:
                    self.faults.append(f"Not a plain file: {prefix}{entry.name}.")

    def _load(self) -> Ledger | None:
        if layout.HEADER not in self.places:
            self.faults.append(f"Missing: {layout.HEADER}, which every ledger has.")
        for job in self._records(records.Job, re.escape(layout.HEADER)):
            lines: dict[str, Any] = {
                name: self._records(shape, rf"{name}\.jsonl") for name, shape in LINES.items()
            }
            return Ledger(
                job=job,
                orders=self._records(records.Order, r"orders/[^/]+/order\.json"),
                attempts=self._records(records.Attempt, r"orders/[^/]+/[^/]+/attempt\.json"),
                checks=self._records(records.Check, r"orders/[^/]+/[^/]+/checks\.json"),
                fetch=self._fetch,
                **lines,
            )
        return None

    def _records(self, shape: type[R], pattern: str) -> list[R]:
        found: list[R] = []
        for place in sorted(filter(re.compile(pattern).fullmatch, self.places)):
            for where, data in _documents(place, self._read(place)):
                try:
                    value = json.loads(data)
                    found += map(shape.model_validate, value if isinstance(value, list) else [value])
                except ValidationError as error:
                    first = error.errors()[0]
                    self.faults.append(
                        f"Unreadable: {where}: {'.'.join(map(str, first['loc']))}: {first['msg']}."
                    )
                except (ValueError, RecursionError):
                    self.faults.append(f"Unreadable: {where} is not JSON.")
        return found

    def _read(self, place: str) -> bytes:
        return (self.folder / place).read_bytes()

    def _fetch(self, wanted: Mapping[str, str]) -> Iterator[tuple[str, bytes]]:
        return ((place, self._read(place)) for place in wanted if place in self.places)


def _documents(place: str, data: bytes) -> Iterable[tuple[str, bytes]]:
    if not place.endswith(".jsonl"):
        return [(place, data)]
    return ((f"{place}, line {number}", line) for number, line in enumerate(data.splitlines(), 1))
