"""Copies an order into a folder, to be done there by a person or another tool, and hands it in."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from coordination.actions.build_brief import briefs_for
from coordination.actions.by_hand import Opened, Overtaken, admit, ensure_open
from coordination.db import store
from coordination.errors import BadInput, Refused
from coordination.models import Attempt, Job, Order
from coordination.queries import drafts
from coordination.rules import spellings
from coordination.rules.effects import Effect
from coordination.rules.files import File, Tree, changed
from coordination.rules.text import some
from workers.manual.corrections import correct
from workers.workbench import disk
from workers.workbench.cache import BlobCache
from workers.workbench.draft import Collector, Draft
from workers.workbench.folders import Folder
from workers.workbench.ignoring import CACHES, Ignored

OWN = ".wavecard-take"
BRIEF, MARKER = f"{OWN}/brief.md", f"{OWN}/take.json"
LITTER = (f"/{OWN}/", "*~", ".*.sw?", ".#*", "\\#*#", ".~lock.*#", "~$*")
BROWSING = ("._*", "Thumbs.db", "desktop.ini", "*:Zone.Identifier")  # from Finder and Explorer
TOOL_FOLDERS = (".idea/", ".vscode/", ".venv/")


class Marker(BaseModel):
    """What a folder was taken from. It is kept in the folder."""

    job: str
    order: str
    serial: int
    digest: str
    source: str
    bases: list[str]
    attempts: int  # that the order had by then


@dataclass(frozen=True)
class Taken:
    laid: list[str]  # from its last draft or result
    aside: list[str]  # the same, where the file under it has changed since


def take(order: Order, folder: Path) -> Taken:
    """Writes the order's files, its last draft and its brief into a new or empty folder."""
    ensure_open(order)
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise Refused(f"{folder} is not empty. Name a new or empty folder.")
    tree = store.tree(order.job, order.bases)
    fit = drafts.fit(order, drafts.newest(order))
    aside = changed({}, fit.clashing)
    _write(folder, changed(tree, fit.fitting) | {f"{OWN}/draft/{path}": file for path, file in aside.items()})
    disk.make_parents(folder, order.cell.literals)
    (folder / OWN).mkdir(exist_ok=True)
    (folder / BRIEF).write_bytes(replace(briefs_for([order])[0], draft="").text.encode())
    marker = Marker(
        job=order.job.name,
        order=order.key,
        serial=order.pk,
        digest=order.digest,
        source=order.job.source,
        bases=order.bases,
        attempts=order.started,
    )
    _mark(folder, marker)  # last, so that half a take cannot be handed in as deletions
    return Taken([change.path for change in fit.fitting], sorted(aside))


def hand_in(folder: Path, author: str) -> tuple[Attempt, Effect]:
    """Checks what has changed in a folder that `take` made, and hands it in."""
    marker = _marker(folder)
    order = Order.objects.filter(pk=marker.serial, job__name=marker.job, digest=marker.digest).first()
    if order is None:
        raise Refused(
            f"{folder} was taken from {marker.order} of {marker.job}, and there is no such order here."
        )
    opened = Opened(marker.bases, marker.attempts)
    try:
        admit(order, opened)
    except Overtaken as error:
        raise Refused(f"{error} Take it again, and merge.") from None
    with tempfile.TemporaryDirectory() as scratch:
        cache = BlobCache(Path(scratch), store.fetch)
        draft = _collect(folder, order, marker, cache)
        files = {change.path: cache.read(change.after) if change.after else None for change in draft.changes}
    problems = draft.problems[:20]
    if draft.strays:
        problems.insert(0, f"These are changed, and outside the order's cell: {some(draft.strays, 20)}.")
    if problems:
        raise Refused("\n".join(["Nothing was handed in.", *problems]))
    executable = {change.path for change in draft.changes if change.executable}
    attempt, effect = correct(order, files, opened, author, executable, draft.left_out, draft.changes)
    _mark(folder, marker.model_copy(update={"attempts": attempt.number}))
    return attempt, effect


def _collect(folder: Path, order: Order, marker: Marker, cache: BlobCache) -> Draft:
    """Returns the folder's changes against the snapshot that it was taken from.

    The plan may have been run on a newer one since.
    """
    then = Job(source=marker.source)
    tree: Tree = store.tree(then, marker.bases)
    laid = Folder()
    for path, file in tree.items():
        laid.add(path, file)
    plan = store.plan(order.job)
    patterns, unwanted = [*store.source(then).ignore, *plan.kept], [*plan.ignore, *plan.kept]
    ignored = Ignored(
        order.cell,
        [*patterns, *TOOL_FOLDERS],
        [*unwanted, *TOOL_FOLDERS],
        caches=[*CACHES, *LITTER, *BROWSING],
    )
    return Collector(tree, cache, order.cell, ignored).collect(os.path.realpath(folder), laid)


def _write(folder: Path, files: Mapping[str, File]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    spellings.ensure_distinct(files, folder)
    paths: dict[str, list[str]] = {}
    for path, file in files.items():
        paths.setdefault(file.digest, []).append(path)
    for digest, data in store.fetch(paths):
        for path in paths[digest]:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            if files[path].link:
                (folder / path).symlink_to(files[path].link)
                continue
            mode = 0o777 if files[path].executable else 0o666
            with open(os.open(folder / path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as stream:
                stream.write(data)


def _mark(folder: Path, marker: Marker) -> None:
    (folder / MARKER).write_bytes(marker.model_dump_json(indent=2).encode() + b"\n")


def _marker(folder: Path) -> Marker:
    try:
        return Marker.model_validate_json((folder / MARKER).read_bytes())
    except (OSError, ValidationError):
        raise BadInput(
            f"{folder} did not come from `wavecard take`: {MARKER} is missing or damaged."
        ) from None
