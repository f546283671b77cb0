"""An attempt's private copy of the files. A slot keeps its workbench, and resets only what differs."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from coordination.errors import Refused
from coordination.rules.cells import Cell
from coordination.rules.files import File, Tree, digest
from workers.bench import disk
from workers.bench.cache import BlobCache
from workers.bench.disk import empty, remove
from workers.bench.draft import Collector, Draft
from workers.bench.ignoring import Ignored
from workers.bench.stamps import Stamp, clock, stamp, survey

__all__ = ["BlobCache", "Draft", "Workbench", "empty", "remove"]


class Workbench:
    def __init__(self, folder: Path, cache: BlobCache) -> None:
        self.path = folder
        self.cache = cache
        self.tree: dict[str, File] = {}  # as last laid
        self._root = os.fspath(folder)
        self._folders: set[str] = set()
        self._stamps: dict[str, Stamp] = {}
        # Stamps from the clock tick in which they were taken. An edit in that same tick leaves them as
        # they are, so these files are read as well.
        self._fresh: dict[str, Stamp] = {}

    def lay(self, tree: Tree) -> None:
        """Makes the folder hold exactly this tree. Nothing else may be at work in it meanwhile."""
        if tree != self.tree:
            self._expect(tree)
        disk.make_folder(self._root)
        with disk.opened(self._root) as root:
            intact: set[str] = set()
            self._clear(root, "", intact)
            if len(intact) < len(self.tree):
                self._fill(self.tree.keys() - intact)
            if self._fresh:
                now = clock(root)
                self._stamps.update((path, taken) for path, taken in self._fresh.items() if taken[0] < now)
                self._fresh = {path: taken for path, taken in self._fresh.items() if taken[0] >= now}

    def collect(self, cell: Cell, ignore: Sequence[str]) -> Draft:
        """Compares the folder with the laid tree."""
        collector = Collector(self.tree, self._folders, self._stamps, self.cache, cell, Ignored(cell, ignore))
        return collector.collect(self._root)

    def put(self, path: str, file: File | None) -> None:
        """Sets one file, or removes it, as an agent would. The laid tree stays what it is."""
        with disk.folder_of(self._root, path) as (folder, name):
            with suppress(FileNotFoundError):
                status = os.lstat(name, dir_fd=folder)
                if file == self.tree.get(path) and self._stamps.get(path) == stamp(status):
                    return
                os.unlink(name, dir_fd=folder)
            if file:
                disk.write(folder, name, self.cache.read(file.digest), file.executable)

    def _expect(self, tree: Tree) -> None:
        old = self.tree
        if tree.keys() != old.keys():
            self._folders = _folders_of(tree)
        for path in [path for path, file in old.items() if tree.get(path) != file]:
            self._stamps.pop(path, None)
            self._fresh.pop(path, None)
        self.tree = dict(tree)

    def _clear(self, fd: int, prefix: str, intact: set[str]) -> None:
        """Removes all that is not as it should be."""
        disk.strip_attributes(fd)
        for name, status in survey(fd, prefix, self._stamps, intact):
            path = prefix + name
            if stat.S_ISDIR(status.st_mode) and path in self._folders:
                if stat.S_IMODE(status.st_mode) != disk.FOLDER_MODE:
                    os.chmod(name, disk.FOLDER_MODE, dir_fd=fd)
                with disk.opened(name, fd) as inner:
                    self._clear(inner, f"{path}/", intact)
            elif self._fresh.get(path) == stamp(status) and _holds(fd, name, status, self.tree[path]):
                intact.add(path)
            elif stat.S_ISDIR(status.st_mode):
                remove(f"{self._root}/{path}")
            else:
                os.unlink(name, dir_fd=fd)

    def _fill(self, paths: set[str]) -> None:
        self.cache.ensure(self.tree[path].digest for path in paths)
        for path in sorted(paths):
            file = self.tree[path]
            self._stamps.pop(path, None)
            with disk.folder_of(self._root, path) as (folder, name):
                status = disk.write(folder, name, self.cache.read(file.digest), file.executable)
            self._fresh[path] = stamp(status)


def _holds(folder: int, name: str, status: os.stat_result, file: File) -> bool:
    plain = status.st_mode == disk.file_mode(file.executable) and status.st_nlink == 1
    return plain and digest(disk.read(folder, name, status.st_size)) == file.digest


def _folders_of(tree: Tree) -> set[str]:
    folders: set[str] = set()
    for folder in {path[:cut] for path in tree if (cut := path.rfind("/")) >= 0}:
        if not {"", ".", ".."}.isdisjoint(folder.split("/")):
            raise Refused(f"The folder {folder}/ would not lie inside the workbench.")
        while folder and folder not in folders:
            folders.add(folder)
            folder = folder.rpartition("/")[0]
    if both := [folder for folder in folders if folder in tree]:
        raise Refused(f"{min(both)} is both a file and a folder in this order's files.")
    return folders
