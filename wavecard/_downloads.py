"""Saves a download whole or not at all, and never over a file that somebody else wrote."""

import hashlib
import shutil
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from wavecard._api import Api, Unreachable
from wavecard._errors import Error

_saved: dict[Path, object] = {}  # the fingerprint of what this process left at each path


def download(api: Api, path: str, to: Path) -> None:
    with api.open(path) as response:
        to.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=to.parent) as folder:
            with (partial := Path(folder, to.name)).open("wb") as file:
                shutil.copyfileobj(response, file)
            if response.length:  # what is still to come
                raise Unreachable(f"The download of {to} broke off.")
            new = _fingerprint(partial)
            if to.exists() and _fingerprint(to) not in (new, _saved.get(to.resolve())):
                raise Error(f"{to} is there already, and differs. Remove it, or export to another name.")
            partial.replace(to)
            _saved[to.resolve()] = new


def _fingerprint(path: Path) -> object:
    """Returns what stands for a file's contents, without the time at which a zip or a workbook was made."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return {e.filename: e.CRC for e in archive.infolist() if e.filename != "docProps/core.xml"}
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
