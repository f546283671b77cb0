"""Turns a source's .gitignore files into one list of patterns."""

import re

from coordination.plans.spec.values import UNSTORABLE
from coordination.rules import gitignore

CACHES = ["__pycache__/"]


def rooted(folder: str, data: bytes) -> list[str]:
    """Returns the patterns of a folder's .gitignore, rewritten to mean the same at the root."""
    lines = re.split(r"\r?(?:\n|\Z)", data.decode("utf-8-sig", "replace"))
    lines = [line for line in lines if not UNSTORABLE.search(line) and gitignore.parse(line)]
    if not folder:
        return lines
    start = "/" + re.sub(r"([\\*?\[\]])", r"\\\1", folder)
    patterns = []
    for line in lines:
        sign, body = ("!", line[1:]) if line.startswith("!") else ("", line)
        anchored = "/" in body.rstrip(" ")[:-1]
        patterns.append(f"{sign}{start}/{body.removeprefix('/')}" if anchored else f"{sign}{start}/**/{body}")
    return patterns
