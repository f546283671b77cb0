"""Takes the snapshot: the source's files at the moment of submission, by digest."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from coordination.errors import Refused
from coordination.plans.errors import Mistake, at
from coordination.plans.paths import with_contents
from coordination.plans.reading import PlanFile
from coordination.plans.sources import lfs
from coordination.plans.sources.commits import open_commit, unchanged_between
from coordination.plans.sources.folders import find_private, open_folder
from coordination.plans.sources.ignores import CACHES
from coordination.plans.sources.linking import keep_links
from coordination.plans.sources.private import Private, is_template
from coordination.plans.sources.source import Source
from coordination.plans.spec.values import UNSTORABLE
from coordination.rules import gitignore, links
from coordination.rules.files import File, Read, Tree, digest
from coordination.rules.text import quote, some

BEGAN_PLAIN = (
    "This job began with Wavecard 0.1.0, which left out links and submodules, and converted nothing for "
    ".gitattributes or Git LFS. It goes on that way so that nothing is redone, which affects {}. "
    "A job under another name reads them as git does."
)


@dataclass(frozen=True)
class Snapshot:
    tree: dict[str, File]
    read: Read  # from the source itself, so it refuses a file that has changed since
    ignore: list[str]  # as in a .gitignore at the root
    hidden: list[str]  # absolute paths that agents must not read
    commit: str
    prefix: str  # the source's folder inside its repository, with no slash at either end
    warnings: list[str]


def take_snapshot(file: PlanFile, leave_out: Iterable[Path] = (), *, plain: bool = False) -> Snapshot:
    """Reads the plan's source. With `plain` it does so as 0.1.0 did, for a job which that version began."""
    root, spec = file.source, file.plan.source
    skipped = {str(file.path), *(os.path.realpath(path) for path in [file.path, *leave_out])}
    with file.placing_mistakes():
        private = Private(spec.exclude)
        for index, pattern in enumerate(file.plan.ignore):
            if not gitignore.parse(pattern):
                raise Mistake(f"{quote(pattern)} is not a pattern as .gitignore has them.", "ignore", index)
        with at("source"):
            inside = {path for path in skipped if Path(path).is_relative_to(root)}
            source, tree = _read(file, private, inside, plain)
    found = find_private(root, private, skipped)
    return Snapshot(
        tree,
        _reader(source, tree),
        [*CACHES, *source.ignore, *file.plan.ignore],
        _hidden(root, found),
        source.commit,
        source.prefix,
        [*source.warnings, *_left_out(source), *_unused(private, found)],
    )


def without_unseen_templates(
    root: Path, tree: Tree, commit: str, earlier: Tree, earlier_commit: str
) -> tuple[Tree, list[str]]:
    """Returns the tree without unchanged `.env` templates that the job began without, and warnings.

    Version 0.1.0 left them all out, and taking one in would redo every order whose globs match it.
    """
    new = [path for path in tree if path not in earlier and is_template(path)]
    unseen = unchanged_between(root, earlier_commit, commit, new) if new and commit and earlier_commit else []
    if not unseen:
        return tree, []
    warning = (
        f"This job began without {some(map(quote, unseen))}, and goes on that way so that nothing is redone. "
        "A job under another name starts with every committed template."
    )
    return {path: file for path, file in tree.items() if path not in unseen}, [warning]


def _read(file: PlanFile, private: Private, skipped: set[str], plain: bool) -> tuple[Source, dict[str, File]]:
    root, spec = file.source, file.plan.source
    if not os.path.isdir(root):
        raise ValueError(f"The source {root} is not a folder.")
    if str(root) in skipped:
        raise ValueError(f"The source {root} is Wavecard's own home. Keep the two apart.")
    try:
        source = (
            open_commit(root, spec.ref, private, skipped, plain)
            if spec.git
            else open_folder(root, private, skipped)
        )
        tree, pointers = {}, []
        for path, executable in sorted(source.executable.items()):
            tree[path] = File(digest(data := source.load(path)), executable)
            if not spec.git and lfs.pointer_in(data) and lfs.is_used_above(root / path):
                pointers.append(path)
    except OSError as error:
        raise ValueError(
            f"{error.filename} cannot be read: {error.strerror}. Exclude it, or fix it."
        ) from None
    linked = keep_links(source, root, private.covers_committed if spec.git else private.covers)
    if plain:
        if affected := sorted({*linked, *pointers, *source.passed_over}):
            source.warnings.append(BEGAN_PLAIN.format(some(map(quote, affected))))
        return source, tree
    if pointers:
        raise ValueError(
            f"Git LFS has not downloaded {some(map(quote, pointers))}: only pointers are there. "
            "Run `git lfs pull`, or exclude them."
        )
    return source, tree | linked


def _reader(source: Source, tree: dict[str, File]) -> Read:
    """Returns a function that reads a file by its digest, and refuses one that has changed since."""
    paths = {file.digest: path for path, file in tree.items()}

    def read(wanted: str) -> bytes:
        if target := tree[paths[wanted]].link:
            return links.describe(target)
        try:
            data = source.load(paths[wanted])
        except OSError:
            data = None
        if data is None or digest(data) != wanted:
            raise Refused(f"{quote(paths[wanted])} changed while the source was being read. Try again.")
        return data

    return read


def _hidden(root: Path, found: list[str]) -> list[str]:
    """Returns the absolute paths to hide from agents: the private ones, and the files that they link to."""
    paths = [str(root / path) for path in found]
    targets = [os.path.realpath(path) for path in paths if os.path.isfile(path)]  # of a linked .env
    # A name that cannot be stored is hidden by hiding its folder.
    return sorted(
        {
            path[: path.rindex("/", 0, odd.start())] if (odd := UNSTORABLE.search(path)) else path
            for path in paths + targets
        }
    )


def _left_out(source: Source) -> list[str]:
    return [f"{what} are left out: {some(map(quote, paths))}." for what, paths in source.left_out.items()]


def _unused(private: Private, found: list[str]) -> list[str]:
    """Returns a warning for each `exclude` that matches nothing: a typo shows agents what it should hide."""
    return [
        f"exclude: {quote(pattern)} matches nothing. Globs start at the source's root."
        for pattern in private.patterns
        if not with_contents([pattern.removesuffix("/**")]).select(found)
    ]
