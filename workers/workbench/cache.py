"""Keeps a worker's copies of stored files, by digest."""

import os
import secrets
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from coordination.rules import files
from coordination.rules.limits import KB, SNAPSHOT_BYTES

LEAST_CHARGE = 16 * KB  # for each file, which bounds their number too
BATCH = 500
NEWEST = 100  # small files that stay in memory once added: two checks and a hand-in are about to read them

Fetch = Callable[[list[str]], Iterable[tuple[str, bytes]]]


class BlobCache:
    """A folder of files that are named by their digests.

    Threads and processes may share the folder. Past `limit` bytes, what was used longest ago goes.
    """

    def __init__(self, folder: Path, fetch: Fetch, limit: int = 2 * SNAPSHOT_BYTES) -> None:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._folder = str(folder)
        self._fetch = fetch
        self._limit = limit
        self._room = 0  # how much may be written before the folder is measured again
        self._newest: dict[str, bytes] = {}
        self._fetching = threading.Lock()
        self._trimming = threading.Lock()

    def read(self, digest: str) -> bytes:
        if (data := self._newest.get(digest)) is not None:
            return data
        with suppress(FileNotFoundError), open(f"{self._folder}/{digest}", "rb", buffering=0) as file:
            if files.digest(data := file.readall()) == digest:  # a power cut can leave a torn file
                os.utime(file.fileno())
                return data
        [data] = self._download([digest])
        return data

    def ensure(self, digests: Iterable[str]) -> None:
        """Fetches in bulk those that are not here."""
        missing = [digest for digest in set(digests) if not self._touch(digest)]
        for start in range(0, len(missing), BATCH):
            with self._fetching:  # slots that start together want the same source
                if batch := [digest for digest in missing[start : start + BATCH] if not self._touch(digest)]:
                    for _ in self._download(batch):
                        pass

    def add(self, data: bytes) -> str:
        digest = files.digest(data)
        try:  # this may be the only copy, so a torn file must not stand in for it
            whole = os.stat(f"{self._folder}/{digest}").st_size == len(data)
        except FileNotFoundError:
            whole = False
        if not (whole and self._touch(digest)):
            self._write(digest, data)
        if len(data) <= LEAST_CHARGE:
            if len(self._newest) >= NEWEST:
                self._newest = {}
            self._newest[digest] = data
        return digest

    def _touch(self, digest: str) -> bool:
        try:
            os.utime(f"{self._folder}/{digest}")
        except FileNotFoundError:
            return False
        return True

    def _download(self, digests: list[str]) -> Iterable[bytes]:
        missing = set(digests)
        for digest, data in self._fetch(digests):
            if files.digest(data) == digest:
                missing.discard(digest)
                self._write(digest, data)
                yield data
        if missing:
            raise LookupError(f"The stored file {min(missing)} is missing or damaged.")

    def _write(self, digest: str, data: bytes) -> None:
        with self._trimming:
            if self._room < (size := max(len(data), LEAST_CHARGE)):
                self._trim()
            self._room -= size
        partial = f"{self._folder}/{secrets.token_hex(8)}.part"
        try:
            with open(partial, "xb") as file:
                file.write(data)
            os.replace(partial, f"{self._folder}/{digest}")
        except OSError:
            with suppress(OSError):
                os.unlink(partial)
            raise

    def _trim(self) -> None:
        os.makedirs(self._folder, mode=0o700, exist_ok=True)
        found = []
        for entry in os.scandir(self._folder):
            with suppress(FileNotFoundError):
                status = entry.stat()
                found.append((status.st_mtime_ns, max(status.st_size, LEAST_CHARGE), entry.path))
        self._room = self._limit // 4
        total = self._room
        for _, size, path in sorted(found, reverse=True):
            if (total := total + size) > self._limit:
                with suppress(FileNotFoundError):
                    os.unlink(path)
