"""Reads the patterns of a .gitignore file as git does."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from dulwich import wildmatch

PATTERN = re.compile(r"(?!#)(!?)((?:\\.|[^\\])*?) *", re.DOTALL)  # only an escaped space at the end counts
ESCAPE = re.compile(r"\\(.)", re.DOTALL)
MORE_STARS = re.compile(r"(?<![^/])\*{3,}(?![^/])")  # between slashes, git reads them as two


class Rule(NamedTuple):
    regex: bytes  # for a whole path, with no slash at its end
    ignores: bool
    folders_only: bool


def parse(line: str) -> Rule | None:
    """Returns a line's rule, or None if it is blank, a comment, or something that git passes over."""
    if not (found := PATTERN.fullmatch(line)) or not found[2].strip("/"):
        return None
    negation, pattern = found.groups()
    glob = ESCAPE.sub(lambda found: "/" if found[1] == "/" else found[0], pattern.removesuffix("/"))
    if glob.endswith("/") or ESCAPE.sub("", glob).endswith("\\"):
        return None
    glob = MORE_STARS.sub("**", glob)
    try:
        regex = wildmatch.translate(os.fsencode(glob.removeprefix("/")))
    except wildmatch.MalformedPattern:
        return None
    return Rule(regex if "/" in glob else b"(?:.*/)?" + regex, not negation, pattern.endswith("/"))


class Gitignore:
    """The lines of one .gitignore at the root. Paths are relative to it, with no slash at either end."""

    def __init__(self, lines: Iterable[str]) -> None:
        rules = list(filter(None, map(parse, lines)))
        self._for_folders = LastMatch(rules)
        self._for_files = LastMatch([rule for rule in rules if not rule.folders_only])

    def matches(self, path: str, *, folder: bool = False) -> bool:
        """Returns whether the entry itself is ignored: enough for a walk that skips ignored folders."""
        return (self._for_folders if folder else self._for_files).ignores(path)

    def matches_above(self, path: str) -> bool:
        """Returns whether the path is in an ignored folder, from which no negation can bring it back."""
        folders = accumulate(path.split("/")[:-1], lambda outer, name: f"{outer}/{name}")
        return any(map(self._for_folders.ignores, folders))

    def ignores(self, path: str, *, folder: bool = False) -> bool:
        return self.matches(path, folder=folder) or self.matches_above(path)


class LastMatch:
    """Rules as one regular expression, in which the last rule is tried first."""

    def __init__(self, rules: list[Rule]) -> None:
        self._rules = rules[::-1]
        self._regex = re.compile(b"|".join(rule.regex + rb"\Z()" for rule in self._rules), re.DOTALL)

    def ignores(self, path: str) -> bool:
        found = self._regex.match(os.fsencode(path))
        return bool(found and found.lastindex and self._rules[found.lastindex - 1].ignores)


@lru_cache(maxsize=64)
def compiled(lines: tuple[str, ...]) -> Gitignore:
    return Gitignore(lines)
