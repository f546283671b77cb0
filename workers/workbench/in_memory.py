"""Stands in for a workbench where an attempt starts no process, and so needs no files on a disk."""

from coordination.errors import Refused
from coordination.rules import limits, links
from coordination.rules.files import Change, Read, Tree, digest, digest_at


class MemoryBench:
    """A tree that is read from its stored bytes, and the regular files that were written over it."""

    def __init__(self, tree: Tree, read: Read, scratch: Tree) -> None:
        """`scratch` holds what lies beside the tree, under the paths by which it is asked for."""
        self._tree, self._read, self._scratch = tree, read, scratch
        self._written: dict[str, bytes] = {}  # by digest
        self._changes: dict[str, Change] = {}

    @property
    def changes(self) -> tuple[Change, ...]:
        return tuple(sorted(change for change in self._changes.values() if change.after != change.before))

    def read(self, name: str) -> bytes:
        """Returns the bytes with this digest."""
        return self._written[name] if name in self._written else self._read(name)

    def content(self, path: str) -> bytes | None:
        """Returns the file that a path led to at the start, if there was one."""
        file = links.follow(path, self._scratch.get) or links.follow(path, self._tree.get)
        return self._read(file.digest) if file else None

    def write(self, path: str, data: bytes) -> None:
        if len(data) > limits.FILE_BYTES:
            raise Refused(f"{path} is over the limit of {limits.FILE_BYTES // limits.MB} MB for a file.")
        self._written[name := digest(data)] = data
        executable = path in self._tree and self._tree[path].executable
        self._changes[path] = Change(path, digest_at(self._tree, path), name, executable)
