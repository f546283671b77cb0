"""Looks at and replaces single files and links in a person's folder, and never writes through a link."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from coordination.rules import links
from coordination.rules.files import digest

LEADS_OUT = "this link would lead out, through one that the job never saw"


def is_folder(target: Path) -> bool:
    return target.is_dir() and not target.is_symlink()


def kind_of(target: Path) -> tuple[bool, str]:
    """Returns whether the file there is executable, and where it links to."""
    return (False, os.readlink(target)) if target.is_symlink() else (bool(target.stat().st_mode & 0o100), "")


def digest_of(target: Path) -> str | None:
    """Returns the digest of the file or link there, or None. Raises OSError for anything else."""
    if is_behind_a_link(target):
        raise OSError("a symbolic link leads elsewhere")
    if target.is_symlink():
        return links.link_to(os.readlink(target)).digest
    if target.exists() and not target.is_file():
        raise OSError("something other than a file is there")
    if not target.exists():
        return None
    with target.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_behind_a_link(target: Path) -> bool:
    return os.path.realpath(target.parent) != str(target.parent)


def write_file(target: Path, data: IO[bytes], executable: bool) -> None:
    with _replacing(target) as partial:
        with partial.open("xb") as file:
            shutil.copyfileobj(data, file)
        mode = (target if target.exists() and not target.is_symlink() else partial).stat().st_mode & 0o666
        partial.chmod(mode | (mode & 0o444) >> 2 if executable else mode)


def write_link(folder: Path, target: Path, link: str) -> None:
    if not Path(os.path.realpath(target.parent / link)).is_relative_to(folder):
        raise OSError(LEADS_OUT)
    with _replacing(target) as partial:
        partial.symlink_to(link)


@contextmanager
def _replacing(target: Path) -> Iterator[Path]:
    """Yields a path to write to, which then takes the target's place whole or not at all.

    Its name is fixed, so a repeated export clears what a kill left.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".wavecard-{digest(os.fsencode(target.name))[:12]}")
    partial.unlink(missing_ok=True)
    try:
        yield partial
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)
