"""Keeps an attempt's private copy of the files. A slot reuses its workbench, and resets what differs."""

import os
import stat
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from coordination.rules import spellings
from coordination.rules.cells import Cell
from coordination.rules.files import File, Tree, digest
from workers.workbench import disk
from workers.workbench.cache import BlobCache
from workers.workbench.disk import empty, remove
from workers.workbench.draft import Collector, Draft
from workers.workbench.folders import Folder, clock, stamp
from workers.workbench.ignoring import Ignored

__all__ = ["BlobCache", "Draft", "Workbench", "empty", "remove"]


class Workbench:
    def __init__(self, folder: Path, cache: BlobCache) -> None:
        self.path = folder
        self.cache = cache
        self.tree: dict[str, File] = {}  # as last laid
        self._root = os.fspath(folder)
        self._top = Folder()

    def lay(self, tree: Tree) -> None:
        """Makes the folder hold exactly this tree. Nothing else may be at work in it meanwhile."""
        disk.make_folder(self._root)
        spellings.ensure_distinct(tree, self.path.parent)
        self._expect(tree)
        unsettled: list[Folder] = []
        with disk.opened(self._root) as fd:
            self._reset(fd, self._root, self._top, unsettled)
            now = clock(fd) if unsettled else 0  # read last, when it has moved past most of the stamps
        for folder in unsettled:
            folder.settle(now)

    def collect(
        self,
        cell: Cell,
        ignore: Sequence[str],
        unwanted: Sequence[str] = (),
        given: Collection[str] = (),
        kept: Collection[str] = (),
        private: Sequence[str] = (),  # the source's `exclude`
    ) -> Draft:
        """Compares the folder with the laid tree. `Ignored` explains the arguments."""
        ignored = Ignored(cell, ignore, unwanted, given, kept=kept)
        return Collector(self.tree, self.cache, cell, ignored, private).collect(self._root, self._top)

    def put(self, path: str, file: File | None) -> None:
        """Sets one file, or removes it, as an agent would. The laid tree stays what it is."""
        with disk.folder_of(self._root, path) as (folder, name):
            with suppress(FileNotFoundError):
                status = os.lstat(name, dir_fd=folder)
                if file == self.tree.get(path) and self._top.vouches(path, status):
                    return
                disk.unlink(folder, name)
            if file:
                disk.write(folder, name, self.cache.read(file.digest), file)

    def _expect(self, tree: Tree) -> None:
        """Records this tree as the laid one, and fetches its new files into the cache."""
        laid = self.tree
        new = {path: file for path, file in tree.items() if laid.get(path) != file}
        self.cache.ensure(file.digest for file in new.values())
        stale = [path for path in new if path in laid]
        if len(laid) - len(stale) > len(tree) - len(new):
            stale += [path for path in laid if path not in tree]
        for path in stale:
            self._top.drop(path)
            del laid[path]
        for path, file in new.items():
            self._top.add(path, file)
            laid[path] = file

    def _reset(self, fd: int, path: str, folder: Folder, unsettled: list[Folder]) -> None:
        """Makes one folder on the disk, and those in it, match the laid tree."""
        disk.strip_attributes(fd)
        doubtful, missing = folder.scan(fd)
        for name, status in doubtful.items():
            if stat.S_ISDIR(status.st_mode) and name in folder.folders:
                continue
            if folder.fresh.get(name) != stamp(status) or not _holds(fd, name, status, folder.files[name]):
                remove(f"{path}/{name}")
                missing |= folder.files.keys() & {name}
        for name in missing:
            file = folder.files[name]
            folder.stamps.pop(name, None)
            folder.fresh[name] = stamp(disk.write(fd, name, self.cache.read(file.digest), file))
        if folder.fresh:
            unsettled.append(folder)
        for name, inner in folder.folders.items():
            if name not in doubtful or doubtful[name].st_mode != stat.S_IFDIR | disk.FOLDER_MODE:
                disk.make_folder(f"{path}/{name}")
            with disk.opened(name, fd) as inner_fd:
                self._reset(inner_fd, f"{path}/{name}", inner, unsettled)


def _holds(folder: int, name: str, status: os.stat_result, file: File) -> bool:
    if file.link:
        return stat.S_ISLNK(status.st_mode) and os.readlink(name, dir_fd=folder) == file.link
    plain = status.st_mode == disk.file_mode(file.executable) and status.st_nlink == 1
    return plain and digest(disk.read(folder, name, status.st_size)) == file.digest
