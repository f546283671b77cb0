"""Manages what one process keeps on this machine: its slots' folders, its cache and its socket."""

import logging
import os
import queue
import secrets
import shlex
import socket
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from django.conf import settings
from django.db import connection, connections
from django.db.models import Min
from django.utils import timezone
from filelock import FileLock, Timeout

from coordination.db import database, store
from coordination.errors import Refused
from coordination.models import Attempt
from workers.disk_space import DiskSpace
from workers.processes import landlock
from workers.processes.lease import Lease
from workers.processes.runner import Runner, end_leftovers
from workers.tools.server import ToolServer
from workers.workbench import BlobCache, Workbench, empty, remove, setups
from workers.workbench.repositories import Repositories

logger = logging.getLogger(__name__)


def sandboxed() -> bool:
    if settings.WAVECARD_SANDBOX == "require" and not landlock.abi():
        raise Refused(
            "WAVECARD_SANDBOX is require, but this system has no Landlock, which came with Linux 5.13."
        )
    return settings.WAVECARD_SANDBOX != "off" and landlock.abi() > 0


class Slot:
    """The folders and supervisors in which one attempt runs at a time.

    It is kept for the next attempt, which then pays neither for a copy nor for a supervisor.
    """

    def __init__(self, folder: Path, workdir: "WorkDir") -> None:
        self.scratch, self.given, self.caches = folder / "scratch", folder / "given", folder / "caches"
        for each in (self.scratch, self.given, self.caches):
            each.mkdir(parents=True)
        self.folder, self.workdir = folder, workdir
        self.bench = Workbench(folder / "bench", workdir.cache)
        self.setup: setups.Setup | None = None
        self.runner = Runner(settings.WAVECARD_LEASE, workdir.name)
        self.side_runner = Runner(settings.WAVECARD_LEASE, workdir.name)  # for a check that an agent calls
        self.lease = Lease(settings.WAVECARD_LEASE, [self.runner, self.side_runner])

    def kept(self, folder: str) -> list[str]:
        """Returns what its set-up puts into one of its folders, `bench` or `caches`, as paths in that."""
        roots = self.setup.copy.original.roots if self.setup and self.setup.copy else []
        return [root.removeprefix(f"{folder}/") for root in roots if root.startswith(f"{folder}/")]

    def release_setup(self) -> None:
        if setup := self.setup:
            self.setup = None
            setup.release()

    def clear(self) -> None:
        """Frees its room on the disk."""
        self.release_setup()
        setups.delete_unused(setups_folder(), spared=0)
        empty(self.scratch)
        empty(self.caches)
        self.bench.lay({})

    def rest(self) -> None:
        """Ends its supervisors. The next command starts new ones."""
        self.runner.close()
        self.side_runner.close()


class WorkDir:
    """One process's folder under the home's `work/`.

    It holds a file lock for as long as it lives, which is how others know when it has died.
    """

    def __init__(self) -> None:
        self.sandboxed = sandboxed()
        self.name = f"{socket.gethostname()[:60]}-{os.getpid()}-{secrets.token_hex(4)}"
        self.folder = _root() / self.name
        with FileLock(_root() / "lock"):
            self.folder.mkdir(mode=0o700)
            self._alive = FileLock(self.folder / "alive", thread_local=False)
            self._alive.acquire()

        # A socket's path has about 100 bytes, which a home may exceed.
        short = tempfile.gettempdir() if len(tempfile.gettempdir()) < 60 else "/tmp"
        sockets = Path(tempfile.mkdtemp(prefix="wavecard-", dir=short))
        (self.folder / "sockets").symlink_to(sockets)
        self.tools = ToolServer(sockets, after_call=connections.close_all)
        self.cache = BlobCache(_cache(), _fetch)
        self.room = DiskSpace(_root())
        self.bin = _write_command(self.folder / "bin")
        self.hidden = [settings.WAVECARD_HOME, *_database_files()]
        self._idle: queue.LifoQueue[Slot] = queue.LifoQueue()
        self._numbers = count(1)
        self._was_full = False
        self.repositories = Repositories(self.folder / "git")

    @contextmanager
    def slot(self) -> Iterator[Slot]:
        """Lends an idle slot, or a new one, for the length of the block."""
        try:
            slot = self._idle.get_nowait()
        except queue.Empty:
            slot = Slot(self.folder / str(next(self._numbers)), self)
        try:
            yield slot
        finally:
            self._idle.put(slot)

    def rest(self) -> None:
        """Ends the idle slots' supervisors. Their workbenches stay."""
        for slot in reversed(list(self._take_idle())):
            slot.rest()
            self._idle.put(slot)

    def _take_idle(self) -> Iterator[Slot]:
        with suppress(queue.Empty):
            while True:
                yield self._idle.get_nowait()

    def free_disk_space(self) -> None:
        """Deletes what is kept only for speed, if the disk is full. An agent may have filled its slot."""
        room = self.room
        was_full, self._was_full = self._was_full, room.full() or bool(room.waiting)
        if self._was_full:
            if not was_full and not room.waiting:  # work that waits has said so
                logger.warning("The disk under %s is full. No order starts until there is room.", _root())
            for slot in self._take_idle():
                slot.rest()
                slot.release_setup()
                remove(slot.folder)
            if room.full() or room.waiting:
                setups.delete_unused(setups_folder(), spared=0)
                uncache(os.listdir(_cache()))

    def close(self) -> None:
        for slot in self._take_idle():
            slot.rest()
            slot.release_setup()
        self.tools.close()
        with FileLock(_root() / "lock"):
            _remove(self.folder)
            self._alive.release()


def workdir_names() -> list[str]:
    return [path.name for path in _root().iterdir() if path.is_dir()]


def dead_workdirs() -> Iterator[str]:
    """Yields the names of dead processes' folders, after ending what they left running.

    Each folder is removed once the caller has dealt with its name.
    """
    with suppress(Timeout), FileLock(_root() / "lock", blocking=False):  # its holder may be frozen
        for folder in [_root() / name for name in workdir_names()]:
            with suppress(Timeout), FileLock(folder / "alive", blocking=False):
                end_leftovers(folder.name)
                yield folder.name
                _remove(folder)


def uncache(digests: Iterable[str]) -> None:
    """Deletes these files from the cache.

    Spares what a running attempt may have put there: until its hand-in, that is the only copy.
    """
    since = Attempt.objects.live().aggregate(first=Min("started_at"))["first"] or timezone.now()
    for file in (_cache() / digest for digest in digests):
        with suppress(FileNotFoundError):
            if file.stat().st_mtime < since.timestamp():
                file.unlink()


def setups_folder() -> Path:
    return Path(settings.WAVECARD_HOME, "setups")


def _cache() -> Path:
    return Path(settings.WAVECARD_HOME, "cache")


def _fetch(digests: list[str]) -> Iterator[tuple[str, bytes]]:
    yield from store.fetch(digests)
    database.release()  # or slots that wait their turn to fetch could hold the whole pool


def _root() -> Path:
    root: Path = settings.WAVECARD_HOME / "work"
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    return root


def _remove(folder: Path) -> None:
    if (sockets := folder / "sockets").is_symlink():
        remove(sockets.readlink())
    remove(folder)


def _write_command(folder: Path) -> Path:
    """Writes a `wavecard` script into a new folder, and returns the folder.

    It holds nothing else, so putting it on PATH hides none of the user's programs.
    """
    folder.mkdir()
    script = folder / "wavecard"
    script.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -E -P -m dashboard.cli "$@"\n')
    script.chmod(0o755)
    return folder


def _database_files() -> list[Path]:
    """Returns the SQLite files that lie outside the home, which must be hidden as well."""
    if connection.vendor != "sqlite":
        return []
    file = Path(connection.settings_dict["NAME"]).resolve()
    inside = file.is_relative_to(settings.WAVECARD_HOME)
    return [] if inside else [Path(f"{file}{suffix}") for suffix in ("", "-wal", "-shm")]
