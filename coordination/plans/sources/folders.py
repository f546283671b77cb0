"""Reads a folder as a source. No link is followed, and nothing is written."""

import os
import stat
from collections.abc import Collection
from pathlib import Path

from coordination.plans.sources.ignores import CACHES, rooted
from coordination.plans.sources.private import VENV_MARKS, Finder, Private
from coordination.plans.sources.source import Source
from coordination.rules import limits
from coordination.rules.gitignore import Gitignore

TAKEN = ".wavecard-take"  # marks the folder of an order that was taken by hand
FOREIGN_MARKS = (*VENV_MARKS, "wavecard-ledger.json", TAKEN)


def open_folder(root: Path, private: Private, leave_out: Collection[str]) -> Source:
    source = Source(lambda path: _load(root / path))
    pending = [("", CACHES, Gitignore(CACHES))]
    while pending:
        folder, patterns, ignored = pending.pop()
        entries = _entries(root / folder)
        if any(entry.name == ".gitignore" and entry.is_file(follow_symlinks=False) for entry in entries):
            own = rooted(folder.removesuffix("/"), source.load(f"{folder}.gitignore"))
            source.ignore += own
            patterns = patterns + own
            ignored = Gitignore(patterns)
        for entry in entries:
            path, is_folder = folder + entry.name, entry.is_dir(follow_symlinks=False)
            if entry.name == ".git" or entry.path in leave_out or private.covers(path, folder=is_folder):
                continue
            is_file = entry.is_file(follow_symlinks=False)
            if ignored.matches(path, folder=is_folder) or (not is_file and is_foreign(entry.path)):
                continue
            if is_folder:
                pending.append((f"{path}/", patterns, ignored))
            elif is_file:
                status = entry.stat(follow_symlinks=False)
                source.add(path, status.st_size, bool(status.st_mode & stat.S_IXUSR))
            elif entry.is_symlink():
                source.add(path, 0, link=os.readlink(entry))
            else:
                source.leave_out(path, "Pipes, sockets and devices")
    return source


def find_private(root: Path, private: Private, leave_out: Collection[str]) -> list[str]:
    """Returns the topmost private paths among the source's own files. An attempt looks again, and further."""
    return Finder(root, private, skip=lambda folder: folder in leave_out or is_foreign(folder)).find().private


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)


def is_foreign(folder: str) -> bool:
    """Returns whether a folder is a virtual environment, a ledger or an order taken by hand."""
    return any(os.path.exists(f"{folder}/{mark}") for mark in FOREIGN_MARKS)


def _load(path: Path) -> bytes:
    # Since it was listed, the file may have become a link, or a pipe that would block.
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as stream:
        return stream.read(min(os.fstat(stream.fileno()).st_size, limits.FILE_BYTES) + 1) or b""
