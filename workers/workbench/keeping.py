"""Moves what a set-up's command made out of the slot that it ran in, to be the original of all copies."""

import os
import posixpath
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from coordination.rules import gitignore, limits
from coordination.rules.files import Tree, digest
from workers.workbench.kept import Original, label


class Unkeepable(Exception):
    """Says why what the command made cannot be used."""


def find_kept(bench: Path, tree: Tree, keep: Sequence[str]) -> list[str]:
    """Returns the outermost new files and folders that `keep` matches. None is the source's own."""
    rules, laid = gitignore.compiled(tuple(keep)), {*tree, *_folders(tree)}
    found = []
    for folder, inner, files in os.walk(bench):
        prefix = "".join(f"{name}/" for name in Path(folder).relative_to(bench).parts)
        for name in sorted({*inner, *files} - {".git"}):
            path = prefix + name
            if path not in laid and rules.ignores(path, folder=name in inner):
                found.append(path)
        inner[:] = [name for name in inner if name != ".git" and prefix + name not in found]
    if keep and not any(rules.ignores(path, folder=True) for path in (*found, *laid)):
        raise Unkeepable(f"made nothing that `keep` names: {', '.join(keep)}.")
    return found


class Keeper:
    def __init__(self, bench: Path, tree: Tree, source: Path) -> None:
        self.bench, self.tree, self.source = bench, tree, source
        self.label = label(bench.parent)
        self.names = {posixpath.basename(path) for path in tree}
        self.located: list[str] = []
        self.seen: set[tuple[str, str]] = set()  # names and digests

    def keep(self, roots: Sequence[Path], folder: Path) -> Original:
        """Moves these roots into a new folder, and notes what each copy of them has to allow for."""
        folder.mkdir()
        for number, root in enumerate(roots):
            self._look_at(root, str(number))
            root.rename(folder / str(number))
        copied = {
            path: file.digest
            for path, file in self.tree.items()
            if (posixpath.basename(path), file.digest) in self.seen
        }
        paths = [str(root.relative_to(self.bench.parent)) for root in roots]
        return Original(folder, self.label, paths, self.located, copied)

    def _look_at(self, path: Path, kept_as: str) -> None:
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode):
            self._lead_to_workbench(path, is_root="/" not in kept_as)
            if self.label in os.readlink(path):
                self.located.append(kept_as)
        elif stat.S_ISDIR(status.st_mode):
            path.chmod(status.st_mode | 0o700)  # Go's are read-only, and could not be mended
            for name in os.listdir(path):
                self._look_at(path / name, f"{kept_as}/{name}")
        elif not stat.S_ISREG(status.st_mode):  # such as a daemon's socket
            path.unlink()
        elif 0 < status.st_size <= limits.FILE_BYTES:
            data = path.read_bytes()
            if b"\0" not in data and os.fsencode(self.label) in data:
                self.located.append(kept_as)
            if path.name in self.names:
                self.seen.add((path.name, digest(data)))

    def _lead_to_workbench(self, link: Path, *, is_root: bool) -> None:
        """Turns a link to the user's own code into one to the workbench's."""
        target = Path(os.path.realpath(link))
        if not target.is_relative_to(self.source) or self.label in f"{target}/":
            return
        path = target.relative_to(self.source).as_posix()
        if path == "." or path in self.tree or any(each.startswith(f"{path}/") for each in self.tree):
            link.unlink()
            link.symlink_to(self.bench / path)
        elif is_root and target.is_dir():
            raise Unkeepable(
                f"made {link.name} a link to your own {target}, through which checks would test your code "
                "and not an attempt's. Have it install there instead."
            )


def _folders(tree: Tree) -> Iterator[str]:
    for path in {posixpath.dirname(path) for path in tree}:
        while path:
            yield path
            path = posixpath.dirname(path)
