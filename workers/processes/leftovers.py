"""Ends processes that have lost their supervisor. They are known by a mark in their environment."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

MARK = "WAVECARD_RUNNER"  # holds the worker's marker, a slash, and the runner's own name
CALM = 4  # looks in a row must find nothing: one alone misses a process that forks or execs just then
PATIENCE = 10  # seconds; a process that hangs in the kernel outlasts any signal


def is_supervised(pid: int) -> bool:
    """Says whether a process runs under a supervisor, other than one that this process runs under too.

    A command can clear its own mark, but not that of its supervisor, which inherits its orphans.
    """
    import psutil

    process = psutil.Process(pid)
    line = [process, *process.parents()]
    if line[-1].ppid():  # a parent has just exited, which hides those above it
        raise psutil.NoSuchProcess(line[-1].ppid())
    for each in line:
        with suppress(psutil.AccessDenied):
            if each.environ().get(MARK) not in (None, os.environ.get(MARK)):
                return True
    return False


def end_leftovers(marker: str) -> None:
    """Ends every process that the dead worker with this marker left."""
    end_marked(lambda mark: mark.rpartition("/")[0] == marker)


def end_marked(wanted: Callable[[str], bool], sessions: Iterable[int] = ()) -> None:
    """Ends marked processes with their sessions and descendants, which may have cleared their environment."""
    import psutil

    doomed = set(sessions)
    deadline = time.monotonic() + PATIENCE
    calm = 0
    while calm < CALM and time.monotonic() < deadline:
        calm += 1
        session_of: dict[int, int] = {}
        parent_of: dict[psutil.Process, int] = {}
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                process, session = psutil.Process(pid), os.getsid(pid)
                if session == os.getsid(0) or process.uids().real != os.getuid():
                    continue
                if process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                    parent_of[process], session_of[pid] = process.ppid(), session
                    env = process.environ() or process.environ()  # an exec can cut one reading short
                    if (mark := env.get(MARK)) and wanted(mark):
                        doomed.add(session)
                    elif session and not env and not process.cmdline():  # in an exec, which hides the mark
                        calm = 0
        while (
            more := {session_of[p.pid] for p, up in parent_of.items() if session_of.get(up) in doomed}
            - doomed
        ):
            doomed |= more
        for process in [process for process in parent_of if session_of[process.pid] in doomed]:
            calm = 0
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.01)
