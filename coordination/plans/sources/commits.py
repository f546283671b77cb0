"""Reads a git commit as a source. Nothing is written to the repository, not even its index."""

import os
import subprocess
import threading
import weakref
from collections.abc import Collection
from pathlib import Path

from coordination import git
from coordination.plans.errors import Mistake
from coordination.plans.sources.ignores import rooted
from coordination.plans.sources.private import Private
from coordination.plans.sources.source import Source
from coordination.rules.text import quote, some

NOT_FILES = {"120000": "Symbolic links", "160000": "Submodules"}


class Objects:
    """Reads blobs through one process: starting git costs milliseconds a file."""

    def __init__(self, folder: Path) -> None:
        self.ids: dict[str, str] = {}
        self._lock = threading.Lock()
        self._git = git.start(folder, "cat-file", "--batch", stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
        weakref.finalize(self, _close, self._git)

    def load(self, path: str) -> bytes:
        assert self._git.stdin and self._git.stdout  # noqa: PT018
        with self._lock:
            os.write(self._git.stdin.fileno(), f"{self.ids[path]}\n".encode())
            header = self._git.stdout.readline().split()
            if len(header) != 3:
                raise OSError(0, "git does not have its contents", path)
            return self._git.stdout.read(int(header[2]) + 1)[:-1]


def open_commit(folder: Path, ref: str, private: Private, leave_out: Collection[str]) -> Source:
    prefix = _read(folder, "rev-parse", "--show-prefix").removesuffix("\n").removesuffix("/")
    try:
        commit = _read(folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").strip()
    except Mistake:
        raise Mistake(f"The repository at {folder} has no commit {quote(ref)}.", "ref") from None
    objects = Objects(folder)
    source = Source(objects.load, commit=commit, prefix=prefix)

    def wanted(path: str) -> bool:
        return not private.covers_committed(path) and not any(
            f"{folder}/{path}/".startswith(f"{out}/") for out in leave_out
        )

    for record in _read(folder, "ls-tree", "-r", "-l", "-z", commit).split("\0")[:-1]:
        fields, _, path = record.partition("\t")
        mode, _, objects.ids[path], size = fields.split()
        if wanted(path) and mode in NOT_FILES:
            source.leave_out(path, NOT_FILES[mode])
        elif wanted(path):
            source.add(path, int(size) if size.isdigit() else 0, mode == "100755")
    if not source.executable and prefix:
        raise Mistake(f"Nothing in {folder} is committed in {quote(ref)}.", "git")
    for path in sorted((path for path in source.executable if f"/{path}".endswith("/.gitignore")), key=len):
        source.ignore += rooted(path.rpartition("/")[0], objects.load(path))
    if edits := [path for path in _uncommitted(folder, prefix) if wanted(path)]:
        source.warnings.append(f"Uncommitted changes are not part of the job: {some(map(quote, edits))}.")
    return source


def unchanged_between(folder: Path, earlier: str, later: str, paths: Collection[str]) -> list[str]:
    """Returns those of the later commit's paths that are the same in the earlier one."""
    try:
        changed = _read(folder, "diff-tree", "-r", "-z", "--name-only", "--relative", earlier, later)
    except Mistake:  # the earlier commit is gone
        return []
    return sorted(set(paths) - set(changed.split("\0")))


def _uncommitted(folder: Path, prefix: str) -> list[str]:
    if _read(folder, "rev-parse", "--is-inside-work-tree").strip() != "true":
        return []
    records = _read(
        folder, "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules", "-uall", "."
    )
    return [record[3:].removeprefix(f"{prefix}/") for record in records.split("\0")[:-1]]


def _read(folder: Path, *arguments: str) -> str:
    """Returns what git prints, with its paths as they are. A failure is a mistake in the plan's source."""
    try:
        return git.output(folder, *arguments).decode(errors="surrogateescape")
    except git.NotInstalled:
        raise Mistake("A git source needs the git program, which is not on PATH.", "git") from None
    except git.Failed as error:
        raise Mistake(f"git cannot read {folder}: {error.said}", "git") from None


def _close(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.communicate()
