"""Recognises a full disk."""

import errno
import os
import sqlite3
import threading
from pathlib import Path

from django.db import connection

from coordination.rules.limits import MB

LEAST_SPACE, LEAST_FILES = MB, 100  # with less room than this, a disk counts as full
NO_ROOM = [os.strerror(number) for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]
# SQLite reports a quota as a failed write.
SQLITE_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)
POSTGRESQL_NO_ROOM = "53100"

# Set from when the database refuses this process a write for want of room, until it takes one.
refusing_writes = threading.Event()


def free(folder: Path) -> int:
    """Returns the bytes that can still be written. A disk that can take no more files has none."""
    disk = os.statvfs(folder)
    return 0 if disk.f_favail < min(disk.f_files, LEAST_FILES) else disk.f_bavail * disk.f_frsize


def full(folder: Path) -> bool:
    return free(folder) < LEAST_SPACE


def database_full() -> bool:
    if refusing_writes.is_set():
        return True
    return connection.vendor == "sqlite" and full(Path(connection.settings_dict["NAME"]).absolute().parent)


def mentions_no_room(text: str) -> bool:
    return any(words in text for words in NO_ROOM)


def lacks_room(error: BaseException) -> bool:
    """Returns whether a full disk caused this error of a file, a program or the database."""
    driver = error.__cause__ or error
    return (
        getattr(driver, "sqlite_errorcode", None) in SQLITE_NO_ROOM
        or getattr(driver, "sqlstate", None) == POSTGRESQL_NO_ROOM
        or mentions_no_room(str(error))
    )
