"""Collects what an attempt changed in its workbench. It only reads, so the agent may still be at work."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from coordination.plans.sources.private import Private
from coordination.rules import limits, links
from coordination.rules.cells import Cell, check_path
from coordination.rules.files import Change, File, Tree, changed, digest
from workers.workbench import disk
from workers.workbench.cache import BlobCache
from workers.workbench.folders import Folder
from workers.workbench.ignoring import Fate, Ignored

DEEPEST = 100  # folders within folders; each holds a descriptor while it is walked


@dataclass(frozen=True)
class Draft:
    changes: tuple[Change, ...] = ()  # inside the cell; their bytes are in the cache
    strays: list[str] = field(default_factory=list)  # paths changed outside the cell
    problems: list[str] = field(default_factory=list)  # what no output can hold, each as a sentence
    left_out: list[str] = field(default_factory=list)  # ignored changes; a folder's ends in a slash


@dataclass
class Collector:
    tree: Tree
    cache: BlobCache
    cell: Cell
    ignored: Ignored
    private: Sequence[str] = ()
    changes: list[Change] = field(default_factory=list)
    strays: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    size: int = 0

    def collect(self, root: str, laid: Folder) -> Draft:
        self._enter(None, root, "", laid)
        self._check_new_links()
        changes = tuple(sorted(self.changes))
        return Draft(changes, sorted(self.strays), sorted(self.problems), sorted(self.left_out))

    def _enter(self, parent: int | None, name: str, prefix: str, laid: Folder) -> None:
        try:
            with disk.opened(name, parent) as fd:
                self._walk(fd, prefix, laid)
        except (PermissionError, NotADirectoryError, FileNotFoundError) as error:
            if not prefix or self.ignored.folder(prefix[:-1]) is Fate.COUNTS:
                self._refuse(prefix or "The workbench", f"cannot be read ({error.strerror})")

    def _walk(self, fd: int, prefix: str, laid: Folder) -> None:
        doubtful, gone = laid.scan(fd)
        folders = {name for name, status in doubtful.items() if stat.S_ISDIR(status.st_mode)}
        for name, status in doubtful.items():
            path = prefix + name
            if name not in folders:
                fate = self.ignored.file(path, laid=name in laid.files)
                if fate is Fate.COUNTS:
                    self._file(fd, name, path, status)
                elif fate is Fate.LEFT_OUT and not _is_as_laid(fd, name, status, laid.files.get(name)):
                    self.left_out.append(_readable(path))
            elif name in laid.folders:
                self._enter(fd, name, f"{path}/", laid.folders[name])
            elif path.count("/") >= DEEPEST:
                self._refuse(path, f"is more than {DEEPEST} folders deep")
            elif (fate := self.ignored.folder(path)) is Fate.COUNTS:
                self._enter(fd, name, f"{path}/", Folder())
            elif fate is Fate.LEFT_OUT and not _is_empty(fd, name):
                self.left_out.append(_readable(f"{path}/"))
        for name in gone | (laid.files.keys() & folders):
            self._deleted(prefix + name)
        for name in laid.folders.keys() - folders:
            for path in laid.folders[name].paths(f"{prefix}{name}/"):
                self._deleted(path)

    def _file(self, fd: int, name: str, path: str, status: os.stat_result) -> None:
        if not stat.S_ISREG(status.st_mode) and not stat.S_ISLNK(status.st_mode):
            return self._refuse(path, "is a special file, and an output holds only regular files and links")
        try:
            check_path(path)
        except ValueError as error:
            return self._refuse(path, f"cannot be kept: {error}")
        if not self.cell.covers(path) and (path not in self.tree or status.st_size > limits.FILE_BYTES):
            return self.strays.append(path)
        if status.st_size > limits.FILE_BYTES:
            return self._refuse(path, f"is over the limit of {limits.FILE_BYTES // limits.MB} MB for a file")
        try:
            if stat.S_ISLNK(status.st_mode):
                return self._linked(path, os.readlink(name, dir_fd=fd))
            data = disk.read(fd, name, status.st_size)
        except OSError as error:
            return self._refuse(path, f"cannot be read ({error.strerror})")
        return self._written(path, data, bool(status.st_mode & stat.S_IXUSR))

    def _linked(self, path: str, target: str) -> None:
        try:
            links.check_link(path, target)
        except ValueError as error:
            return self._refuse(path, f"is a link to {_readable(target)}, and cannot be kept: {error}")
        return self._written(path, links.describe(target), False, target)

    def _check_new_links(self) -> None:
        """Refuses the links that lead in a circle or, once they are exported, to a private file."""
        if not (new := [change for change in self.changes if change.link]):
            return
        tree, private = changed(self.tree, self.changes), Private(self.private)
        for change in new:
            real = links.resolve(change.path, tree.get)
            if real is None or (private.covers(real, folder=True) and real not in self.tree):
                why = "it leads in a circle" if real is None else "it leads to a private file"
                self._refuse(change.path, f"is a link to {change.link}, and cannot be kept: {why}")
                self.changes.remove(change)

    def _written(self, path: str, data: bytes, executable: bool, link: str = "") -> None:
        before = self.tree.get(path)
        if before and before == (digest(data), executable, link):
            return
        if not self.cell.covers(path):
            self.strays.append(path)
        elif self.size <= limits.OUTPUT_BYTES:
            self.size += len(data)
            if self.size > limits.OUTPUT_BYTES:
                self._refuse("The output", f"is over the limit of {limits.OUTPUT_BYTES // limits.MB} MB")
            else:
                after = self.cache.add(data)
                self.changes.append(Change(path, before.digest if before else None, after, executable, link))

    def _deleted(self, path: str) -> None:
        if self.cell.covers(path):
            self.changes.append(Change(path, self.tree[path].digest, None))
        elif (fate := self.ignored.file(path, laid=True)) is Fate.COUNTS:
            self.strays.append(path)
        elif fate is Fate.LEFT_OUT:
            self.left_out.append(path)

    def _refuse(self, path: str, why: str) -> None:
        self.problems.append(f"{_readable(path)} {why}.")


def _readable(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def _is_as_laid(parent: int, name: str, status: os.stat_result, laid: File | None) -> bool:
    with suppress(OSError):
        if laid and laid.link:
            return os.readlink(name, dir_fd=parent) == laid.link
        if laid and stat.S_ISREG(status.st_mode) and status.st_size <= limits.FILE_BYTES:
            return digest(disk.read(parent, name, status.st_size)) == laid.digest
    return False


def _is_empty(parent: int, name: str) -> bool:
    with suppress(OSError), disk.opened(name, parent) as fd:
        return not os.listdir(fd)
    return False
