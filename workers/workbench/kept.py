"""Gives a slot its own copy of what a set-up made, and mends whatever an attempt changed in it.

The files are real copies. Through a hard link one attempt could write to another's, and behind a symbolic
link Node would look for a workspace's packages beside the original. Copying is slow, so a copy is made once
and outlives its process. After that it costs one `stat` a file.
"""

import json
import os
import shutil
import stat
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workers.workbench import disk
from workers.workbench.folders import clock, scanning

# By name: a file's stamp, a folder's own mapping, or None for what is yet to be copied.
Stamps = dict[str, Any]
OWN = ""  # the name under which a folder's mapping holds its own stamp


@dataclass(frozen=True)
class Original:
    """What a set-up left, which nothing changes afterwards."""

    folder: Path  # it holds each root under its number
    made_in: str  # the `label` of the slot that the command ran in
    roots: list[str]  # the kept files and folders, as paths in a slot
    located: list[str]  # the texts and links in `folder` that name that slot
    copied: dict[str, str]  # the source's files of which it holds copies, with their digests


def label(slot: Path) -> str:
    """Returns the end of a slot's path. That is unique, and reads the same in a URL or between quotes."""
    return f"{slot.parent.name}/{slot.name}/"


class Copy:
    """One slot's copy. While a workbench is laid, or no slot has the copy, its roots wait in `folder`."""

    def __init__(self, original: Original, folder: Path, slot: Path) -> None:
        self.original, self.folder, self.slot = original, folder, slot
        self._placed: dict[str, str] = {}  # paths in the slot, by number
        self._stamps: Stamps = dict.fromkeys(map(str, range(len(original.roots))))
        self._located = {os.path.join(original.folder, path) for path in original.located}
        self._newest = 0
        folder.mkdir(exist_ok=True)
        with suppress(FileNotFoundError, ValueError):  # another slot had it before
            self._stamps = json.loads((folder / "stamps").read_bytes())
            for path in original.located:
                _forget(self._stamps, *path.split("/"))

    def put_in(self) -> None:
        """Puts each root in its place, as the set-up left it. Nothing else may be at work there meanwhile."""
        for number, root in enumerate(self.original.roots):
            # Where the order's files have no room for it, such as for a package that became a file.
            with suppress(NotADirectoryError), disk.folder_of(str(self.slot), root) as (parent, name):
                if name not in os.listdir(parent):
                    self._place(str(number), root, parent, name)
        with disk.opened(str(self.folder)) as fd:
            while clock(fd) <= self._newest <= time.time_ns():  # an edit in the same tick would go unseen
                time.sleep(0.001)

    def take_out(self) -> None:
        """Moves the roots out of the way. One that an attempt removed is copied again by `put_in`."""
        while self._placed:
            number, root = self._placed.popitem()
            with suppress(OSError), disk.folder_of(str(self.slot), root) as (parent, name):
                os.rename(name, self.folder / number, src_dir_fd=parent)

    def save(self) -> None:
        """Takes it out, and writes down what the next slot needs to trust it."""
        self.take_out()
        (self.folder / "stamps").write_text(json.dumps(self._stamps))

    def _place(self, number: str, root: str, parent: int, name: str) -> None:
        with suppress(FileNotFoundError):
            os.rename(self.folder / number, name, dst_dir_fd=parent)
        self._placed[number] = root
        paths = f"{self.slot}/{root}", f"{self.original.folder}/{number}"
        known, self._stamps[number] = self._stamps[number], None  # in case this is cut short
        if isinstance(known, dict) and _is_folder(paths[0]):
            self._stamps[number] = self._mend(*paths, known, os.lstat(paths[0]))
        else:
            disk.remove(paths[0])
            self._stamps[number] = self._copy(*paths)

    def _mend(self, path: str, original: str, stamps: Stamps, own: os.stat_result) -> Stamps:
        """Makes a folder equal to its original again, and returns its stamps."""
        if touched := stamps[OWN] != _stamp(own):
            os.chmod(path, 0o700)
        with scanning, disk.opened(path) as fd:
            found = {name: os.lstat(name, dir_fd=fd) for name in os.listdir(fd)}
            if touched:
                disk.strip_attributes(fd)
        wrong = stamps.keys() - found.keys() - {OWN}
        for name, status in found.items():
            known = stamps.get(name)
            if isinstance(known, dict) and stat.S_ISDIR(status.st_mode):
                self._mend(f"{path}/{name}", f"{original}/{name}", known, status)
            elif known != _stamp(status):
                wrong.add(name)
        for name in wrong:
            disk.remove(f"{path}/{name}")
            if name in stamps:
                stamps[name] = self._copy(f"{path}/{name}", f"{original}/{name}")
        if touched or wrong:
            stamps[OWN] = self._finish(path, os.lstat(original))
        return stamps

    def _copy(self, path: str, original: str) -> Stamps | int:
        """Copies a file, a link or a folder, with this slot's path for the set-up's. Returns its stamps."""
        status = os.lstat(original)
        if stat.S_ISDIR(status.st_mode):
            os.mkdir(path)
            stamps = {n: self._copy(f"{path}/{n}", f"{original}/{n}") for n in os.listdir(original)}
            return stamps | {OWN: self._finish(path, status)}
        if stat.S_ISLNK(status.st_mode):
            os.symlink(self._moved(os.fsencode(os.readlink(original))), path)
        elif original in self._located:
            Path(path).write_bytes(self._moved(Path(original).read_bytes()))
        else:
            shutil.copyfile(original, path)
        return self._finish(path, status)

    def _moved(self, text: bytes) -> bytes:
        return text.replace(os.fsencode(self.original.made_in), os.fsencode(label(self.slot)))

    def _finish(self, path: str, like: os.stat_result) -> int:
        """Gives an entry its original's mode and times, which build tools go by. Returns its stamp."""
        if not stat.S_ISLNK(like.st_mode):
            os.chmod(path, stat.S_IMODE(like.st_mode))
            os.utime(path, ns=(like.st_atime_ns, like.st_mtime_ns))
        status = os.lstat(path)
        self._newest = status.st_ctime_ns
        return _stamp(status)


def _stamp(status: os.stat_result) -> int:
    """Returns a number that every write, chmod, link and rename changes, and no program can set back."""
    return status.st_ctime_ns << 64 | status.st_ino


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _forget(stamps: Stamps, name: str, *rest: str) -> None:
    if rest and isinstance(stamps[name], dict):
        _forget(stamps[name], *rest)
    else:
        stamps[name] = None
