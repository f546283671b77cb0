"""Says which files of a source agents must not read, and finds them on disk."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from coordination.plans.errors import at
from coordination.plans.paths import pattern_of, with_contents
from coordination.rules.cells import Cell

TEMPLATES = {".env.example", ".env.sample", ".env.template", ".env.dist"}
VENV_MARKS = ("pyvenv.cfg", "conda-meta")
INSTALLED = {*VENV_MARKS, "bin", "etc", "include", "lib", "lib64", "libexec", "share", "ssl"}
CLOCK_TICK = 2 * 10**9  # nanoseconds, on the coarsest filesystems


def is_dotenv(path: str) -> bool:
    return path.rpartition("/")[2].startswith(".env")


def is_template(path: str) -> bool:
    return path.rpartition("/")[2] in TEMPLATES


def is_venv(folder: str) -> bool:
    return any(os.path.exists(f"{folder}/{mark}") for mark in VENV_MARKS)


class Private:
    """The `.env*` files, and what the plan's `exclude` names."""

    def __init__(self, exclude: Sequence[str]) -> None:
        self.patterns = []
        for index, source in enumerate(exclude):
            with at("source", "exclude", index):
                self.patterns.append(pattern_of(source))
        self._files = with_contents(["**/.env*", *self.patterns])
        self._folders = Cell(pattern.removesuffix("/**") for pattern in self.patterns)
        self._despite_a_commit = with_contents(["**/.env*/*", *self.patterns])

    def covers(self, path: str, *, folder: bool = False) -> bool:
        return self._files.covers(path) or (folder and self._folders.covers(path))

    def covers_committed(self, path: str) -> bool:
        """Returns whether a committed path is private.

        It differs from `covers` in that a template such as `.env.example` is committed in order to be read.
        """
        return self._despite_a_commit.covers(path) if is_template(path) else self.covers(path)


class Found(NamedTuple):
    """Paths from the source's root."""

    private: list[str]  # only the topmost
    repositories: list[str]  # each `.git`


class Listing(NamedTuple):
    stamp: tuple[int, int] | None  # None: it was too new to show a change in the same clock tick
    found: Found
    inner: list[tuple[str, bool]]  # the folders to enter, and whether each holds installed packages


class Finder:
    """Finds the private paths under a folder, also where .gitignore points: secrets are often there.

    It lists a folder again only if its change time has moved, so a second search reads no file's name.
    """

    def __init__(self, root: Path, private: Private, skip: Callable[[str], bool]) -> None:
        self._root, self._private, self._skip = str(root).removesuffix("/"), private, skip
        self._listings: dict[tuple[str, bool], Listing] = {}
        self._lock = threading.Lock()
        self._found, self._searched_at = Found([], []), 0

    def find(self) -> Found:
        """Returns what is there now. Threads that wait together share one search."""
        asked_at = time.monotonic_ns()
        with self._lock:
            if self._searched_at <= asked_at:
                started_at = time.monotonic_ns()
                self._found, self._searched_at = self._search(), started_at
            return self._found

    def _search(self) -> Found:
        listings, pending, found = {}, [("", False)], Found([], [])
        while pending:
            place = pending.pop()
            try:
                listing = listings[place] = self._listing(*place)
            except OSError:
                continue  # an agent cannot list it either
            found.private.extend(listing.found.private)
            found.repositories.extend(listing.found.repositories)
            pending += listing.inner
        self._listings = listings
        return Found(sorted(found.private), sorted(found.repositories))

    def _listing(self, folder: str, installed: bool) -> Listing:
        """Returns a folder's listing, from the last search if the folder has not changed."""
        status = os.stat(f"{self._root}/{folder}")
        stamp = (status.st_ino, status.st_ctime_ns)
        if (known := self._listings.get((folder, installed))) and known.stamp == stamp:
            return known
        settled = status.st_ctime_ns < time.time_ns() - CLOCK_TICK
        return Listing(stamp if settled else None, *self._list(folder, installed))

    def _list(self, folder: str, installed: bool) -> tuple[Found, list[tuple[str, bool]]]:
        """Returns what one folder has that is private, and the folders in it to enter.

        A virtual environment must go on working, whatever it is called and whatever `exclude` matches.
        """
        with os.scandir(f"{self._root}/{folder}") as listed:
            entries = list(listed)
        in_venv = bool(folder) and any(entry.name in VENV_MARKS for entry in entries)
        found, inner = Found([], []), []
        for entry in entries:
            path, is_folder = folder + entry.name, entry.is_dir(follow_symlinks=False)
            is_installed = installed or (in_venv and entry.name in INSTALLED)
            is_private = is_dotenv(path) if is_installed else self._private.covers(path, folder=is_folder)
            if entry.name == ".git":
                found.repositories.append(path)
            elif is_folder and self._skip(entry.path):
                continue
            elif is_private and not (is_folder and is_venv(entry.path)):
                found.private.append(path)
            elif is_folder:
                inner.append((f"{path}/", is_installed))
        return found, inner
