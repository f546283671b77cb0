"""Reads the files of a commit as a checkout would give them, without making one."""

import os
import subprocess
import threading
import weakref
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from coordination import git
from coordination.plans.sources import lfs
from coordination.plans.sources.conversions import Converter
from coordination.rules import links


class Entry(NamedTuple):
    mode: str
    id: str
    size: int


class Checkout:
    """What a commit has in one folder of its repository. `prefix` is that folder's path in it."""

    def __init__(self, folder: Path, commit: str, prefix: str = "") -> None:
        self.folder, self.commit, self.prefix = folder, commit, prefix
        self.entries: dict[str, Entry] = {}
        for record in os.fsdecode(git.output(folder, "ls-tree", "-r", "-l", "-z", commit)).split("\0")[:-1]:
            fields, _, path = record.partition("\t")
            mode, _, name, size = fields.split()
            self.entries[path] = Entry(mode, name, int(size) if size.isdigit() else 0)
        self.converted: dict[str, Path] = {}  # where they lie on the disk
        self.pointers: dict[str, lfs.Pointer] = {}
        self._lock = threading.Lock()
        # One process reads all blobs: starting git costs milliseconds a file.
        self._git = git.start(folder, "cat-file", "--batch", stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
        weakref.finalize(self, _close, self._git)

    @cached_property
    def converter(self) -> Converter:
        return Converter(self.folder, self.commit, self.prefix)

    def convert(self, paths: Collection[str]) -> None:
        """Has `load` give these files converted, and those in Git LFS as their contents."""
        regular = (path for path in paths if self.entries[path].mode.startswith("100"))
        for_git = []
        for path, attributes in self.converter.attributes(regular).items():
            may_point = attributes.get("filter") == "lfs" and self.entries[path].size <= lfs.POINTER_BYTES
            if may_point and (pointer := lfs.pointer_in(self.blob(path))):
                self.pointers[path], self.converted[path] = pointer, pointer.place(self.converter.lfs_store)
            elif self.converter.may_change_out(attributes):
                for_git.append(path)
        if for_git:
            self.converted |= self.converter.check_out(for_git)

    def load(self, path: str) -> bytes:
        """Returns the bytes that a job stores for this path."""
        if target := self.link(path):
            return links.describe(target)
        return self.converted[path].read_bytes() if path in self.converted else self.blob(path)

    def link(self, path: str) -> str:
        """Returns the target of the link at this path, or "" if there is none."""
        return (
            os.fsdecode(self.blob(path))
            if path in self.entries and self.entries[path].mode == git.LINK
            else ""
        )

    def blob(self, path: str) -> bytes:
        assert self._git.stdin and self._git.stdout  # noqa: PT018
        with self._lock:
            os.write(self._git.stdin.fileno(), f"{self.entries[path].id}\n".encode())
            header = self._git.stdout.readline().split()
            if len(header) != 3:
                raise OSError(0, "git does not have its contents", path)
            return self._git.stdout.read(int(header[2]) + 1)[:-1]


def _close(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.communicate()
