"""Says where each thing lies in a ledger's folder."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import NamedTuple

from coordination.results.ledger.records import Attempt, Ledger, Order
from coordination.rules.files import Output, digest
from coordination.rules.spellings import folded

HEADER = "wavecard-ledger.json"
PAGE = "README.md"
LONGEST_PATH = 600  # bytes; macOS allows 1,024 with the folders above


class Kept(NamedTuple):
    """A stored file that the ledger must hold."""

    digest: str
    what: str


def order_folder(order: Order) -> str:
    """Returns an order's folder. The serial keeps apart ids that differ only by case, or past the cut."""
    return f"orders/{order.serial:06}-{_slug(order.id)}"


def attempt_folders(orders: Iterable[Order], attempts: Iterable[Attempt]) -> dict[int, str]:
    folders = {order.serial: order_folder(order) for order in orders}
    return {
        each.id: f"{folders[each.order]}/attempt-{each.number}" for each in attempts if each.order in folders
    }


def attempt_names(ledger: Ledger) -> dict[int, str]:
    ids = {order.serial: order.id for order in ledger.orders}
    return {each.id: f"attempt {each.number} of {ids.get(each.order, '?')}" for each in ledger.attempts}


def contents(ledger: Ledger) -> dict[str, Kept]:
    """Returns every stored file, by its path in the folder. A damaged list of files is not followed."""
    kept = {"plan.json": Kept(ledger.job.plan, "the plan")}
    lists = {"source/snapshot.json": Kept(ledger.job.source, "the source")}
    folders, names = attempt_folders(ledger.orders, ledger.attempts), attempt_names(ledger)
    for attempt in ledger.attempts:
        if folder := folders.get(attempt.id):
            name = names[attempt.id]
            kept[f"{folder}/brief.md"] = Kept(attempt.brief, f"the brief of {name}")
            kept[f"{folder}/log.txt"] = Kept(attempt.log, f"the log of {name}")
            if attempt.output:
                lists[f"{folder}/output.json"] = Kept(attempt.output, f"the output of {name}")
    for place, data in ledger.fetch(digests(lists)):
        if digest(data) == lists[place].digest:
            folder, files = place.rpartition("/")[0], _listed(data, is_source=place.startswith("source/"))
            for path, inner in _placed(files):
                kept[f"{folder}/{inner}"] = Kept(files[path], f"{path} in {lists[place].what}")
    return {place: each for place, each in (lists | kept).items() if each.digest}


def digests(kept: Mapping[str, Kept]) -> dict[str, str]:
    return {place: each.digest for place, each in kept.items()}


def _listed(data: bytes, *, is_source: bool) -> dict[str, str]:
    """Returns the digests, by path, that a snapshot or an output lists."""
    if is_source:
        return {path: file[0] for path, file in json.loads(data)["tree"].items()}
    return {change.path: change.after for change in Output.decode(data).changes if change.after}


def _placed(paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yields each path with its path in the ledger.

    A file keeps its name, unless some filesystem would refuse that or take it for another.
    """
    spellings: dict[str, str] = {}
    for path in sorted(paths):
        names = path.split("/")
        fits = len(path.encode()) <= LONGEST_PATH and {"", ".", ".."}.isdisjoint(names)
        parts = accumulate(names, lambda folder, name: f"{folder}/{name}")
        if fits and all(spellings.setdefault(folded(part), part) == part for part in parts):
            yield path, f"files/{path}"
        else:
            yield path, f"renamed/{digest(path.encode())[:16]}-{_slug(names[-1])}"


def _slug(text: str) -> str:
    plain = re.sub(r"[^\w.]+", "-", unicodedata.normalize("NFC", text))
    return plain.encode()[:80].decode(errors="ignore").strip("-.")
