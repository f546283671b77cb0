"""What one process keeps on this machine while it works: its slots' folders, its cache and its socket."""

import os
import queue
import secrets
import shlex
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from django.conf import settings
from django.db import connection, connections
from filelock import FileLock, Timeout

from coordination import store
from coordination.errors import Refused
from workers.processes import landlock
from workers.processes.runner import Runner, end_leftovers
from workers.tools.server import ToolServer
from workers.workbench import BlobCache, Workbench, remove


def sandboxed() -> bool:
    if settings.WAVECARD_SANDBOX == "require" and not landlock.abi():
        raise Refused(
            "WAVECARD_SANDBOX is require, but this system has no Landlock, which came with Linux 5.13."
        )
    return settings.WAVECARD_SANDBOX != "off" and landlock.abi() > 0


class Slot:
    """Kept from one attempt to the next, so that an attempt pays neither for a copy nor for a supervisor."""

    def __init__(self, folder: Path, site: "Site") -> None:
        self.scratch, self.given = folder / "scratch", folder / "given"
        for each in (self.scratch, self.given):
            each.mkdir(parents=True)
        self.site = site
        self.bench = Workbench(folder / "bench", site.cache)
        self.runner = Runner(settings.WAVECARD_LEASE, site.name)
        self.side_runner = Runner(settings.WAVECARD_LEASE, site.name)  # for a check that an agent calls

    def renew(self) -> None:
        self.runner.renew()
        self.side_runner.renew()

    def rest(self) -> None:
        self.runner.close()
        self.side_runner.close()


class Site:
    """It holds a file lock for as long as it lives, which is how others know when it has died."""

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
        self.cache = BlobCache(settings.WAVECARD_HOME / "cache", store.fetch)
        self.bin = _write_command(self.folder / "bin")
        self.hidden = [settings.WAVECARD_HOME, *_database_files()]
        self._idle: queue.LifoQueue[Slot] = queue.LifoQueue()
        self._numbers = count(1)

    @contextmanager
    def slot(self) -> Iterator[Slot]:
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
        resting = []
        while not self._idle.empty():
            try:
                resting.append(self._idle.get_nowait())
            except queue.Empty:
                break
        for slot in reversed(resting):
            slot.rest()
            self._idle.put(slot)

    def close(self) -> None:
        self.rest()
        self.tools.close()
        with FileLock(_root() / "lock"):
            _remove(self.folder)
            self._alive.release()


def dead_sites() -> Iterator[str]:
    """Ends what dead processes left running. Each one's folder goes once the caller has dealt with its name."""
    with FileLock(_root() / "lock"):
        for folder in [path for path in _root().iterdir() if path.is_dir()]:
            try:
                with FileLock(folder / "alive", blocking=False):
                    end_leftovers(folder.name)
                    yield folder.name
                    _remove(folder)
            except Timeout:
                continue


def _root() -> Path:
    root: Path = settings.WAVECARD_HOME / "work"
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    return root


def _remove(folder: Path) -> None:
    if (sockets := folder / "sockets").is_symlink():
        remove(sockets.readlink())
    remove(folder)


def _write_command(folder: Path) -> Path:
    """A folder that holds only `wavecard`, so that putting it on PATH hides none of the user's programs."""
    folder.mkdir()
    script = folder / "wavecard"
    script.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -E -P -m dashboard.cli "$@"\n')
    script.chmod(0o755)
    return folder


def _database_files() -> list[Path]:
    if connection.vendor != "sqlite":
        return []
    file = Path(connection.settings_dict["NAME"]).resolve()
    inside = file.is_relative_to(settings.WAVECARD_HOME)
    return [] if inside else [Path(f"{file}{suffix}") for suffix in ("", "-wal", "-shm")]
