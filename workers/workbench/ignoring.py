"""Decides which changes in a workbench count, where ignore rules and the cell disagree. See docs/plan.md."""

import re
from collections.abc import Collection, Sequence
from enum import Enum, auto
from functools import cached_property

from coordination.rules import gitignore
from coordination.rules.cells import Cell, escape, is_literal, show
from coordination.rules.gitignore import Gitignore

CACHES = (
    ".git",
    "__pycache__/",
    ".pytest_cache/",
    ".mypy_cache/",
    ".ruff_cache/",
    ".hypothesis/",
    ".ipynb_checkpoints/",
    ".tox/",
    ".nox/",
    ".coverage",
    ".eslintcache",
    ".DS_Store",
)
# What installing and compiling leave among the sources. A cell such as `web/` does not ask for these.
BYPRODUCTS = (
    "node_modules/",
    ".venv/",
    "venv/",
    "*.egg-info/",
    "target/",
    ".gradle/",
    ".next/",
    ".cache/",
    "*.pyc",
    "*.o",
    "*.class",
)
ANY_NAME = "\x01"  # stands for a wildcard, and only a wildcard matches it


class Fate(Enum):
    COUNTS = auto()  # as work, or as a stray write
    LEFT_OUT = auto()  # and named
    CACHE = auto()


class Glob:
    """One of a cell's patterns with a wildcard."""

    def __init__(self, pattern: str) -> None:
        *folders, last = pattern.split("/")
        plain = "/".join([*(name for name in folders if name != "**"), "*/*" if last == "**" else last])
        self._example = show(re.sub(r"(\\[\\*])|\*+", lambda found: found[1] or ANY_NAME, plain))
        self._has_folder = bool("".join(folders).strip("*"))
        self._has_name = bool(last.strip("*"))
        self._cell = Cell([pattern])

    def reaches(self, path: str, folder: bool) -> bool:
        return self._cell.overlaps(Cell([f"{escape(path)}/**"])) if folder else self._cell.covers(path)

    def names(self, rules: Gitignore, path: str, folder: bool) -> bool:
        """Returns whether the rules ignore it whatever its wildcards are, like `build/**` or `**/*.log`."""
        if rules.matches_above(self._example):
            return True
        return rules.matches(self._example) and not _in_ignored_folder(rules, path, folder)

    def asks_for(self, rules: Gitignore, path: str, folder: bool) -> bool:
        """Returns whether this pattern claims a path that the rules ignore.

        `report/**` asks for all that is there, `**/*.md` not for an ignored folder's, `**` for nothing.
        """
        return self._has_folder or (self._has_name and not _in_ignored_folder(rules, path, folder))


class Ignored:
    """The ignore rules of one order."""

    def __init__(
        self,
        cell: Cell,
        patterns: Sequence[str] = (),  # the source's, and the plan's after them
        unwanted: Sequence[str] = (),  # the plan's, which hold in the cell as well
        given: Collection[str] = (),  # paths that a person or another order put there as work
        caches: Sequence[str] = CACHES,
        kept: Collection[str] = (),  # paths that the set-up put there, which are never work
    ) -> None:
        self._cell, self._kept = cell, frozenset(kept)
        self._wanted = {*cell.literals, *filter(cell.covers, given)}
        self._rules = gitignore.compiled(tuple(patterns))
        self._unwanted = gitignore.compiled((*BYPRODUCTS, *unwanted))
        self._caches = gitignore.compiled(tuple(caches))

    def file(self, path: str, *, laid: bool) -> Fate:
        """Returns whether a change to this file counts, is left out, or is a cache.

        As in git, no rule hides a change to a file that was there from the start, if it is in the cell.
        """
        if path in self._kept and not laid:
            return Fate.CACHE
        if path in self._wanted or (laid and self._cell.covers(path)):
            return Fate.COUNTS
        return self._fate(path, folder=False)

    def folder(self, path: str) -> Fate:
        """Returns the fate of all that is in a new folder, so that a `node_modules` need not be walked."""
        if path in self._kept:
            return Fate.CACHE
        if any(wanted.startswith(f"{path}/") for wanted in self._wanted):
            return Fate.COUNTS
        return self._fate(path, folder=True)

    def _fate(self, path: str, folder: bool) -> Fate:
        def is_hidden_by(rules: Gitignore) -> bool:
            return rules.ignores(path, folder=folder) and not any(
                glob.reaches(path, folder) and glob.names(rules, path, folder) for glob in self._globs
            )

        if is_hidden_by(self._caches):
            return Fate.CACHE
        if not is_hidden_by(self._rules):
            return Fate.COUNTS
        asked = any(g.reaches(path, folder) and g.asks_for(self._rules, path, folder) for g in self._globs)
        return Fate.COUNTS if asked and not is_hidden_by(self._unwanted) else Fate.LEFT_OUT

    @cached_property
    def _globs(self) -> list[Glob]:
        return [Glob(pattern) for pattern in self._cell.patterns if not is_literal(pattern)]


def _in_ignored_folder(rules: Gitignore, path: str, folder: bool) -> bool:
    return rules.ignores(path, folder=True) if folder else rules.matches_above(path)
