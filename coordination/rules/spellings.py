"""Finds names that differ only in case, which the usual disks of macOS and Windows take for one."""

import os
import tempfile
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

from coordination.errors import Refused
from coordination.rules.text import quote


def folded(path: str) -> str:
    return unicodedata.normalize("NFD", path).casefold()


@lru_cache(maxsize=64)
def ignores_case(folder: Path) -> bool:
    """Returns whether the disk of this folder does, by trying it."""
    with tempfile.NamedTemporaryFile(dir=folder, prefix=".wavecard-case-") as probe:
        return os.path.exists(folder / Path(probe.name).name.upper())


def clash(paths: Iterable[str], folder: Path) -> str:
    """Returns a sentence on the first two files or folders that this folder cannot tell apart, or ""."""
    if not ignores_case(folder):
        return ""
    spellings: dict[str, str] = {}
    for path in sorted(paths):
        for part in accumulate(path.split("/"), lambda above, name: f"{above}/{name}"):
            if (first := spellings.setdefault(folded(part), part)) != part:
                return (
                    f"{quote(first)} and {quote(part)} differ only in case, and this disk cannot hold both."
                )
    return ""


def ensure_distinct(paths: Iterable[str], folder: Path) -> None:
    if found := clash(paths, folder):
        raise Refused(f"{found} Rename or exclude one of them, or use a case-sensitive disk.")
