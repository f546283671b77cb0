"""Presents the output under check in its stored bytes, the same whether just collected or laid again."""

from collections.abc import Sequence
from dataclasses import dataclass

from coordination.rules import links
from coordination.rules.cells import Cell
from coordination.rules.files import Change, File, Read, Tree

SHOWN = 10  # entries of a list in a reason


@dataclass(frozen=True)
class Failure:
    cause: str
    reason: str
    broken: bool = False


class Subject:
    def __init__(self, laid: Tree, changes: Sequence[Change], cell: Cell, read: Read) -> None:
        self.laid = laid  # with or without the changes
        self.changes = {change.path: change for change in changes}
        self.cell = cell
        self.read = read
        self.written = sorted(change.path for change in changes if change.after)

    def before(self, path: str) -> File | None:
        laid = self.laid.get(path)
        if not (change := self.changes.get(path)):
            return laid
        if laid and laid.digest == change.before:
            return laid
        return File(change.before, bool(laid and laid.executable)) if change.before else None

    def given(self, pattern: str) -> list[str]:
        """Returns the files that match, among those that the order started with."""
        wanted = Cell([pattern])
        return sorted(links.followed({*wanted.select(self.laid), *wanted.select(self.changes)}, self.before))

    def after(self, path: str) -> File | None:
        return change.file if (change := self.changes.get(path)) else self.laid.get(path)

    def content(self, path: str) -> bytes:
        file = links.follow(path, self.after)
        return self.read(file.digest) if file else b""

    def files(self, pattern: str | None) -> list[str]:
        """Returns the files that a check reads: the output's that match, or else existing ones that do."""
        if pattern is None:
            return self._readable(self.written if self.changes else self.cell.select(self.laid))
        wanted = Cell([pattern])
        return self._readable(wanted.select(self.written)) or self._readable(wanted.select(self.laid))

    def _readable(self, paths: Sequence[str]) -> list[str]:
        """Returns those of the paths that are regular files, or links to one."""
        return list(links.followed(paths, self.after))


def listed(entries: Sequence[str]) -> str:
    more = [f"and {len(entries) - SHOWN:,} more"] if len(entries) > SHOWN else []
    return "".join(f"\n- {entry}" for entry in [*entries[:SHOWN], *more])
