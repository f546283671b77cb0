"""Compares a job's changes with the commit that a branch starts from.

The commit has more than the snapshot: private files, links, submodules, the plan, and merged exports.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from coordination import git
from coordination.db import store
from coordination.models import Job
from coordination.results import exports
from coordination.rules.cells import starting_with
from coordination.rules.files import Change


class Entry(NamedTuple):
    mode: str
    kind: str
    id: str

    def has_contents(self, data: bytes) -> bool:
        return self.mode.startswith("100") and self.id == git.blob_id(data, len(self.id))


class Committed:
    def __init__(self, job: Job) -> None:
        self._job, self._source = job, store.source(job)
        listing = git.git(Path(self._source.folder), "ls-tree", "-r", "-z", self._source.commit)
        lines = (line.partition("\t") for line in listing.split("\0")[:-1])
        self._entries = {path: Entry(*fields.split()) for fields, _, path in lines}

    def merged(self, changes: Sequence[Change]) -> set[str]:
        """Returns the paths whose last change is in the commit, but not yet in the snapshot."""
        return {path for path, last in {each.path: each for each in changes}.items() if self._is_merged(last)}

    def _is_merged(self, change: Change) -> bool:
        entry, tree = self._entries.get(change.path), self._source.tree
        if change.after is None or entry is None:
            return change.after is None and change.path in tree and entry is None
        same = entry.mode == git.mode(change.executable) and entry.has_contents(store.read(change.after))
        return same and tree.get(change.path) != (change.after, change.executable)

    def blocked(self, changes: Sequence[Change]) -> dict[str, str]:
        """Returns the paths whose changes would replace something that the job never saw, with the reason."""
        unseen = self._entries.keys() - self._seen(changes)
        ordered, blocked = sorted(unseen), {}
        for path in sorted({each.path for each in changes}):
            above = [str(folder) for folder in PurePosixPath(path).parents if str(folder) in unseen]
            if path in unseen:
                blocked[path] = exports.NEVER_SEEN
            elif in_the_way := above or starting_with(f"{path}/", ordered):
                blocked[path] = f"it would replace {in_the_way[0]}, which this job never saw"
        return blocked

    def _seen(self, changes: Sequence[Change]) -> set[str]:
        """Returns the changed paths at which the commit has a version that an order started from or made."""
        versions = [(each.path, digest) for each in changes for digest in (each.before, each.after)]
        touched = self._entries.keys() & {each.path for each in changes}
        for place in self._job.exports:
            versions += [(p, each) for p, left in exports.recorded(self._job, place).items() for each in left]
        paths = defaultdict(set)
        for path, digest in versions:
            if digest and path in touched:
                paths[digest].add(path)
        stored = store.fetch_found(paths)
        return {
            path
            for digest, data in stored
            for path in paths[digest]
            if self._entries[path].has_contents(data)
        }
