"""Compares a job's changes with the commit that a branch starts from, and converts them for it.

The commit has more than the snapshot: private files, links that lead out, the plan, and merged exports.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from coordination import git
from coordination.db import store
from coordination.errors import Refused
from coordination.models import Job
from coordination.plans.sources import lfs
from coordination.plans.sources.checkouts import Checkout
from coordination.results import disk, exports
from coordination.rules import limits, links
from coordination.rules.cells import starting_with
from coordination.rules.files import Change, File, digest

Version = tuple[str, str]  # a path, and a digest


class Committed:
    def __init__(self, job: Job) -> None:
        self._job, self._source = job, store.source(job)
        self._base = self._checkout(self._source.commit)
        self._entries = self._base.entries
        self.blobs: dict[Version, str] = {}  # git's ids for the files that `convert` has stored

    def convert(self, changes: Sequence[Change]) -> None:
        """Stores the files that git converts, as `git add` would. A job that read them raw writes them so."""
        if self._source.plain or not changes:
            return
        converter = self._checkout(self._source.commit).converter
        rules = {each.path: each for each in changes if PurePosixPath(each.path).name == ".gitattributes"}
        versions = [(each.path, each.after) for each in changes if each.after and not each.link]
        try:
            if rules:  # the job's own count too
                converter.forget(rules)
                list(converter.check_in((p, store.read(c.after)) for p, c in rules.items() if c.after))
            attributes = converter.attributes(path for path, _ in versions)
            large = {path for path, found in attributes.items() if found.get("filter") == "lfs"}
            versions = [
                (p, name) for p, name in versions if p in large or converter.may_change_in(attributes[p])
            ]
            files = ((path, store.read(name)) for path, name in versions)
            stored = ((p, lfs.put(converter.lfs_store, data) if p in large else data) for p, data in files)
            self.blobs = dict(zip(versions, converter.check_in(stored), strict=True))
        except git.Failed as error:
            raise Refused(
                f"No branch was written, as git cannot convert a file as .gitattributes asks:\n{error.said}\n"
                "Redo that order or fix it by hand, or export to a folder."
            ) from None

    def checked_out(self, commit: str) -> dict[str, str]:
        """Returns the digests that the converted files have in a checkout of this later commit."""
        if not self.blobs:
            return {}
        later = self._checkout(commit)
        later.convert(paths := later.entries.keys() & {path for path, _ in self.blobs})
        return {path: name for path in sorted(paths) for name in _digests(later, path)[:1]}

    def merged(self, changes: Sequence[Change]) -> set[str]:
        """Returns the paths whose last change is in the commit, but not yet in the snapshot."""
        return {path for path, last in {each.path: each for each in changes}.items() if self._is_merged(last)}

    def _is_merged(self, change: Change) -> bool:
        entry, tree, file = self._entries.get(change.path), self._source.tree, change.file
        if file is None or entry is None:
            return file is None and change.path in tree and entry is None
        blob = self.blobs.get((change.path, file.digest)) or git.blob_id(content(file), len(entry.id))
        return (entry.mode, entry.id) == (git.mode(file), blob) and tree.get(change.path) != file

    def blocked(self, changes: Sequence[Change]) -> dict[str, str]:
        """Returns the paths whose changes cannot go on the branch, with the reason."""
        unseen = self._entries.keys() - self._seen(changes)
        ordered, blocked, final = sorted(unseen), {}, {each.path: each for each in changes}
        for path in sorted(final):
            above = [str(folder) for folder in PurePosixPath(path).parents if str(folder) in unseen]
            if path in unseen:
                blocked[path] = exports.NEVER_SEEN
            elif above and self._entries[above[0]].mode == git.SUBMODULE:
                blocked[path] = f"it is in the submodule {above[0]}, which is a repository of its own"
            elif in_the_way := above or starting_with(f"{path}/", ordered):
                blocked[path] = f"it would replace {in_the_way[0]}, which this job never saw"
            elif final[path].link and self._leads_out(path, final, unseen):
                blocked[path] = disk.LEADS_OUT
        return blocked

    def _leads_out(self, link: str, final: Mapping[str, Change], unseen: Collection[str]) -> bool:
        def find(path: str) -> File | None:
            if path in final and path not in unseen:
                return final[path].file
            return links.link_to(target) if (target := self._base.link(path)) else None

        return links.resolve(link, find) is None

    def _seen(self, changes: Sequence[Change]) -> set[str]:
        """Returns the changed paths at which the commit has a version that an order started from or made."""
        versions: dict[str, set[str | None]] = defaultdict(set)
        for each in changes:
            versions[each.path] |= {each.before, each.after}
        touched = self._entries.keys() & versions.keys()
        for place in self._job.exports:
            for path, left in exports.recorded(self._job, place).items():
                versions[path].update(left)
        if touched:
            self._base.convert(touched)
        return {path for path in touched if versions[path].intersection(_digests(self._base, path))}

    def _checkout(self, commit: str) -> Checkout:
        return Checkout(Path(self._source.folder), commit, self._source.prefix)


def content(file: File) -> bytes:
    """Returns what git stores for a link, or for a file that it does not convert."""
    return file.link.encode() or store.read(file.digest)


def _digests(checkout: Checkout, path: str) -> list[str]:
    """Returns the digests that a snapshot may have for this path: as it is checked out, and then raw."""
    entry, pointer = checkout.entries[path], checkout.pointers.get(path)
    if entry.mode != git.SUBMODULE and entry.size <= limits.FILE_BYTES:
        with suppress(OSError):
            return [pointer.oid if pointer else digest(checkout.load(path)), digest(checkout.blob(path))]
    return []
