"""Follows the symbolic links of a tree, and says which links a tree may hold.

A link in a tree is relative, has `..` only at its start, and climbs no higher than the root. The folders
above it are real ones, so such links stay inside whatever others they are joined with.
"""

import posixpath
from collections.abc import Callable, Iterable
from itertools import dropwhile

from coordination.rules.cells import check_path
from coordination.rules.files import File, digest

HOPS = 32  # links in a row, as on macOS

Find = Callable[[str], File | None]  # what a tree has at exactly this path


def describe(target: str) -> bytes:
    """Returns the bytes that are stored for a link, and that pages, diffs and the ledger show."""
    return f"A symbolic link to {target}\n".encode(errors="surrogateescape")


def link_to(target: str) -> File:
    return File(digest(describe(target)), link=target)


def check_link(path: str, target: str) -> None:
    """Raises ValueError, with the cause, unless a tree may hold this link at this path."""
    if target.startswith("/"):
        raise ValueError("its target is absolute, and must be relative to the link")
    names = [name for name in target.split("/") if name not in ("", ".")]
    down = list(dropwhile(lambda name: name == "..", names))
    if len(names) - len(down) > path.count("/"):
        raise ValueError("it leads out of the source")
    if ".." in down:
        raise ValueError("'..' after a name could lead out of the source, so name its target directly")
    if down:
        check_path("/".join(down))


def resolve(path: str, find: Find) -> str | None:
    """Returns the path that this one leads to, which need not exist. None: it leads out, or in a circle."""
    real: list[str] = []
    ahead, hops = path.split("/")[::-1], 0
    while ahead:
        if (name := ahead.pop()) == "..":
            if not real:
                return None
            real.pop()
        elif name not in ("", "."):
            if (file := find("/".join([*real, name]))) and file.link:
                if (hops := hops + 1) > HOPS or posixpath.isabs(file.link):
                    return None
                ahead += file.link.split("/")[::-1]
            else:
                real.append(name)
    return "/".join(real)


def follow(path: str, find: Find) -> File | None:
    """Returns the regular file that a path leads to, if there is one."""
    if (file := find(path)) and not file.link:
        return file
    real = resolve(path, find)
    return find(real) if real else None


def followed(paths: Iterable[str], find: Find) -> dict[str, str]:
    """Returns, for each of these paths that leads to a regular file, the digest of that file."""
    return {path: file.digest for path in paths if (file := follow(path, find))}


def passed(path: str, find: Find) -> list[str]:
    """Returns the links that a path leads through, and then the file at its end."""
    found = []

    def noting(each: str) -> File | None:
        if file := find(each):
            found.append(each)
        return file

    resolve(path, noting)
    return found
