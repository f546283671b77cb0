import ctypes
import os
import subprocess
import sys

import pytest

from coordination.rules.files import File, digest
from workers.workbench import BlobCache, Workbench, remove


class Store(dict):
    """Stands where the database does."""

    def __init__(self):
        self.asked = []

    def fetch(self, digests):
        self.asked += digests
        return [(each, self[each]) for each in digests if each in self]

    def tree(self, texts):
        self.update({digest(text.encode()): text.encode() for text in texts.values()})
        return {path: File(digest(text.encode()), text.startswith("#!")) for path, text in texts.items()}


@pytest.fixture
def store():
    return Store()


@pytest.fixture
def bench(tmp_path, store):
    yield Workbench(tmp_path / "bench", BlobCache(tmp_path / "cache", store.fetch))
    remove(tmp_path / "bench")


@pytest.fixture
def work(bench):
    return lambda command: subprocess.run(["sh", "-ec", command], cwd=bench.path, check=True)


@pytest.fixture(autouse=True)
def modes_bind_root_too():
    """Sets this thread's capabilities aside, so that an unreadable folder is that in a container as well."""
    if sys.platform != "linux" or os.getuid():
        yield
        return
    libc, header, held = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    libc.capget(header, held)
    libc.capset(header, (ctypes.c_uint32 * 6)(0, *held[1:3], 0, *held[4:]))
    yield
    libc.capset(header, held)
