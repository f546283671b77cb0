"""Renders the lines that differ between two texts, with the changed part of each line marked."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

CONTEXT = 3  # lines
COMPARED = 3000  # lines, from the first that differs. Matching takes quadratic time at worst.
ROWS = 400
WIDTH = 1000  # characters of a line


class Row(NamedTuple):
    kind: str
    old: int | str
    new: int | str
    sign: str
    text: str


def gap(text: str) -> Row:
    return Row("gap", "", "", "", text)


def diff(before: str, after: str, remark: str = "") -> SafeString:
    if before.endswith("\n") and after.endswith("\n"):  # where only one does, that shows as a change
        before, after = before[:-1], after[:-1]
    rows = list(islice(_rows(before.split("\n"), after.split("\n")), ROWS + 1))
    if len(rows) > ROWS:
        rows[-1] = gap("More changes follow. Download the file to see them all.")
    cells = '<tr class="{}"><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>'
    rows = [*([gap(remark)] if remark else []), *(rows or [gap("The text is the same.")])]
    body = format_html_join("", cells, rows)
    return format_html('<table class="diff" role="presentation">{}</table>', body)


def _rows(old: list[str], new: list[str]) -> Iterator[Row]:
    skipped = max(_alike(old, new) - CONTEXT, 0)
    old, new = old[skipped:], new[skipped:]
    if (end := _alike(old[::-1], new[::-1]) - CONTEXT) > 0:
        old, new = old[:-end], new[:-end]
    matcher = SequenceMatcher(None, old[:COMPARED], new[:COMPARED])
    for number, group in enumerate(matcher.get_grouped_opcodes(CONTEXT)):
        if number:
            yield gap("⋯")
        for tag, a, a_end, b, b_end in group:
            yield from _block(tag, old[a:a_end], new[b:b_end], skipped + a + 1, skipped + b + 1)
    if max(len(old), len(new)) > COMPARED:
        yield gap("The rest was not compared. Download the file to see it all.")


def _alike(one: Sequence[str], other: Sequence[str]) -> int:
    """Returns how many lines, or characters, both start with."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))


def _block(tag: str, old: list[str], new: list[str], a: int, b: int) -> Iterator[Row]:
    if tag == "equal":
        yield from (Row("same", a + n, b + n, "", _clipped(line)) for n, line in enumerate(old))
        return
    paired = len(old) == len(new)
    for n, line in enumerate(old):
        yield Row("removed", a + n, "", "−", _marked(line, new[n], "del") if paired else _clipped(line))
    for n, line in enumerate(new):
        yield Row("added", "", b + n, "+", _marked(line, old[n], "ins") if paired else _clipped(line))


def _marked(line: str, other: str, tag: str) -> SafeString:
    start = _alike(line, other)
    end = len(line) - _alike(line[start:][::-1], other[start:][::-1])
    lead = line[:start] if start <= WIDTH else "…" + line[start - WIDTH : start]
    changed = _clipped(line[start:end].replace("\r", "␍"))
    return format_html("{0}<{1}>{2}</{1}>{3}", lead, tag, changed, _clipped(line[end:]))


def _clipped(line: str) -> str:
    return line.removesuffix("\r") if len(line) <= WIDTH else line[:WIDTH] + "…"
