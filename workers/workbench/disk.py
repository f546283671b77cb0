"""Works in folders that an agent may have changed. Nothing here follows a link."""

import errno
import os
import secrets
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from coordination.rules.files import File

FOLDER_MODE = 0o755
OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
DEEP = 256  # characters below the folder that is being emptied


def remove(folder: Path | str) -> None:
    """Removes whatever is at this path, if anything."""
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(folder).st_mode):
            empty(folder)
            os.rmdir(folder)
        else:
            os.unlink(folder)


def empty(folder: Path | str) -> None:
    """Leaves an empty private folder at this path, whatever was there."""
    make_folder(top := os.fspath(folder), 0o700)
    stack = [top]  # not recursive: folders can be nested without end
    while stack:
        if inner := _remove_files(stack[-1], top):
            stack += inner
        elif (done := stack.pop()) != top:
            os.rmdir(done)


def _remove_files(folder: str, top: str) -> list[str]:
    """Removes a folder's files, and returns the folders in it, made accessible."""
    inner = []
    for entry in list(os.scandir(folder)):
        if not entry.is_dir(follow_symlinks=False):
            os.unlink(entry.path)
            continue
        os.chmod(path := entry.path, 0o700)
        if len(folder) > len(top) + DEEP:  # move it up, before its paths grow too long to name
            os.rename(entry.path, path := f"{top}/{secrets.token_hex(8)}")
        inner.append(path)
    return inner


def make_folder(path: str, mode: int = FOLDER_MODE) -> None:
    """Sees to it that this is a real folder with this mode. One that exists keeps its contents."""
    try:
        found = os.lstat(path).st_mode
    except FileNotFoundError:
        found = 0
    if not stat.S_ISDIR(found):
        if found:
            os.unlink(path)
        os.makedirs(path, mode)
    if found != stat.S_IFDIR | mode:
        os.chmod(path, mode)


def strip_attributes(fd: int) -> None:
    if sys.platform == "linux":
        with suppress(OSError):  # not every filesystem has them
            for name in os.listxattr(fd):
                if name.startswith(("user.", "system.posix_acl")):
                    os.removexattr(fd, name)


@contextmanager
def opened(name: str, parent: int | None = None, flags: int = OPEN_FOLDER) -> Iterator[int]:
    fd = os.open(name, flags, 0o644, dir_fd=parent)
    try:
        yield fd
    finally:
        os.close(fd)


@contextmanager
def folder_of(root: str, path: str) -> Iterator[tuple[int, str]]:
    """Yields the folder that holds this path, made if need be, and the path's last name.

    It goes down name by name, as an agent that is still at work could swap a folder for a link.
    """
    *folders, name = path.split("/")
    fd = os.open(root, OPEN_FOLDER)
    try:
        for folder in folders:
            with suppress(FileExistsError):
                os.mkdir(folder, FOLDER_MODE, dir_fd=fd)
            fd, outer = os.open(folder, OPEN_FOLDER, dir_fd=fd), fd
            os.close(outer)
        yield fd, name
    finally:
        os.close(fd)


def make_parents(root: Path, paths: Iterable[str]) -> None:
    """Makes the folders that these paths lie in, but for those where a file or a link is in the way."""
    for path in paths:
        if "/" in path:
            with suppress(NotADirectoryError), folder_of(os.fspath(root), path):
                pass


def unlink(parent: int, name: str) -> None:
    """Removes a file, a link, or a folder that holds nothing but folders."""
    if not stat.S_ISDIR(os.lstat(name, dir_fd=parent).st_mode):
        return os.unlink(name, dir_fd=parent)
    for folder, _, files, _ in os.fwalk(name, topdown=False, dir_fd=parent):
        if files:
            break
        with suppress(OSError):
            os.rmdir(folder, dir_fd=parent)
    if name in os.listdir(parent):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), name)
    return None


def file_mode(executable: bool) -> int:
    return stat.S_IFREG | (0o755 if executable else 0o644)


def read(parent: int, name: str, size: int) -> bytes:
    """Reads at most one byte more than `size`. A file that turned into a FIFO does not block."""
    with opened(name, parent, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK) as fd:
        return os.pread(fd, size + 1, 0)


def write(parent: int, name: str, data: bytes, file: File) -> os.stat_result:
    """Makes a new file, or a link."""
    if file.link:
        os.symlink(file.link, name, dir_fd=parent)
        return os.lstat(name, dir_fd=parent)
    with opened(name, parent, os.O_WRONLY | os.O_CREAT | os.O_EXCL) as fd:
        _write_all(fd, data)
        os.fchmod(fd, stat.S_IMODE(file_mode(file.executable)))
        return os.fstat(fd)


def overwrite(path: Path, data: bytes) -> None:
    """Writes over a file without emptying it first, which would make ext4 write it out at once."""
    with opened(os.fspath(path), flags=os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW) as fd:
        _write_all(fd, data)
        os.ftruncate(fd, len(data))


def _write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]
