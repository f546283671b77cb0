"""Files by content: trees, and the outputs that change them.

An output names the outputs that it started from, as a commit names its parents. So one digest stands
for the changes and for everything under them, and an order's workbench follows from its bases alone.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def canonical(value: object) -> bytes:
    """Returns the one JSON spelling of a value, so that equal values have equal digests."""
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


class File(NamedTuple):
    digest: str
    executable: bool = False
    link: str = ""  # the target, if it is a symbolic link: see `links`

    def dump(self) -> tuple[object, ...]:
        """Returns its fields as they are stored, and as digests cover them."""
        return self if self.link else self[:2]


Tree = Mapping[str, File]  # by relative path, with forward slashes
Read = Callable[[str], bytes]  # from a digest to its bytes


class Change(NamedTuple):
    path: str
    before: str | None  # None: the file is new
    after: str | None  # None: the file was deleted
    executable: bool = False
    link: str = ""

    @property
    def file(self) -> File | None:
        """What it leaves at its path."""
        return None if self.after is None else File(self.after, self.executable, self.link)

    def dump(self) -> dict[str, object]:
        return {name: value for name, value in self._asdict().items() if value or name != "link"}


@dataclass(frozen=True)
class Output:
    changes: tuple[Change, ...] = ()
    bases: tuple[str, ...] = ()

    def encode(self) -> bytes:
        changes = sorted(self.changes, key=lambda change: change.path)
        return canonical({"bases": sorted(self.bases), "changes": [change.dump() for change in changes]})

    @classmethod
    def decode(cls, data: bytes) -> Self:
        fields = json.loads(data)
        return cls(tuple(Change(**change) for change in fields["changes"]), tuple(fields["bases"]))


def digest_at(tree: Tree, path: str) -> str | None:
    """Returns the digest of the file at this path or, as in a `Change`, None where there is no file."""
    return tree[path].digest if path in tree else None


def changed(tree: Tree, changes: Iterable[Change]) -> dict[str, File]:
    """Returns a copy of the tree with these changes applied."""
    result = dict(tree)
    for change in changes:
        if file := change.file:
            result[change.path] = file
        else:
            result.pop(change.path, None)
    return result


def history(heads: Iterable[str], load: Callable[[list[str]], Mapping[str, Output]]) -> list[Change]:
    """Returns the changes of these outputs and of all their bases, each after those it started from."""
    heads = list(heads)
    outputs: dict[str, Output] = {}
    unseen = heads
    while unseen:
        outputs.update(found := load(unseen))
        unseen = list({base for output in found.values() for base in output.bases} - outputs.keys())

    changes: list[Change] = []
    entered: set[str] = set()
    stack = [(head, False) for head in heads]  # not recursive: a queue of writers can be thousands deep
    while stack:
        name, leaving = stack.pop()
        if leaving:
            changes.extend(outputs[name].changes)
        elif name not in entered:
            entered.add(name)
            stack.append((name, True))
            stack.extend((base, False) for base in outputs[name].bases)
    return changes


def chained(previous: str, line: object) -> str:
    """Returns the hash of an event, given the hash of the one before."""
    return digest(previous.encode() + canonical(line))
