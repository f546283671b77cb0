"""Prints text with its control characters escaped, since agents wrote much of it."""

import json
import re
import shlex
import sys
import textwrap
from collections.abc import Sequence

from coordination.rules.text import trimmed

WAITING, INTERRUPTED = 3, 130  # exit codes
WIDEST = 80  # of a table's column: a longer cell pushes only its own row aside
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    return CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def say(text: str = "", indent: int = 0) -> None:
    print(textwrap.indent(plain(text), " " * indent), flush=True)


def say_quoted(text: str, most: int) -> None:
    for line in trimmed(text, most).splitlines():
        say(f"| {line}", 4)


def complain(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def warn(*warnings: str) -> None:
    for warning in warnings:
        complain(f"Warning: {warning}")


def say_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def say_table(rows: Sequence[Sequence[object]], indent: int = 0) -> None:
    cells = [[plain(str(cell)).replace("\n", " ") for cell in row] for row in rows]
    widths = [min(max(map(len, column)), WIDEST) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip(), indent)


def command(*words: object) -> str:
    """Returns a command line that can be pasted."""
    return shlex.join(["wavecard", *map(str, words)])


def agrees(question: str) -> bool:
    return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
