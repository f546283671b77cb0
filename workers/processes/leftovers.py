"""Ending processes that have lost their supervisor. They are known by a mark in their environment."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

MARK = "WAVECARD_RUNNER"  # holds the worker's marker, a slash, and the runner's own name
PATIENCE = 10  # seconds; a process that hangs in the kernel outlasts any signal


def end_leftovers(marker: str) -> None:
    """Ends every process that the dead worker with this marker left."""
    end_marked(lambda mark: mark.rpartition("/")[0] == marker)


def end_marked(wanted: Callable[[str], bool], sessions: Iterable[int] = ()) -> None:
    """Ends marked processes with their sessions and descendants, which may have cleared their environment."""
    import psutil

    doomed = set(sessions)
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        session_of: dict[int, int] = {}
        parent_of: dict[psutil.Process, int] = {}
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                process, session = psutil.Process(pid), os.getsid(pid)
                if session == os.getsid(0) or process.uids().real != os.getuid():
                    continue
                if process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                    parent_of[process], session_of[pid] = process.ppid(), session
                    if (mark := process.environ().get(MARK)) and wanted(mark):
                        doomed.add(session)
        while (
            more := {session_of[p.pid] for p, up in parent_of.items() if session_of.get(up) in doomed}
            - doomed
        ):
            doomed |= more
        if not (left := [process for process in parent_of if session_of[process.pid] in doomed]):
            return
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.01)
