"""Decides which of a source's symbolic links a snapshot keeps."""

import os
import posixpath
from collections.abc import Callable
from pathlib import Path

from coordination.plans.sources.source import Source
from coordination.rules import links
from coordination.rules.files import File

LEADS_OUT = "Symbolic links that lead out of the source, or in a circle,"
LEADS_TO_PRIVATE = "Symbolic links to private files"


def keep_links(source: Source, root: Path, is_private: Callable[[str], bool]) -> dict[str, File]:
    """Returns the links that stay inside, in the form that a tree may hold. The others are left out."""
    found = {path: links.link_to(_relative(root, path, target)) for path, target in source.links.items()}
    kept = {}
    for path, file in sorted(found.items()):
        if (real := links.resolve(path, found.get)) is None:
            source.leave_out(path, LEADS_OUT)
        elif is_private(real):
            source.leave_out(path, LEADS_TO_PRIVATE)
        else:
            try:
                kept[path] = _as_written_or_direct(path, file, real)
            except ValueError as error:
                source.leave_out(path, f"Symbolic links where {error}")
    return kept


def _relative(root: Path, path: str, target: str) -> str:
    """Rewrites an absolute target inside the source, which would lead to the person's own copy."""
    if not os.path.isabs(target) or not (real := Path(os.path.realpath(target))).is_relative_to(root):
        return target
    return _from(path, real.relative_to(root).as_posix())


def _as_written_or_direct(path: str, file: File, real: str) -> File:
    try:
        links.check_link(path, file.link)
    except ValueError:
        file = links.link_to(_from(path, real))
        links.check_link(path, file.link)
    return file


def _from(path: str, real: str) -> str:
    """Returns the shortest target that leads from a link's folder to this path."""
    return posixpath.relpath(f"/{real}", posixpath.dirname(f"/{path}"))
