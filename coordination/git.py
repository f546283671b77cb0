"""Runs git, and writes commits for `git fast-import`, which needs neither an index nor a working tree."""

import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO

from coordination.errors import Refused
from coordination.rules.files import File

OPTIONS = ["--no-optional-locks", "-c", "core.ignorecase=false", "-c", "core.fsmonitor=false"]
IDENTITY = "Wavecard <wavecard@localhost>"
LINK, SUBMODULE = "120000", "160000"  # modes
SCRATCH_REF = b"refs/wavecard/import"  # it exists only inside fast-import


class NotInstalled(Refused):
    def __init__(self) -> None:
        super().__init__("The git program is not on PATH.")


class Failed(Refused):
    def __init__(self, folder: Path, command: str, said: str) -> None:
        self.said = said
        super().__init__(f"git {command} failed in {folder}: {said}")


def start(
    folder: Path,
    *arguments: str,
    stdin: int | IO[bytes],
    stderr: int,
    env: Mapping[str, str] = {},
    settings: Mapping[str, str] = {},
) -> subprocess.Popen[bytes]:
    """Starts git in a folder, with its output on a pipe. It neither asks a person nor fetches anything.

    Of git's own variables it gets only those for its configuration: under a git hook, GIT_DIR and its kin
    point at another repository.
    """
    kept = {
        name: text for name, text in os.environ.items() if not name.startswith("GIT_") or "CONFIG" in name
    }
    given = [word for key, value in settings.items() for word in ("-c", f"{key}={value}")]
    try:
        return subprocess.Popen(
            ["git", "-C", str(folder), *OPTIONS, *given, *arguments],
            env=kept | {"GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0", **env},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
        )
    except FileNotFoundError:
        raise NotInstalled from None


def output(
    folder: Path,
    *arguments: str,
    stdin: int | IO[bytes] = subprocess.DEVNULL,
    env: Mapping[str, str] = {},
    settings: Mapping[str, str] = {},
) -> bytes:
    """Runs git in a folder, and returns exactly what it printed."""
    with start(
        folder, *arguments, stdin=stdin, stderr=subprocess.PIPE, env=env, settings=settings
    ) as process:
        printed, said = process.communicate()
    if process.returncode:
        raise Failed(folder, arguments[0], said.decode(errors="replace").strip())
    return printed


def git(folder: Path, *arguments: str) -> str:
    """Runs git in a folder, and returns what it printed as trimmed text."""
    return output(folder, *arguments).decode(errors="replace").strip()


def import_commits(repository: Path, commands: Iterable[bytes]) -> str:
    """Stores the commits without moving a ref, and returns the id of the last one."""
    with tempfile.TemporaryFile() as feed:
        feed.writelines(commands)
        feed.write(b"\nget-mark :1\nreset %s\n\ndone\n" % SCRATCH_REF)
        feed.seek(0)
        return output(repository, "fast-import", "--quiet", "--done", stdin=feed).decode().strip()


def commit(identity: str, seconds: int, message: str) -> bytes:
    """Returns the command that starts a commit on top of the import's previous one. Its files come next."""
    head = b"commit %s\nmark :1\ncommitter %s %d +0000\n" % (SCRATCH_REF, identity.encode(), seconds)
    return head + data(message.encode())


def data(content: bytes) -> bytes:
    """Returns bytes as a `data` command."""
    return b"data %d\n%s\n" % (len(content), content)


def file(path: str, kind: File, blob: str = "inline") -> bytes:
    """Returns the command that adds or changes a file. With an inline blob, its `data` comes next."""
    return b"M %s %s %s\n" % (mode(kind).encode(), blob.encode(), quoted(path))


def mode(kind: File) -> str:
    return LINK if kind.link else "100755" if kind.executable else "100644"


def blob_id(content: bytes, length: int = 40) -> str:
    """Returns git's id for these bytes: SHA-1 if the repository's ids have 40 digits, else SHA-256."""
    algorithm = "sha1" if length == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%s" % (len(content), content)).hexdigest()


def quoted(path: str) -> bytes:
    return b'"%s"' % re.sub(rb'["\\\x00-\x1f]', lambda found: b"\\%03o" % found[0][0], path.encode())
