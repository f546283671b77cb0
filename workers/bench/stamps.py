"""Telling that a file is as it was laid, without reading it."""

import os
import threading
from collections.abc import Mapping

# The kernel sets the change time on every write, chmod and link, and no program can set it back.
Stamp = tuple[int, int, int]

# Threads that all make quick system calls spend most of their time handing each other the GIL.
_surveying = threading.Lock()


def stamp(status: os.stat_result) -> Stamp:
    return status.st_ctime_ns, status.st_mtime_ns, status.st_ino


def clock(folder: int) -> int:
    """The filesystem's own time, whose ticks can be as long as seconds."""
    os.utime(folder)
    return os.fstat(folder).st_ctime_ns


def survey(
    folder: int, prefix: str, stamps: Mapping[str, Stamp], intact: set[str]
) -> list[tuple[str, os.stat_result]]:
    """Adds the paths that still bear their stamp to `intact`, and returns the folder's other entries."""
    others = []
    with _surveying:
        for name in os.listdir(folder):
            try:
                status = os.lstat(name, dir_fd=folder)
            except FileNotFoundError:
                continue
            if stamps.get(path := prefix + name) == stamp(status):
                intact.add(path)
            else:
                others.append((name, status))
    return others
