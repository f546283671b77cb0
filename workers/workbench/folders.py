"""Describes the laid tree folder by folder, with the stamps that vouch for a file without reading it."""

import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import attrgetter

from coordination.errors import Refused
from coordination.rules.files import File

# The kernel sets the change time on every write, chmod and link, and no program can set it back.
Stamp = tuple[int, int, int]
stamp = attrgetter("st_ctime_ns", "st_mtime_ns", "st_ino")

# Threads that all make quick system calls spend most of their time handing each other the GIL.
scanning = threading.Lock()


def clock(fd: int) -> int:
    """Returns the filesystem's own time, whose ticks can be as long as seconds."""
    os.utime(fd)
    return os.fstat(fd).st_ctime_ns


@dataclass
class Folder:
    files: dict[str, File] = field(default_factory=dict)
    folders: dict[str, "Folder"] = field(default_factory=dict)
    stamps: dict[str, Stamp] = field(default_factory=dict)
    # Stamps from the clock tick in which they were taken. An edit in that same tick leaves them as they
    # are, so these files are read as well.
    fresh: dict[str, Stamp] = field(default_factory=dict)

    def scan(self, fd: int) -> tuple[dict[str, os.stat_result], set[str]]:
        """Returns the entries on disk that no stamp vouches for, and the names of the files that are gone."""
        doubtful, stamps, intact = {}, self.stamps, 0
        with scanning:
            for name in (names := os.listdir(fd)):
                try:
                    status = os.lstat(name, dir_fd=fd)
                except FileNotFoundError:
                    continue
                if stamps.get(name) == stamp(status):
                    intact += 1
                else:
                    doubtful[name] = status
        return doubtful, set() if intact == len(self.files) else self.files.keys() - names

    def settle(self, now: int) -> None:
        """Starts to trust the fresh stamps that are older than `now`."""
        for name in [name for name, (changed, *_) in self.fresh.items() if changed < now]:
            self.stamps[name] = self.fresh.pop(name)

    def paths(self, prefix: str) -> Iterator[str]:
        yield from (prefix + name for name in self.files)
        for name, inner in self.folders.items():
            yield from inner.paths(f"{prefix}{name}/")

    def add(self, path: str, file: File) -> None:
        names = path.split("/")
        if not {"", ".", ".."}.isdisjoint(names):
            raise Refused(f"The path {path} would not lie inside the workbench.")
        folder = self
        for depth, name in enumerate(names, 1):
            if name in (folder.files if depth < len(names) else folder.folders):
                raise Refused(f"{'/'.join(names[:depth])} is both a file and a folder in this order's files.")
            if depth < len(names):
                folder = folder.folders.get(name) or folder.folders.setdefault(name, Folder())
        folder.files[names[-1]] = file

    def drop(self, path: str) -> None:
        name, _, rest = path.partition("/")
        if rest:
            (inner := self.folders[name]).drop(rest)
            if not inner.files and not inner.folders:
                del self.folders[name]
        else:
            del self.files[name]
            self.stamps.pop(name, None)
            self.fresh.pop(name, None)

    def vouches(self, path: str, status: os.stat_result) -> bool:
        name, _, rest = path.partition("/")
        if rest:
            return name in self.folders and self.folders[name].vouches(rest, status)
        return bool(self.stamps.get(name) == stamp(status))
