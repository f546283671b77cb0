"""Writes a job's files into a person's folder, without ever overwriting what the person changed."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import IO

from coordination.db import store
from coordination.db.events import record_event
from coordination.db.locking import locked
from coordination.errors import BadInput
from coordination.models import Job
from coordination.results import disk
from coordination.results.outputs import ensure_results, final_changes
from coordination.rules import spellings
from coordination.rules.files import Change, File, Tree, canonical, digest_at
from coordination.rules.text import counted

# Per path, what this job may have left there; None is no file. `Job.exports` keeps one per place: a
# folder's absolute path, with `table:` or `branch:` before it for those kinds of export.
Record = dict[str, list[str | None]]
Open = Callable[[str], IO[bytes]]  # from a digest to its bytes, as a file

NEVER_SEEN = "this job never saw the file that is there"
ADVICE = "Where a file differs and you want the job's version, move yours away and export again."


@dataclass
class Exported:
    written: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)  # paths that were not touched, with the reason
    outdated: list[str] = field(default_factory=list)  # from an earlier export, and no longer a result


def export(job: Job, folder: Path, actor: str, *, unapproved: bool = False) -> Exported:
    """Writes the job's results into a folder, and returns what happened to each path."""
    if not (changes := final_changes(job, unapproved=unapproved)):
        ensure_results(job, unapproved=unapproved)
    folder = made(folder)
    result = deliver(job, str(folder), changes, lambda name: BytesIO(store.read(name)), actor)
    for path, digests in sorted(recorded(job, str(folder)).items()):
        with suppress(OSError):
            if path not in changes and (found := disk.digest_of(folder / path)) and found in digests:
                result.outdated.append(path)
    return result


def describe_left(left: Mapping[str, str], advice: str = ADVICE) -> str:
    """Names the paths that an export did not touch, each with its reason."""
    lines = [f"  {path}: {why}" for path, why in left.items()]
    return "\n".join([f"{counted(len(lines), 'file')} left untouched:", *lines, advice])


def made(folder: Path) -> Path:
    """Creates the folder if it is missing, and returns its real path."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot export to {folder}: {error.strerror}.") from error
    return folder.resolve()


def deliver(job: Job, place: str, changes: Mapping[str, Change], read: Open, actor: str) -> Exported:
    """Applies changes to the folder of `place`, leaving any file that the job does not expect there.

    Where this job has exported nothing yet, only the file that a change started from may be replaced.
    That is the snapshot's, unless the output was kept through an edit which it has never seen.
    """
    folder, last = _folder(place), recorded(job, place)
    expected = {path: last.get(path) or [wanted.before] for path, wanted in changes.items()}

    # Recorded first, so that whatever an interrupted export leaves is known to be ours.
    save(job, place, last | {path: [*expected[path], changes[path].after] for path in changes})
    result, now = Exported(), dict(last)
    for path, wanted in sorted(changes.items(), key=lambda pair: (pair[1].after is not None, pair[0])):
        try:
            _write(folder, wanted, expected[path], read, result)
            now[path] = [wanted.after]
        except OSError as error:
            result.left[path] = error.strerror or str(error)
    with locked(job, durable=True):
        save(job, place, now)
        record_event(
            job,
            "job.exported",
            actor=actor,
            to=str(folder),
            written=len(result.written),
            left=list(result.left),
        )
    return result


def _write(folder: Path, wanted: Change, expected: list[str | None], read: Open, result: Exported) -> None:
    """Applies one change and adds it to `result`. Raises OSError, with the reason, if the file must stay."""
    target = folder / wanted.path
    if wanted.after is None and None in expected and disk.is_behind_a_link(target):
        return result.unchanged.append(wanted.path)
    found = None if wanted.after is None and disk.is_folder(target) else disk.digest_of(target)
    same_mode = found is None or disk.kind_of(target) == (wanted.executable, wanted.link)
    if found == wanted.after and same_mode:
        result.unchanged.append(wanted.path)
    elif found not in (None, wanted.after, *expected):
        clash = spellings.clash([target.name, *os.listdir(target.parent)], folder).removesuffix(".")
        raise OSError(
            clash or ("it differs from what this job last saw there" if any(expected) else NEVER_SEEN)
        )
    elif wanted.after is None:
        target.unlink()
        result.deleted.append(wanted.path)
        with suppress(OSError):  # as git does, and a file may be about to take the folder's name
            for parent in Path(wanted.path).parents[:-1]:
                (folder / parent).rmdir()
    else:
        if wanted.link:
            disk.write_link(folder, target, wanted.link)
        else:
            disk.write_file(target, read(wanted.after), wanted.executable)
        result.written.append(wanted.path)
    return None


def without_exports(job: Job, source: Path, tree: Tree) -> tuple[Tree, list[str]]:
    """Returns the tree with this job's exports undone, and the exported paths that were edited since.

    A file that this job exported counts as its earlier version, so exporting to the source redoes nothing.
    """
    result: dict[str, File] = dict(tree)
    earlier, exported_paths = store.source(job).tree, set()
    for place in job.exports:
        for exported, digests in recorded(job, place).items():
            if not (target := _folder(place) / exported).is_relative_to(source):
                continue
            exported_paths.add(path := target.relative_to(source).as_posix())
            if digest_at(tree, path) in digests:
                result.pop(path, None)
                if path in earlier:
                    result[path] = earlier[path]
    return result, sorted(
        path for path in exported_paths & result.keys() if result[path] != earlier.get(path)
    )


def _folder(place: str) -> Path:
    return Path(place[place.index("/") :])


def recorded(job: Job, place: str) -> Record:
    """Returns, per path, the versions that the job's exports may have left at this place."""
    return dict(json.loads(store.read(job.exports[place]))) if place in job.exports else {}


def save(job: Job, place: str, written: Record) -> None:
    with locked(job, durable=True):
        job.refresh_from_db(fields=["exports"])
        job.exports[place] = store.put(canonical(written))
        job.save(update_fields=["exports"])
