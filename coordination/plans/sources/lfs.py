"""Reads and writes a repository's own store of Git LFS files. Nothing is fetched."""

import re
import secrets
from pathlib import Path
from typing import NamedTuple

from coordination.rules.files import digest

POINTER_BYTES = 1024  # at most
TEXT = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n"
POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\noid sha256:([0-9a-f]{64})\r?\nsize ([0-9]+)\s*"
)


class Pointer(NamedTuple):
    """What git holds in place of a large file."""

    oid: str
    size: int

    def place(self, store: Path) -> Path:
        return store / "objects" / self.oid[:2] / self.oid[2:4] / self.oid


def pointer_in(data: bytes) -> Pointer | None:
    found = POINTER.fullmatch(data)
    return Pointer(found[1].decode(), int(found[2])) if found else None


def put(store: Path, data: bytes) -> bytes:
    """Stores a file, and returns what to commit for it."""
    if not data or pointer_in(data):
        return data
    pointer = Pointer(digest(data), len(data))
    if not (place := pointer.place(store)).exists():
        place.parent.mkdir(parents=True, exist_ok=True)
        (partial := place.with_name(f".{secrets.token_hex(8)}")).write_bytes(data)
        partial.replace(place)
    return TEXT.format(*pointer).encode()


def is_used_above(file: Path) -> bool:
    """Returns whether a `.gitattributes` in one of this file's folders gives anything to Git LFS."""
    rules = (folder / ".gitattributes" for folder in file.parents)
    return any(each.is_file() and b"filter=lfs" in each.read_bytes() for each in rules)
