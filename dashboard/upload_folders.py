"""Keeps an uploaded job's folder, which holds what was uploaded and what agents have written there since.

A list beside it has the digest of each uploaded file. Only a file that is still as listed is ever replaced or
removed, so nothing that anybody else put there is lost.
"""

import json
import os
import secrets
import shutil
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from django.conf import settings

from coordination.db import store
from coordination.errors import BadInput
from coordination.models import Job
from coordination.plans.spec.values import check_name
from coordination.rules import links
from coordination.rules.files import digest

PLAN = "plan.yaml"
UPLOADS = "uploads"
OTHER = "other"  # in place of a digest: anything that is in a file's way

Listing = Mapping[str, str]  # digests, by path


class Link(bytes):
    """A symbolic link among uploaded files. Its bytes are those that a job stores for it."""

    target: str

    def __new__(cls, target: str) -> Self:
        link = super().__new__(cls, links.describe(target))
        link.target = target
        return link


def root() -> Path:
    return Path(settings.WAVECARD_HOME, UPLOADS).resolve()


def write(target: Path, data: bytes) -> None:
    """Creates a file. An upload carries no modes, and a plan may well say `./check.sh`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(data, Link):
        return target.symlink_to(data.target)
    target.touch(0o700 if data.startswith(b"#!") else 0o600, exist_ok=False)
    target.write_bytes(data)
    return None


@dataclass(frozen=True)
class Folder:
    path: Path

    @classmethod
    def named(cls, name: str) -> Self:
        """Returns the folder for a job of this name. It is always the same, since a job belongs to it."""
        try:
            return cls(root() / f"{check_name(name)[:40]}-{digest(name.encode())[:8]}")
        except ValueError as error:
            raise BadInput(str(error)) from None

    @classmethod
    def of(cls, job: Job) -> Self | None:
        """Returns the job's folder if an upload made it. Any other is the user's own."""
        folder = cls.named(job.name)
        return folder if job.origin == str(folder.path) else None

    @property
    def _list(self) -> Path:
        return self.path.with_name(f"{self.path.name}.json")

    def listing(self, job: Job) -> dict[str, str]:
        """Returns the files of the job's last upload, its plan among them."""
        source = store.source(job)
        inside = Path(f"{source.folder}/".partition(f"/{UPLOADS}/{self.path.name}/")[2])  # in whichever home
        listed = json.loads(self._list.read_bytes()) if self._list.exists() else dict(self._unlisted(job))
        return listed | {(inside / path).as_posix(): file.digest for path, file in source.tree.items()}

    def _unlisted(self, job: Job) -> Iterator[tuple[str, str]]:
        """Yields the files that no agent was ever allowed to write. Wavecard 0.1.0 kept no list."""
        plans = job.events.filter(kind="job.submitted").values_list("data__plan", flat=True)
        agents = [agent for plan in set(plans) for agent in json.loads(store.read(plan))["agents"].values()]
        writable = [(self.path / path).resolve() for agent in agents for path in agent["writable"]]
        for file in self.path.rglob("*"):
            path = file.relative_to(self.path).as_posix()
            if not any(map(file.is_relative_to, writable)) and (data := self.read(path)) is not None:
                yield path, digest(data)

    def read(self, path: str) -> bytes | None:
        """Returns the file or the link at this path. No link is followed, as an agent may have left it."""
        file = self.path / path
        if os.path.realpath(file.parent) != str(file.parent):
            return None
        return Link(os.readlink(file)) if file.is_symlink() else file.read_bytes() if file.is_file() else None

    def contents(self, listing: Listing) -> dict[str, bytes]:
        """Returns these files as they were uploaded, as far as the database or the folder still has them."""
        stored = dict(store.fetch_found(listing.values()))
        files = {path: stored[name] if name in stored else self.read(path) for path, name in listing.items()}
        there = (path for path in listing if (self.path / path).is_symlink())
        files |= {path: link for path in there if (link := self.read(path)) == files[path]}
        return {
            path: data for path, data in files.items() if data is not None and digest(data) == listing[path]
        }

    def spared(self, before: Listing, after: Listing) -> list[str]:
        """Returns the paths that this change would replace or remove, had nobody else written to them."""
        going = self._going(before, after)
        changed = (path for path in {*before, *after} if before.get(path) != after.get(path))
        return sorted(
            path
            for path in changed
            if self._found(path, going) not in (None, before.get(path), after.get(path))
        )

    def install(self, before: Listing, after: Listing, files: Mapping[str, bytes]) -> None:
        """Turns the last upload's files into these. It can be repeated after an interruption."""
        for path in self._going(before, after):
            (self.path / path).unlink()
        for path, wanted in after.items():
            found = self._found(path)
            if found != wanted and found in (None, before.get(path)):
                self._replace(self.path / path, files[path])
        self._replace(self._list, json.dumps(after).encode())

    def set_aside(self) -> None:
        """Makes room for a new job. A folder without a job may still hold the only copy of something."""
        if self.path.exists():
            self.path.rename(self.path.with_name(f"{self.path.name}.old-{secrets.token_hex(4)}"))
        self._list.unlink(missing_ok=True)

    def delete(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self._list.unlink(missing_ok=True)

    def _going(self, before: Listing, after: Listing) -> set[str]:
        return {path for path in before.keys() - after.keys() if self._found(path) == before[path]}

    def _found(self, path: str, going: Collection[str] = ()) -> str | None:
        """Returns the digest of the file there, or OTHER, or None if the path is free once `going` goes."""

        def stays(entry: Path) -> bool:
            in_the_way = entry.is_symlink() or (entry.exists() and not entry.is_dir())
            return in_the_way and entry.relative_to(self.path).as_posix() not in going

        if (data := self.read(path)) is not None:
            return digest(data)
        target = self.path / path
        around = [target, *(self.path / parent for parent in Path(path).parents)]
        return OTHER if any(map(stays, around)) or any(map(stays, target.rglob("*"))) else None

    def _replace(self, target: Path, data: bytes) -> None:
        """Writes a file whole or not at all, since a running agent may be reading it."""
        partial = self.path.with_name(f".{self.path.name}.partial")
        partial.unlink(missing_ok=True)
        write(partial, data)
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.is_dir() and not target.is_symlink():  # it holds empty folders at most
            shutil.rmtree(target)
        partial.replace(target)


def adopt_jobs() -> None:
    """Gives a folder in this home to each job that was uploaded to another, unless that one is at hand."""
    for job in Job.objects.all():
        origin, folder = Path(job.origin), Folder.named(job.name)
        if (
            origin != folder.path
            and origin.parts[-2:] == (UPLOADS, folder.path.name)
            and not os.path.isdir(origin)
        ):
            folder.set_aside()
            Job.objects.filter(pk=job.pk).update(origin=str(folder.path))
