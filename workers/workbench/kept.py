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

from workers.workbench import disk
from workers.workbench.folders import Stamp, clock, scanning, stamp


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
        self._placed: list[int] = []  # the roots that are in the slot
        self._located = set(original.located)
        # By path in `folder`, each folder before its entries. None stands for what is yet to be copied.
        self._stamps: dict[str, Stamp | None] = dict.fromkeys(map(str, range(len(original.roots))))
        self._newest = 0
        folder.mkdir(exist_ok=True)
        with suppress(FileNotFoundError, ValueError):  # another slot had it before
            saved = json.loads((folder / "stamps").read_bytes())
            self._stamps = {path: known and tuple(known) for path, known in saved.items()}
            self._stamps |= dict.fromkeys(self._stamps.keys() & self._located)

    def put_in(self) -> None:
        """Puts each root in its place, as the set-up left it. Nothing else may be at work there meanwhile."""
        self._mend()
        for number, root in enumerate(self.original.roots):
            # The order's files may have no room for it, as when a package has become a file.
            with suppress(NotADirectoryError), disk.folder_of(str(self.slot), root) as (parent, name):
                if name not in os.listdir(parent):
                    os.rename(self.folder / str(number), name, dst_dir_fd=parent)
                    self._placed.append(number)

    def take_out(self) -> None:
        """Moves the roots out of the way. One that an attempt removed is copied again by `put_in`."""
        while self._placed:
            root = self.original.roots[number := self._placed.pop()]
            with suppress(OSError), disk.folder_of(str(self.slot), root) as (parent, name):
                os.rename(name, self.folder / str(number), src_dir_fd=parent)

    def save(self) -> None:
        """Takes it out, and writes down what the next slot needs to trust it."""
        self.take_out()
        (self.folder / "stamps").write_text(json.dumps(self._stamps))

    def _mend(self) -> None:
        """Makes the copy equal to the original. No folder need be listed unless its own stamp has changed."""
        with disk.opened(str(self.folder)) as fd:
            with scanning:
                wrong = [path for path, known in self._stamps.items() if _differs(fd, path, known)]
            self._stamps |= dict.fromkeys(wrong)
            for path in wrong:
                if self._stamps[path] is None:  # or it came with its folder
                    self._restore(path)
            for path in set(map(os.path.dirname, wrong)) - {""}:
                self._finish(path, os.lstat(f"{self.original.folder}/{path}"))
            while clock(fd) <= self._newest <= time.time_ns():  # an edit in the same tick would go unseen
                time.sleep(0.001)

    def _restore(self, path: str) -> None:
        """Clears a folder of what was added, or replaces anything else. A folder's entries come later."""
        own, original = f"{self.folder}/{path}", f"{self.original.folder}/{path}"
        if not (_is_folder(own) and _is_folder(original)):
            disk.remove(own)
            return self._copy(path)
        os.chmod(own, 0o700)
        with disk.opened(own) as fd:
            disk.strip_attributes(fd)
        self._stamps[path] = None  # which lists it before its entries
        found, wanted = set(os.listdir(own)), set(os.listdir(original))
        for name in found - wanted:
            disk.remove(f"{own}/{name}")
        for name in wanted:
            if f"{path}/{name}" not in self._stamps:  # the copying was cut short
                self._restore(f"{path}/{name}")
        return self._finish(path, os.lstat(original))

    def _copy(self, path: str) -> None:
        """Copies a file, a link or a folder, with this slot's path in place of the set-up's."""
        own, original = f"{self.folder}/{path}", f"{self.original.folder}/{path}"
        self._stamps[path] = None
        status = os.lstat(original)
        if stat.S_ISDIR(status.st_mode):
            os.mkdir(own)
            for name in os.listdir(original):
                self._copy(f"{path}/{name}")
        elif stat.S_ISLNK(status.st_mode):
            os.symlink(self._moved(os.fsencode(os.readlink(original))), own)
        elif path in self._located:
            Path(own).write_bytes(self._moved(Path(original).read_bytes()))
        else:
            shutil.copyfile(original, own)
        self._finish(path, status)

    def _moved(self, text: bytes) -> bytes:
        return text.replace(os.fsencode(self.original.made_in), os.fsencode(label(self.slot)))

    def _finish(self, path: str, like: os.stat_result) -> None:
        """Gives an entry its original's mode and times, which build tools go by, and takes its stamp."""
        own = f"{self.folder}/{path}"
        if not stat.S_ISLNK(like.st_mode):
            os.chmod(own, stat.S_IMODE(like.st_mode))
            os.utime(own, ns=(like.st_atime_ns, like.st_mtime_ns))
        status = os.lstat(own)
        self._stamps[path], self._newest = stamp(status), status.st_ctime_ns


def _differs(folder: int, path: str, known: Stamp | None) -> bool:
    try:
        return bool(stamp(os.lstat(path, dir_fd=folder)) != known)
    except OSError:
        return True


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)
