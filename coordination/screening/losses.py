"""Counts what an output lost of its input, in finer classes than a check does.

A step may translate the comments in its code blocks and still keep every block, or spell out small numbers
and still keep every large one. So each class has its own normal.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from coordination.screening import layout, parts

# Times, decades and ordinals, which other languages write with other digits or none.
REWRITTEN = re.compile(r"\d\d?:\d\d|\b\d\d?(?:\.\d\d)? ?[ap]\.?m\b|\b\d{1,4}(?:s|st|nd|rd|th)\b", re.I)


@dataclass(frozen=True)
class Class:
    noun: str
    verb: str
    check: str  # the value of `keeps` that covers it, if one does
    common: float  # the share of outputs that may lose some before that counts as normal


CLASSES = {
    "code-blocks": Class("code block", "lost", "code-blocks", 0.3),
    "definitions": Class("definition", "lost", "", 0.25),
    "code": Class("code block", "changed", "code-blocks", 0.25),
    "headings": Class("heading", "lost", "headings", 0.3),
    "links": Class("link", "lost", "links", 0.3),
    "placeholders": Class("placeholder", "lost", "placeholders", 0.3),
    "numbers": Class("number", "lost", "numbers", 0.25),
    "small-numbers": Class("number", "lost", "numbers", 0.03),
    "paragraphs": Class("paragraph", "lost", "", 0.12),
    "lines": Class("line", "lost", "", 0.12),
}


def losses(source: str, output: str, form: str) -> Iterator[tuple[str, int, list[str]]]:
    """Yields each class that the input has, with how many it has, and those that the output lost."""
    return (each for each in _all(source, output, form) if each[1])


def _all(source: str, output: str, form: str) -> Iterator[tuple[str, int, list[str]]]:
    if form == "code":
        wanted, kept = layout.definitions(source), layout.definitions(output)
        names = set(kept)
        gone = [name for name in wanted if name not in names]
        yield "definitions", len(wanted), gone[: max(0, len(wanted) - len(kept))]  # the others were renamed
        before, after = ([line for line in text.split("\n") if line.strip()] for text in (source, output))
        if len(set(before) & set(after)) > len(set(after)) / 2:  # an edit
            fewer = len(before) - len(after)
            yield "lines", len(before), [""] * (fewer if fewer > max(3, len(before) / 20) else 0)
        return
    if blocks := parts.code_blocks(source):
        changed = parts.lacking("code-blocks", blocks, output)
        yield "code-blocks", len(blocks), changed[: max(0, len(blocks) - len(parts.code_blocks(output)))]
        yield "code", len(blocks), changed
    for part in "headings", "links", "placeholders":
        found = parts.PARTS[part](source)
        yield part, len(found), parts.lacking(part, found, output)
    if numbers := dict.fromkeys(parts.numbers(source)).keys():
        lost = parts.lacking("numbers", list(numbers), output)
        rewritten = set(parts.NUMBER.findall(" ".join(REWRITTEN.findall(source)))) if lost else ()
        small = {number for number in numbers if number in rewritten or _is_small(number)}
        yield "numbers", len(numbers - small), [number for number in lost if number not in small]
        yield "small-numbers", len(numbers), lost
    if form == "prose" and (count := len(layout.paragraphs(source))) > 2:
        yield "paragraphs", count, [""] * (count - len(layout.paragraphs(output)))


def _is_small(number: str) -> bool:
    """Returns whether a writer might spell a number out, as with 12, 40 or 3,000."""
    digits = "".join(parts.digit_groups(number)).lstrip("0")
    return len(digits.rstrip("0")) < 2 or digits in ("11", "12")
