"""Gives a workbench a small git repository, whose one commit is the files that the attempt started from.

The objects are written once per job, where agents can only read them. An attempt gets a new `.git` of a
few files that borrows them, so it starts no process and inherits no hook, stash or branch.
"""

import secrets
import shutil
import threading
import time
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from coordination import git
from coordination.rules.files import File, Read, Tree
from workers.workbench import remove
from workers.workbench.ignoring import CACHES

REMEMBERED = 8  # trees, for each job
KEPT_FOR = 300  # seconds after a job last used its repository
CONFIG = """\
[core]
repositoryformatversion = 0
autocrlf = false
fsmonitor = false
whitespace = cr-at-eol
[user]
name = Wavecard
email = wavecard@localhost
[commit]
gpgsign = false
[gc]
auto = 0
[maintenance]
auto = false
"""
# The commit holds the files as they are checked out, so git must not convert them again.
ATTRIBUTES = "* -text -ident -filter !eol !working-tree-encoding\n"


@dataclass(frozen=True)
class Start:
    """The commit that an attempt starts from."""

    objects: Path
    commit: str
    index: bytes  # without file times: git fills those in if the agent uses it

    def install(self, bench: Path, ignore: Sequence[str]) -> None:
        """Writes `.git` into a workbench that has just been laid, and so has none."""
        files = {
            "HEAD": b"ref: refs/heads/main\n",
            "config": CONFIG.encode(),
            "index": self.index,
            "info/attributes": ATTRIBUTES.encode(),
            "info/exclude": "\n".join([*CACHES, *ignore, ""]).encode(),
            "objects/info/alternates": git.quoted(str(self.objects)) + b"\n",
            "refs/heads/main": f"{self.commit}\n".encode(),
        }
        for name, data in files.items():
            (path := bench / ".git" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)


class Repository:
    """One job's objects on this worker. They come from the snapshot, so no excluded file is among them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._blobs: dict[File, str] = {}  # git's ids
        self._starts: dict[Hashable, Start] = {}
        self._lock = threading.Lock()

    def start(self, name: Hashable, tree: Tree, read: Read) -> Start | None:
        """Returns the commit of this tree, which `name` stands for.

        Returns None where git is not installed, since nobody can miss the repository there.
        """
        with self._lock:
            if name not in self._starts and shutil.which("git"):
                if len(self._starts) >= REMEMBERED:
                    del self._starts[next(iter(self._starts))]
                self._starts[name] = self._commit(tree, read)
            return self._starts.get(name)

    def _commit(self, tree: Tree, read: Read) -> Start:
        folder, blobs = self.folder, dict(self._blobs)
        if not (folder / "HEAD").exists():
            folder.mkdir(parents=True, exist_ok=True)
            git.git(folder, "init", "--bare", "--template=", "--object-format=sha1")
            git.git(folder, "config", "core.splitIndex", "false")

        def commands() -> Iterator[bytes]:
            for file in set(tree.values()) - blobs.keys():
                data = file.link.encode() or read(file.digest)
                blobs[file] = git.blob_id(data)
                yield b"blob\n" + git.data(data)
            yield git.commit(git.IDENTITY, 0, "The files that this order starts from\n")
            yield from (git.file(path, file, blobs[file]) for path, file in tree.items())

        commit = git.import_commits(folder, commands())
        git.git(folder, "read-tree", commit)
        self._blobs = blobs
        return Start(folder / "objects", commit, (folder / "index").read_bytes())


class Repositories:
    """The repositories of the jobs that this worker has lately worked on."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._by_job: dict[str, Repository] = {}
        self._last_used: dict[str, float] = {}
        self._lock = threading.Lock()

    def of(self, job: str) -> Repository:
        """Returns the job's repository. Its folder is only made for a git source."""
        with self._lock:
            self._last_used[job] = time.monotonic()
            return self._by_job.setdefault(job, Repository(self._folder / secrets.token_hex(8)))

    def drop_idle(self, running: Collection[str], seconds: float = KEPT_FOR) -> None:
        """Deletes the repositories that nothing has asked for in that long, but for the running jobs'."""
        with self._lock:
            since = time.monotonic() - seconds
            idle = [job for job in self._by_job if job not in running and self._last_used[job] <= since]
            folders = [self._by_job.pop(job).folder for job in idle]
            self._last_used = {job: self._last_used[job] for job in self._by_job}
        for folder in folders:
            remove(folder)
