"""Which changes in a workbench do not count: tools' caches, and what the job ignores."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache

from pathspec import GitIgnoreSpec

from coordination.rules.cells import Cell, is_literal, show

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
ANY_NAME = "\x01"  # stands for a wildcard, and only a wildcard matches it


class Ignored:
    """A cell names an ignored path by a literal, or by a glob that is ignored whatever its wildcards are."""

    def __init__(self, cell: Cell, patterns: Sequence[str]) -> None:
        self._cell = cell
        self._lists = [CACHES, tuple(patterns)] if patterns else [CACHES]

    def file(self, path: str) -> bool:
        if self._cell.names(path):
            return False
        return any(_matches(lines, path) and not self._named(lines, path) for lines in self._lists)

    def folder(self, path: str) -> bool:
        """Whether nothing below it can count, so that a `node_modules` need not be walked."""
        inside = f"{path}/"
        if any(literal.startswith(inside) for literal in self._cell.literals):
            return False
        return any(
            _matches(lines, inside)
            and not any(line.startswith((f"!{inside}", f"!/{inside}")) for line in lines)
            and not any(_in_ignored_folder(lines, example) for _, example in self._globs)
            for lines in self._lists
        )

    def _named(self, lines: tuple[str, ...], path: str) -> bool:
        return any(
            glob.covers(path)
            and _matches(lines, example)
            # `**/*.log` names the ignored logs, but not those in an ignored `node_modules`.
            and (_in_ignored_folder(lines, example) or not _in_ignored_folder(lines, path))
            for glob, example in self._globs
        )

    @cached_property
    def _globs(self) -> list[tuple[Cell, str]]:
        return [(Cell([glob]), _example(glob)) for glob in self._cell.patterns if not is_literal(glob)]


def _example(glob: str) -> str:
    *folders, last = glob.split("/")
    plain = "/".join([*(name for name in folders if name != "**"), "*/*" if last == "**" else last])
    return show(re.sub(r"(\\[\\*])|\*+", lambda found: found[1] or ANY_NAME, plain))


def _in_ignored_folder(lines: tuple[str, ...], path: str) -> bool:
    return "/" in path and _matches(lines, path.rpartition("/")[0] + "/")


def _matches(lines: tuple[str, ...], path: str) -> bool:
    return _compile(lines).match_file(path)


@lru_cache(maxsize=64)
def _compile(lines: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(filter(_is_valid, lines))


def _is_valid(line: str) -> bool:
    """Git passes over a line that makes no sense, such as one that ends in a backslash."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True
