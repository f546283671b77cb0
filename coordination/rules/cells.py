r"""Matches and compares cells: the paths that an order may write.

In a pattern, `*` is any run of characters within one name, and `**`, as a whole name, is any number of
folders (at the end: everything below). `\*` is a star and `\\` a backslash. Nothing else is special.
"""

import re
from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from operator import eq
from typing import Generic, TypeVar

T = TypeVar("T")

NAME_BYTES = 255
PATH_BYTES = 2048  # leaves room for the workbench's own path, and fits a PostgreSQL index
TOKEN = re.compile(r"\\[\\*]|\*+|.", re.DOTALL)

# A sequence with wildcards is kept as the runs between them: `a*b` is ["a", "b"], and `*` is ["", ""].
Name = list[str]
Glob = list[list[Name]]


def escape(text: str) -> str:
    """Returns the pattern that matches exactly this text."""
    return text.replace("\\", "\\\\").replace("*", "\\*")


def show(pattern: str) -> str:
    """Returns a pattern without its escapes. For a literal pattern, that is its path."""
    return re.sub(r"\\([\\*])", r"\1", pattern) if "\\" in pattern else pattern


def is_literal(pattern: str) -> bool:
    return "*" not in pattern or len(_runs(pattern)) == 1


def prefix(pattern: str) -> str:
    """Returns the plain text that every matching path starts with."""
    return _runs(pattern)[0]


def check_path(path: str) -> None:
    """Raises ValueError, with the cause, unless a workbench can hold a file at this path."""
    if not path:
        raise ValueError("the path is empty")
    if "\0" in path:
        raise ValueError("the path holds a NUL character")
    if path.startswith("/"):
        raise ValueError("the path is absolute, and must be relative to the source")
    try:
        data = path.encode()
    except UnicodeEncodeError:
        raise ValueError("the path is not valid UTF-8") from None
    names = data.lower().split(b"/")
    if b".." in names:
        raise ValueError("the path holds '..', which could leave the workbench")
    if b"" in names or b"." in names:
        raise ValueError("the path has a part that is empty or '.'")
    if b".git" in names:
        raise ValueError("the path is inside .git")
    if len(data) > PATH_BYTES:
        raise ValueError(f"the path is longer than {PATH_BYTES} bytes")
    if len(data) > NAME_BYTES and max(map(len, names)) > NAME_BYTES:
        raise ValueError(f"a name in the path is longer than {NAME_BYTES} bytes")


class Cell:
    def __init__(self, patterns: Iterable[str]) -> None:
        self.patterns = list(dict.fromkeys(patterns))
        self.literals = [show(pattern) for pattern in self.patterns if is_literal(pattern)]
        self._named = set(self.literals)
        self._globs = [pattern for pattern in self.patterns if not is_literal(pattern)]

    def __repr__(self) -> str:
        return f"Cell({self.patterns!r})"

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        return re.compile("|".join(map(_translate, self._globs)))

    def names(self, path: str) -> bool:
        """Returns whether a pattern without wildcards names this path."""
        return path in self._named

    def covers(self, path: str) -> bool:
        return path in self._named or bool(self._globs and self._regex.fullmatch(path + "/"))

    def overlaps(self, other: "Cell") -> bool:
        """Returns whether both could write one path, or one names a file where the other needs a folder."""
        return any(_overlap(mine, theirs) for mine in self.patterns for theirs in other.patterns)

    def select(self, paths: Collection[str]) -> list[str]:
        """Returns the paths among these that the cell covers, sorted."""
        if not self._globs and isinstance(paths, Mapping | set | frozenset):
            return sorted(path for path in self._named if path in paths)
        return sorted(filter(self.covers, paths))


class Index(Generic[T]):
    """Values by pattern. Only patterns whose plain prefixes agree are ever compared."""

    def __init__(self) -> None:
        self._entries: dict[str, dict[str, T]] = {}  # by prefix, then by pattern
        self._prefixes: list[str] = []  # sorted
        self._lengths: set[int] = set()

    def put(self, pattern: str, value: T) -> None:
        start = prefix(pattern)
        if start not in self._entries:
            self._entries[start] = {}
            insort(self._prefixes, start)
            self._lengths.add(len(start))
        self._entries[start][pattern] = value

    def overlapping(self, pattern: str) -> Iterator[T]:
        """Yields the value of every pattern that overlaps this one."""
        start = prefix(pattern)
        below = start + ("/" if is_literal(pattern) else "")
        shorter = [start[:length] for length in self._lengths if length < len(below)]
        for key in [*filter(self._entries.__contains__, shorter), *starting_with(below, self._prefixes)]:
            for other, value in self._entries[key].items():
                if _overlap(pattern, other):
                    yield value


def starting_with(start: str, ordered: list[str]) -> list[str]:
    """Returns the texts of a sorted list that have this start."""
    first = last = bisect_left(ordered, start)
    while last < len(ordered) and ordered[last].startswith(start):
        last += 1
    return ordered[first:last]


def _runs(pattern: str) -> Name:
    """Splits a pattern at its stars, and unescapes the text between them."""
    if "\\" not in pattern:
        return pattern.split("*")
    runs = [""]
    for token in TOKEN.findall(pattern):
        if token[0] == "*":
            runs.append("")
        else:
            runs[-1] += token[-1]
    return runs


@lru_cache(maxsize=4096)
def _parse(pattern: str) -> Glob:
    names = pattern.split("/")
    if names[-1] == "**":
        names.append("*")
    glob: Glob = [[]]
    for name in names:
        if name == "**":
            glob.append([])
        else:
            glob[-1].append(_runs(name))
    return glob


def _translate(pattern: str) -> str:
    """Returns a regex that matches the pattern's paths, each with a slash added at its end."""
    names = [
        "".join(_join([re.escape(run) for run in name], "[^/]") + "/" for name in run)
        for run in _parse(pattern)
    ]
    return _join(names, "(?:[^/]*/)")


def _join(runs: list[str], anything: str) -> str:
    # The earliest place for an inner run is always as good as a later one. Atomic groups keep the
    # regex from trying the others, which would take exponential time.
    if len(runs) == 1:
        return runs[0]
    inner = "".join(f"(?>{anything}*?{run})" for run in runs[1:-1])
    return f"{runs[0]}{inner}{anything}*{runs[-1]}"


@lru_cache(maxsize=2**15)  # every writer of a folder is compared with the same files
def _overlap(one: str, other: str) -> bool:
    if one == other or _is_folder_of(one, other) or _is_folder_of(other, one):
        return True
    return _meet(_parse(one), _parse(other), lambda mine, theirs: _meet(mine, theirs, eq))


def _is_folder_of(one: str, other: str) -> bool:
    return is_literal(one) and prefix(other).startswith(show(one) + "/")


def _meet(one: Sequence[Sequence[T]], other: Sequence[Sequence[T]], agree: Callable[[T, T], bool]) -> bool:
    """Returns whether some sequence matches both: of characters in a name, or of names in a path."""
    if len(one) == 1:
        one, other = other, one
    if not all(map(agree, one[0], other[0])) or not all(map(agree, one[-1][::-1], other[-1][::-1])):
        return False
    if len(other) > 1:
        return True  # each side's wildcards can take in the other's inner runs
    whole = other[0]
    if len(one) == 1:
        return len(one[0]) == len(whole)
    at, end = len(one[0]), len(whole) - len(one[-1])
    for run in one[1:-1]:
        while at + len(run) <= end and not all(map(agree, run, whole[at : at + len(run)])):
            at += 1
        at += len(run)
    return at <= end
