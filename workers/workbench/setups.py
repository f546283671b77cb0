"""Stores this machine's set-ups, each with the copies of it that no slot has. Processes share the folder."""

import fcntl
import json
import os
import secrets
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock

from workers.workbench.disk import remove
from workers.workbench.kept import Copy, Original

SPARED = 4  # of the set-ups that no slot holds: those that were used last


class Setup:
    """A slot's hold on one set-up, which may not have been made yet. While it lasts, that is not deleted."""

    def __init__(self, root: Path, key: str) -> None:
        self.key, self.folder = key, root / key
        self.files, self.failure = self.folder / "files", self.folder / "failure"
        self.making = FileLock(self.folder / "making")
        self.copy: Copy | None = None
        root.mkdir(mode=0o700, exist_ok=True)
        with FileLock(root / "lock"):
            (self.folder / "spare").mkdir(parents=True, exist_ok=True)
            self._hold = (self.folder / "held").open("wb")  # which also dates it
            fcntl.flock(self._hold, fcntl.LOCK_SH)

    def original(self) -> Original | None:
        try:
            return Original(**json.loads((self.folder / "made").read_bytes()) | {"folder": self.files})
        except (FileNotFoundError, ValueError):
            return None

    def store(self, original: Original) -> None:
        (self.folder / "made").write_text(json.dumps(asdict(original), default=str))

    def lend(self, original: Original, slot: Path) -> None:
        """Gives the slot a spare copy, or else a new one."""
        remove(folder := slot / "kept")
        for spare in (self.folder / "spare").iterdir():
            with suppress(FileNotFoundError):  # another slot was quicker
                spare.rename(folder)
                break
        self.copy = Copy(original, folder, slot)

    def release(self) -> None:
        """Ends the hold, and leaves the copy to the next slot that needs one."""
        with self._hold, suppress(OSError):  # on a full disk, the next slot makes its own
            os.utime(self._hold.fileno())
            if self.copy:
                self.copy.save()
                self.copy.folder.rename(self.folder / "spare" / secrets.token_hex(8))


def delete_unused(root: Path, spared: int = SPARED) -> None:
    """Deletes the set-ups that no slot holds, but for the last few that were used."""
    if not root.exists():
        return
    with FileLock(root / "lock"):
        unused = [held for held in root.glob("*/held") if not _is_held(held)]
        for held in sorted(unused, key=os.path.getmtime, reverse=True)[spared:]:
            (held.parent / "made").unlink(missing_ok=True)  # first, in case this is cut short
            remove(held.parent)


def _is_held(file: Path) -> bool:
    with file.open("rb") as stream:
        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
