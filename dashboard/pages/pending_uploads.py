"""Keeps the files of a job that is not started yet, and the draft of its form.

A browser cannot send files twice, and forgets a form at a reload, so both wait on disk.
"""

import os
import re
import secrets
import stat
import time
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from django.conf import settings
from django.http import HttpRequest, QueryDict

from coordination.errors import BadInput
from coordination.rules import limits
from coordination.rules.cells import check_path
from coordination.rules.files import digest
from coordination.rules.text import quote
from dashboard.upload_folders import Link

UNPACKED = 256 * limits.MB
KEPT = 24 * 3600  # seconds
TOKEN = re.compile(r"[0-9a-f]{32}")
PLAN = re.compile(r"([^/]+/)?plan\.(ya?ml|json)")
ENCRYPTED, UTF8_NAME = 0x1, 0x800  # among the flags of a zip's entry
MADE_ON_WINDOWS = 0


def unzip(stream: IO[bytes] | Path) -> dict[str, bytes]:
    """Returns a zip's files by path. Raises BadInput."""
    try:
        with zipfile.ZipFile(stream) as archive:
            named = ((_path_of(entry), entry) for entry in archive.infolist())
            entries = {p: e for p, e in named if not (p.endswith("/") or p.startswith("__MACOSX/"))}
            _vet(entries)
            return {path: _read(archive, entry) for path, entry in entries.items()}
    except NotImplementedError:  # Windows picks Deflate64 for large files
        cause = "it is compressed in an unusual way. Unpack it, and choose its files or zip them anew"
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OSError):
        cause = "it is damaged or incomplete, or is no zip"
    raise BadInput(f"The zip cannot be read: {cause}.")


def _path_of(entry: zipfile.ZipInfo) -> str:
    """Returns an entry's path. macOS writes UTF-8 without saying so, and PowerShell writes backslashes."""
    path = entry.filename
    if not entry.flag_bits & UTF8_NAME:
        with suppress(UnicodeError):
            path = path.encode("cp437").decode()
    return path.replace("\\", "/") if entry.create_system == MADE_ON_WINDOWS else path


def _vet(entries: Mapping[str, zipfile.ZipInfo]) -> None:
    if not entries:
        raise BadInput("The zip holds no files.")
    if len(entries) > limits.SNAPSHOT_FILES or sum(e.file_size for e in entries.values()) > UNPACKED:
        most = f"{UNPACKED // limits.MB} MB and {limits.SNAPSHOT_FILES:,} files"
        raise BadInput(f"A zip may hold {most} once unpacked. For more, use wavecard submit.")
    for path, entry in entries.items():
        if entry.flag_bits & ENCRYPTED:
            raise BadInput("The zip has a password. Make one without.")
        try:
            check_path(path)
        except ValueError as error:
            raise BadInput(f"The zip holds {quote(path)}, which is refused: {error}.") from None


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    with archive.open(entry) as file:
        data = file.read(entry.file_size + 1)  # without a size, a false one would not bound the memory
    return Link(os.fsdecode(data)) if stat.S_ISLNK(entry.external_attr >> 16) else data


def take_plan(files: Mapping[str, bytes]) -> tuple[bytes, dict[str, bytes]]:
    """Returns the plan among these files, and the others. A zipped folder that holds the plan is the root."""
    for path in sorted(filter(PLAN.fullmatch, files), key=lambda path: (path.count("/"), path)):
        folder = path[: path.rfind("/") + 1]
        if all(other.startswith(folder) for other in files):
            return files[path], {
                name.removeprefix(folder): data for name, data in files.items() if name != path
            }
    return b"", dict(files)


def keep(files: Mapping[str, bytes]) -> str:
    """Stores the files, clears expired uploads, and returns the token to fetch these by."""
    token = secrets.token_hex(16)
    with zipfile.ZipFile(_path(token), "x") as archive:
        for path, data in files.items():
            entry = zipfile.ZipInfo(path)
            if isinstance(data, Link):
                entry.external_attr = stat.S_IFLNK << 16
            archive.writestr(entry, os.fsencode(data.target) if isinstance(data, Link) else data)
    for old in _path(token).parent.iterdir():
        with suppress(FileNotFoundError):  # another request is clearing it too
            if old.stat().st_mtime < time.time() - KEPT:
                old.unlink()
    return token


def fetch(token: str) -> dict[str, bytes]:
    if not (TOKEN.fullmatch(token) and _path(token).exists()):
        raise BadInput("The uploaded files are no longer kept. Choose them again.")
    return unzip(_path(token))


def discard(token: str) -> None:
    if TOKEN.fullmatch(token):
        _path(token).unlink(missing_ok=True)


@dataclass(frozen=True)
class Draft:
    """The fields that one tab last sent. Only the same person finds them again, and on the same page."""

    owner: str
    token: str

    @classmethod
    def of(cls, request: HttpRequest, token: str = "") -> Self:
        known = token if TOKEN.fullmatch(token) else secrets.token_hex(16)
        return cls(f"{request.user.pk} {request.path}", known)

    @property
    def _file(self) -> Path:
        return _path(digest(f"{self.owner} {self.token}".encode()), ".draft")

    def read(self) -> QueryDict | None:
        try:
            return QueryDict(self._file.read_text(), mutable=True)
        except FileNotFoundError:
            return None

    def write(self, fields: QueryDict) -> None:
        partial = _path(secrets.token_hex(16), ".draft")
        partial.write_text(fields.urlencode())
        partial.replace(self._file)

    def discard(self) -> None:
        self._file.unlink(missing_ok=True)


def _path(token: str, ending: str = ".zip") -> Path:
    folder: Path = settings.WAVECARD_HOME / "parcels"
    folder.mkdir(exist_ok=True)
    return folder / f"{token}{ending}"
