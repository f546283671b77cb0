"""Reads a git commit as a source. Nothing is written to the repository, not even its index."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

from coordination import git
from coordination.plans.errors import Mistake
from coordination.plans.sources.checkouts import Checkout
from coordination.plans.sources.folders import TAKEN
from coordination.plans.sources.ignores import rooted
from coordination.plans.sources.private import Private
from coordination.plans.sources.source import Source
from coordination.rules.text import quote, some

NOT_CHECKED_OUT = "Submodules that are not checked out (run `git submodule update --init --recursive`)"


class Reader:
    """Adds a commit to a source, and then the commits that it names for its submodules."""

    def __init__(self, wanted: Callable[[str], bool], plain: bool) -> None:
        self._wanted, self._plain = wanted, plain
        places: dict[str, tuple[Checkout, str]] = {}  # no circle through `self`, so git ends with the source
        self._places, self.source = places, Source(lambda path: places[path][0].load(places[path][1]))
        self.uncommitted: list[str] = []

    def add(self, checkout: Checkout, at: str = "") -> None:
        """`at` is the checkout's folder in the source, with its slash."""
        for name, entry in checkout.entries.items():
            if not self._wanted(path := at + name):
                continue
            if entry.mode == git.SUBMODULE:
                self._add_submodule(checkout.folder / name, entry.id, path)
            else:
                self.source.add(path, entry.size, entry.mode == "100755", checkout.link(name))
                self._places[path] = checkout, name
        self._convert(checkout, at)
        self.uncommitted += [at + name for name in _uncommitted(checkout.folder, checkout.prefix)]

    def _add_submodule(self, folder: Path, commit: str, path: str) -> None:
        try:
            inner = Checkout(folder, commit) if os.path.exists(folder / ".git") else None
        except git.Failed:  # it has not fetched that commit
            inner = None
        if inner is None:
            self.source.leave_out(path, NOT_CHECKED_OUT)
        elif self._plain:
            self.source.passed_over.append(path)
        else:
            self.add(inner, f"{path}/")
            if _read(folder, "rev-parse", "HEAD").strip() != commit:
                self.uncommitted.append(path)

    def _convert(self, checkout: Checkout, at: str) -> None:
        executable = self.source.executable
        checkout.convert([name for name in checkout.entries if at + name in executable])
        if self._plain:
            self.source.passed_over += checkout.converted
            checkout.converted = {}
            return
        missing = []
        for name, file in checkout.converted.items():
            size = pointer.size if (pointer := checkout.pointers.get(name)) else file.stat().st_size
            self.source.add(at + name, size, executable[at + name])
            if not file.is_file() or file.stat().st_size != size:
                missing.append(quote(at + name))
        if missing:
            fetch = f"Run `git lfs fetch origin {checkout.commit}` in {checkout.folder}, or exclude them."
            raise Mistake(f"Git LFS has not downloaded {some(missing)}. {fetch}", "git")


def open_commit(folder: Path, ref: str, private: Private, leave_out: Collection[str], plain: bool) -> Source:
    prefix = _read(folder, "rev-parse", "--show-prefix").removesuffix("\n").removesuffix("/")
    try:
        commit = _read(folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").strip()
    except Mistake:
        raise Mistake(f"The repository at {folder} has no commit {quote(ref)}.", "ref") from None

    def wanted(path: str) -> bool:
        return not private.covers_committed(path) and not any(
            f"{folder}/{path}/".startswith(f"{out}/") for out in leave_out
        )

    reader = Reader(wanted, plain)
    try:
        reader.add(Checkout(folder, commit, prefix))
    except git.Failed as error:
        raise Mistake(f"git cannot read {folder}: {error.said}", "git") from None
    source = reader.source
    source.commit, source.prefix = commit, prefix
    if not source.executable and prefix:
        raise Mistake(f"Nothing in {folder} is committed in {quote(ref)}.", "git")
    for path in sorted((path for path in source.executable if f"/{path}".endswith("/.gitignore")), key=len):
        source.ignore += rooted(path.rpartition("/")[0], source.load(path))
    taken = tuple(path.partition(f"{TAKEN}/")[0] for path in reader.uncommitted if f"/{TAKEN}/" in path)
    if edits := sorted(path for path in reader.uncommitted if wanted(path) and not path.startswith(taken)):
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
