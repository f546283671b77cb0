"""Works out what an attempt may not read of its job's source, from the disk as the attempt starts."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from django.conf import settings

from coordination.db import store
from coordination.plans.sources.private import Finder, Private, is_dotenv
from coordination.plans.spec import Plan


def hidden_paths(
    source: store.Source, plan: Plan, mounts: Collection[Path], writable: Collection[Path]
) -> list[Path]:
    """Returns the source's private files, and the git repositories that may hold copies of them."""
    root = Path(source.folder)
    mounted, written = ({Path(os.path.realpath(path)) for path in paths} for paths in (mounts, writable))
    found = _finder(root, tuple(plan.source.exclude)).find()

    # A folder that agents write to is often excluded only to keep their files out of the snapshot.
    outboxes = [folder for folder in written if root in folder.parents]
    private = {*map(Path, source.hidden)} | {
        root / path for path in found.private if is_dotenv(path) or not _is_in(root / path, outboxes)
    }
    repositories = set(_repositories(source, found.repositories))
    if not private and not plan.source.exclude:  # a plan may hand its agents the checkout itself
        repositories = {path for path in repositories if not _is_in(path, mounted | written)}
    return sorted((private - mounted) | (repositories - mounted - written))


def uploaded_mounts(origin: str, mounts: Collection[Path]) -> list[Path]:
    """Returns the mounts among the job's uploaded files. They lie in the home, which is otherwise hidden."""
    if not mounts or Path(origin).parent != Path(settings.WAVECARD_HOME, "uploads").resolve():
        return []
    return [path for path in map(Path, map(os.path.realpath, mounts)) if path.is_relative_to(origin)]


@lru_cache(maxsize=32)
def _finder(root: Path, exclude: tuple[str, ...]) -> Finder:
    home = os.path.realpath(settings.WAVECARD_HOME)  # hidden whole, and it changes all the time
    return Finder(root, Private(exclude), skip=lambda folder: folder == home)


def _is_in(path: Path, folders: Collection[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def _repositories(source: store.Source, inside: list[str]) -> Iterator[Path]:
    """Yields the repositories in the source and around it, and those that keep their objects."""
    root, seen = Path(source.folder), set()
    pending = [root / path for path in inside] + [folder / ".git" for folder in root.parents]
    if source.commit and os.path.isfile(root / "HEAD") and os.path.isdir(root / "objects"):
        pending.append(root)  # a bare repository
    while pending:
        if os.path.exists(path := pending.pop()) and (path := path.resolve()) not in seen:
            seen.add(path)
            pending += _borrowed_from(path)
            yield path


def _borrowed_from(path: Path) -> list[Path]:
    """Returns the paths that a worktree, a submodule or a shared clone points to."""
    if os.path.isfile(path):
        return [path.parent / line.removeprefix("gitdir: ") for line in _lines(path) if "gitdir: " in line]
    objects = path if path.name == "objects" else path / "objects"
    return [
        *(path / line for line in _lines(path / "commondir")),
        *(objects / line for line in _lines(objects / "info/alternates")),
    ]


def _lines(file: Path) -> list[str]:
    with suppress(OSError):
        return [line for line in os.fsdecode(file.read_bytes()).splitlines() if line]
    return []
