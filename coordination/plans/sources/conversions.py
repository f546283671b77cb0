"""Has git convert files as `.gitattributes` and `core.autocrlf` ask: line endings, encodings and `$Id$`.

It works with an index and a working tree of its own. No filter runs, since one may fetch, or decrypt secrets.
"""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from coordination import git

SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.ignoreStat": "false",
    "core.precomposeUnicode": "false",
    "core.safecrlf": "false",
    "core.sparseCheckout": "false",
    "core.splitIndex": "false",
}
NO_FILTER = {"clean": "", "smudge": "", "process": "", "required": "false"}
OFF = ("false", "no", "off", "0")
REWRITING = {"ident", "working-tree-encoding"}

Attributes = Mapping[str, str]  # of one path, without those that are unset


class Converter:
    """Converts by the attributes of one commit. Paths start at `prefix`, the source's folder in it."""

    def __init__(self, folder: Path, commit: str, prefix: str) -> None:
        self._prefix = f"{prefix}/" if prefix else ""
        self._scratch = Path(tempfile.mkdtemp(prefix="wavecard-git-"))
        weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
        self._work = self._scratch / "work"
        self._work.mkdir()
        listed = (line.partition("\n") for line in _fields(git.output(folder, "config", "-z", "--list")))
        self._config = {key: value for key, _, value in listed}
        places = git.output(folder, "rev-parse", "--absolute-git-dir", "--git-common-dir")
        own, common = os.fsdecode(places).splitlines()
        self.lfs_store = folder / common / self._config.get("lfs.storage", "lfs")
        filters = {key.rpartition(".")[0] for key in self._config if key.startswith("filter.")}
        self._settings = SETTINGS | {
            f"{name}.{key}": off for name in filters for key, off in NO_FILTER.items()
        }
        self._env = {
            "GIT_DIR": own,
            "GIT_WORK_TREE": str(self._work),
            "GIT_INDEX_FILE": str(self._scratch / "index"),
        }
        self._git("update-index", "-z", "--index-info", stdin=self._git("ls-tree", "-r", "-z", commit))

    def attributes(self, paths: Iterable[str]) -> Mapping[str, Attributes]:
        """Returns the attributes of each of these paths."""
        found: dict[str, dict[str, str]] = {path: {} for path in paths}
        fields = _fields(
            self._git("check-attr", "--cached", "--all", "-z", "--stdin", stdin=self._named(found))
        )
        for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
            if value != "unset":
                found[path.removeprefix(self._prefix)][name] = value
        return found

    def may_change_out(self, attributes: Attributes) -> bool:
        """Returns whether a checkout may differ from the blob. Most files need not be written to find out."""
        crlf = self._config.get("core.autocrlf", "false").lower() not in (*OFF, "input")
        endings = attributes.get("eol"), self._config.get("core.eol")
        return crlf or "crlf" in endings or not REWRITING.isdisjoint(attributes)

    def may_change_in(self, attributes: Attributes) -> bool:
        crlf = self._config.get("core.autocrlf", "false").lower() not in OFF
        return crlf or not {*REWRITING, "text", "eol", "crlf"}.isdisjoint(attributes)

    def check_out(self, paths: Iterable[str]) -> dict[str, Path]:
        """Returns where these files lie converted, for as long as this object lives."""
        listing = self._git("checkout-index", "--temp", "-z", "--stdin", stdin=self._named(paths))
        lines = (line.partition("\t") for line in _fields(listing))
        return {path.removeprefix(self._prefix): self._work / name for name, _, path in lines}

    def check_in(self, files: Iterable[tuple[str, bytes]]) -> Iterator[str]:
        """Stores each file as `git add` would, one after the other, and yields the id of its blob."""
        waiting: list[str] = []
        for path, data in files:
            try:
                self._write(path, data)
            except (FileExistsError, NotADirectoryError):  # an earlier version is in the way
                yield from self._add(waiting)
                waiting = []
                self._write(path, data)
            waiting.append(path)
        yield from self._add(waiting)

    def forget(self, paths: Iterable[str]) -> None:
        self._git("update-index", "--force-remove", "-z", "--stdin", stdin=self._named(paths))

    def _write(self, path: str, data: bytes) -> None:
        (file := self._work / self._prefix / path).parent.mkdir(parents=True, exist_ok=True)
        with file.open("xb") as stream:
            stream.write(data)

    def _add(self, paths: list[str]) -> list[str]:
        if not paths:
            return []
        self._git("update-index", "--add", "--replace", "-z", "--stdin", stdin=self._named(paths))
        lines = (line.partition("\t") for line in _fields(self._git("ls-files", "--stage", "-z")))
        ids = {path: fields.split()[1] for fields, _, path in lines}
        shutil.rmtree(self._work)
        self._work.mkdir()
        return [ids[self._prefix + path] for path in paths]

    def _named(self, paths: Iterable[str]) -> bytes:
        return b"".join(os.fsencode(f"{self._prefix}{path}\0") for path in paths)

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        with tempfile.TemporaryFile() as feed:
            feed.write(stdin)
            feed.seek(0)
            return git.output(self._work, *arguments, stdin=feed, env=self._env, settings=self._settings)


def _fields(printed: bytes) -> list[str]:
    return os.fsdecode(printed).split("\0")[:-1]
