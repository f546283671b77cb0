"""Runs git, and writes commits for `git fast-import`, which needs neither an index nor a working tree."""

import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from coordination.errors import Refused

IDENTITY = "Wavecard <wavecard@localhost>"
SCRATCH_REF = b"refs/wavecard/import"  # it exists only inside fast-import


def environment() -> dict[str, str]:
    """Returns the environment without git's own variables, except those for its configuration.

    Under a git hook, GIT_DIR and its kin point at another repository.
    """
    return {
        name: value for name, value in os.environ.items() if not name.startswith("GIT_") or "CONFIG" in name
    }


def git(folder: Path, *arguments: str, feed: Iterable[bytes] = ()) -> str:
    """Runs git in a folder, with `feed` as its input, and returns its output. Raises Refused if it fails."""
    argv = ["git", "-C", str(folder), "-c", "core.ignorecase=false", "-c", "core.fsmonitor=false", *arguments]
    with tempfile.TemporaryFile() as stdin:
        stdin.writelines(feed)
        stdin.seek(0)
        try:
            done = subprocess.run(argv, stdin=stdin, env=environment(), capture_output=True)
        except FileNotFoundError:
            raise Refused("The git program is not on PATH.") from None
    if done.returncode:
        raise Refused(
            f"git {arguments[0]} failed in {folder}: {done.stderr.decode(errors='replace').strip()}"
        )
    return done.stdout.decode(errors="replace").strip()


def import_commits(repository: Path, commands: Iterable[bytes]) -> str:
    """Stores the commits without moving a ref, and returns the id of the last one."""

    def feed() -> Iterable[bytes]:
        yield from commands
        yield b"\nget-mark :1\nreset %s\n\ndone\n" % SCRATCH_REF

    return git(repository, "fast-import", "--quiet", "--done", feed=feed())


def commit(identity: str, seconds: int, message: str) -> bytes:
    """Returns the command that starts a commit on top of the import's previous one. Its files come next."""
    head = b"commit %s\nmark :1\ncommitter %s %d +0000\n" % (SCRATCH_REF, identity.encode(), seconds)
    return head + data(message.encode())


def data(content: bytes) -> bytes:
    """Returns bytes as a `data` command."""
    return b"data %d\n%s\n" % (len(content), content)


def file(path: str, executable: bool, blob: str = "inline") -> bytes:
    """Returns the command that adds or changes a file. With an inline blob, its `data` comes next."""
    return b"M %s %s %s\n" % (mode(executable).encode(), blob.encode(), quoted(path))


def mode(executable: bool) -> str:
    return "100755" if executable else "100644"


def blob_id(content: bytes, length: int = 40) -> str:
    """Returns git's id for these bytes: SHA-1 if the repository's ids have 40 digits, else SHA-256."""
    algorithm = "sha1" if length == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%s" % (len(content), content)).hexdigest()


def quoted(path: str) -> bytes:
    return b'"%s"' % re.sub(rb'["\\\x00-\x1f]', lambda found: b"\\%03o" % found[0][0], path.encode())
