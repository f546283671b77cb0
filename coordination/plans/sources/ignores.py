"""What a snapshot leaves out."""

import re

from pathspec import GitIgnoreSpec

from coordination.plans.errors import at
from coordination.plans.paths import pattern_of, with_contents
from coordination.plans.spec.values import UNSTORABLE
from coordination.rules.cells import Cell

CACHES = ["__pycache__/"]


class Private:
    """The `.env*` files, and what the plan's `exclude` names."""

    def __init__(self, exclude: list[str]) -> None:
        self.patterns = []
        for index, source in enumerate(exclude):
            with at("source", "exclude", index):
                self.patterns.append(pattern_of(source))
        self._files = with_contents(["**/.env*", *self.patterns])
        self._folders = Cell(pattern.removesuffix("/**") for pattern in self.patterns)

    def covers(self, path: str, *, folder: bool = False) -> bool:
        return self._files.covers(path) or (folder and self._folders.covers(path))


def is_pattern(line: str) -> bool:
    try:
        return any(pattern.include is not None for pattern in GitIgnoreSpec.from_lines([line]).patterns)
    except (ValueError, re.error):
        return False


def rooted(folder: str, data: bytes) -> list[str]:
    """The patterns of a folder's .gitignore, rewritten to mean the same at the root."""
    lines = re.split(r"\r?\n", data.decode("utf-8-sig", "replace"))
    lines = [line for line in lines if not UNSTORABLE.search(line) and is_pattern(line)]  # as git skips them
    if not folder:
        return lines
    start = "/" + re.sub(r"([\\*?\[\]])", r"\\\1", folder)
    patterns = []
    for line in lines:
        sign, body = ("!", line[1:]) if line.startswith("!") else ("", line)
        anchored = "/" in body.rstrip(" ")[:-1]
        patterns.append(f"{sign}{start}/{body.removeprefix('/')}" if anchored else f"{sign}{start}/**/{body}")
    return patterns
