"""Writing a job's files into a person's folder, without ever overwriting what the person changed."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from coordination import store
from coordination.errors import BadInput
from coordination.gate import change, record
from coordination.models import Job
from coordination.results.outputs import final_changes
from coordination.rules.files import Change, File, Tree, canonical, digest

Record = dict[str, list[str | None]]  # per path, what this job may have left there; None is no file


@dataclass
class Exported:
    written: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)  # paths that were not touched, with the reason


def export(job: Job, folder: Path, actor: str, *, unapproved: bool = False) -> Exported:
    folder = folder.resolve()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot export to {folder}: {error.strerror}.") from error
    changes = final_changes(job, unapproved=unapproved)
    snapshot, last = store.source(job).tree, _record(job, str(folder))
    expected = {
        path: last.get(path) or [snapshot[path].digest if path in snapshot else None] for path in changes
    }

    # Recorded first, so that whatever an interrupted export leaves is known to be ours.
    _save(job, folder, last | {path: [*expected[path], changes[path].after] for path in changes})
    result, now = Exported(), dict(last)
    for path, wanted in sorted(changes.items(), key=lambda pair: (pair[1].after is not None, pair[0])):
        try:
            _write(folder, wanted, expected[path], result)
            now[path] = [wanted.after]
        except OSError as error:
            result.left[path] = error.strerror or str(error)
    with change(durable=True):
        _save(job, folder, now)
        record(
            job,
            "job.exported",
            actor=actor,
            to=str(folder),
            written=len(result.written),
            left=list(result.left),
        )
    return result


def _write(folder: Path, wanted: Change, expected: list[str | None], result: Exported) -> None:
    target = folder / wanted.path
    if target.resolve() != target:
        raise OSError("a symbolic link leads elsewhere")
    found = digest(target.read_bytes()) if target.exists() else None
    same_mode = found is None or bool(target.stat().st_mode & 0o100) == wanted.executable
    if found == wanted.after and same_mode:
        result.unchanged.append(wanted.path)
    elif found not in (None, wanted.after, *expected):
        raise OSError("it differs from what this job last saw there")
    elif wanted.after is None:
        target.unlink()
        result.deleted.append(wanted.path)
    else:
        _replace(target, store.read(wanted.after), wanted.executable)
        result.written.append(wanted.path)


def _replace(target: Path, data: bytes, executable: bool) -> None:
    """Whole or not at all. The temporary name is fixed, so a repeated export clears what a kill left."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".wavecard-{digest(target.name.encode())[:12]}")
    partial.unlink(missing_ok=True)
    try:
        with partial.open("xb") as file:
            file.write(data)
        mode = (target if target.exists() else partial).stat().st_mode & 0o666
        partial.chmod(mode | (mode & 0o444) >> 2 if executable else mode)
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def without_exports(job: Job, source: Path, tree: Tree) -> Tree:
    """A file that this job exported counts as its earlier self, so exporting into the source redoes nothing."""
    result: dict[str, File] = dict(tree)
    earlier = store.source(job).tree
    for folder in job.exports:
        for exported, digests in _record(job, folder).items():
            if not (target := Path(folder, exported)).is_relative_to(source):
                continue
            path = target.relative_to(source).as_posix()
            if (tree[path].digest if path in tree else None) in digests:
                result.pop(path, None)
                if path in earlier:
                    result[path] = earlier[path]
    return result


def _record(job: Job, folder: str) -> Record:
    return dict(json.loads(store.read(job.exports[folder]))) if folder in job.exports else {}


def _save(job: Job, folder: Path, written: Record) -> None:
    with change(durable=True):
        job.refresh_from_db(fields=["exports"])
        job.exports[str(folder)] = store.put(canonical(written))
        job.save(update_fields=["exports"])
