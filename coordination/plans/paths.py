"""Checks paths as a plan writes them, and finds what they name in a tree."""

import re
from collections.abc import Iterable
from functools import cached_property

from coordination.rules import links
from coordination.rules.cells import Cell, check_path, escape, is_literal, prefix, show, starting_with
from coordination.rules.files import File, Tree, canonical, digest
from coordination.rules.text import quote, suggest


def tidy(source: str) -> str:
    """Drops a leading `./`, and turns a folder into everything below it."""
    source = re.sub(r"^(\./)+(?!/)", "", source)
    if source in ("", "."):
        return "**"
    return f"{source}**" if source.endswith("/") and source != "/" else source


def check_spelling(text: str) -> None:
    """Refuses the forms of a glob that would silently mean something else."""
    plain = re.sub(r"\\[\\*]", "x", text)
    if "\\" in plain:
        raise ValueError("Separate folders with '/'. A backslash only escapes a star or a backslash.")
    if any("**" in name and name != "**" for name in plain.split("/")):
        raise ValueError("** stands alone between slashes, as in 'docs/**/*.md'.")


def checked(pattern: str) -> str:
    """Returns the pattern, or raises ValueError if a workbench could not have such a path."""
    try:
        check_path(show(pattern))
    except ValueError as error:
        raise ValueError(f"{quote(show(pattern))} cannot be used: {error}.") from None
    return pattern


def pattern_of(source: str) -> str:
    """Returns the cell pattern for a path or glob of a plan, or raises ValueError."""
    check_spelling(source)
    return checked(tidy(source))


def with_contents(patterns: Iterable[str]) -> Cell:
    """Returns a cell of what these patterns match, and of everything in the folders that they match."""
    return Cell(both for pattern in patterns for both in (pattern, f"{pattern}/**"))


class Listing:
    """A tree's paths, for many look-ups that each touch a few of them."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._contents: dict[str, str | None] = {}

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.tree)

    @cached_property
    def _folders(self) -> set[str]:
        parents = {path.rpartition("/")[0] for path in self.tree}
        return {parent[: end.start()] for parent in parents for end in re.finditer(r"/|\Z", parent)}

    @cached_property
    def _has_links(self) -> bool:
        return any(file.link for file in self.tree.values())

    def real(self, pattern: str) -> str:
        """Returns the pattern with the folders at its start named as they really are, and not by a link."""
        if not self._has_links or not (folder := prefix(pattern).rpartition("/")[0]):
            return pattern
        real = links.resolve(folder, self.tree.get)
        if real in (None, folder):
            return pattern
        return f"{escape(real or '')}/{pattern.split('/', folder.count('/') + 1)[-1]}".removeprefix("/")

    def inside(self, pattern: str) -> str | None:
        """Returns the pattern for all that is in this folder, if it is one or a link to one."""
        within = self.real(f"{pattern}/**")
        is_folder = within == "**" or self.is_folder(within.removesuffix("/**"))
        return within if is_folder and is_literal(pattern) else None

    def files(self, pattern: str) -> list[str]:
        """Returns a path for each regular file that matches: its own, or else that of a link to it."""
        found = self.select(pattern)
        if not self._has_links:
            return found
        names: dict[str | None, str] = {}
        for path in sorted(found, key=lambda path: bool(self.tree[path].link)):
            names.setdefault(links.resolve(path, self.tree.get), path)
        return sorted(path for real, path in names.items() if real in self.tree)

    def is_folder(self, pattern: str) -> bool:
        return show(pattern) in self._folders and is_literal(pattern)

    def select(self, pattern: str) -> list[str]:
        if is_literal(pattern):
            return [path] if (path := show(pattern)) in self.tree else []
        candidates = starting_with(prefix(pattern), self._sorted)
        return Cell([pattern]).select(candidates) if candidates else []

    def contents(self, pattern: str) -> str | None:
        """Returns a digest of the files that match, or None if none does. A link counts as its file."""
        if is_literal(pattern):
            file = self._behind(show(pattern))
            return f"{file.digest}{'+x' * file.executable}" if file else None
        if pattern not in self._contents:
            found = [(path, *file.dump()) for path in self.select(pattern) if (file := self._behind(path))]
            self._contents[pattern] = digest(canonical(found)) if found else None
        return self._contents[pattern]

    def _behind(self, path: str) -> File | None:
        return (links.follow(path, self.tree.get) if self._has_links else None) or self.tree.get(path)

    def hint(self, pattern: str) -> str:
        """Returns a sentence on why a pattern may have matched nothing."""
        if not is_literal(pattern) and self.select(f"**/{pattern}"):
            return f" Globs start at the source's root: did you mean {quote('**/' + pattern)}?"
        if re.search(r"\{.*,.*\}|\?", pattern):
            return " Only * and ** are special in a glob."
        close = suggest(show(pattern), self.tree) if is_literal(pattern) else ""
        return close or " A snapshot leaves out what .gitignore or exclude names, and links that lead out."
