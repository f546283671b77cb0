"""Reads an order's inputs as the text that flags and checks compare its output with."""

from collections.abc import Iterable
from typing import NamedTuple

from coordination.documents.kinds import SUFFIXES, Unreadable, kind_of, suffix
from coordination.documents.reading import read
from coordination.rules.inputs import INPUT_BYTES, as_texts


class Given(NamedTuple):
    texts: dict[str, str]  # by path
    scans: list[str]  # the paths of those that show more than their text says


def is_background(path: str, size: int) -> bool:
    """Returns whether a file is too large to be one order's input. A document's size says little of that."""
    return size > INPUT_BYTES and suffix(path) not in SUFFIXES


def read_inputs(files: Iterable[tuple[str, bytes]]) -> Given:
    given = Given({}, [])
    for path, data in files:
        if kind_of(path, data) == "image":  # it has no text, so it need not be opened
            given.scans.append(path)
            continue
        try:
            document = read(path, data)
        except Unreadable:
            document = None
        if not document:
            given.texts.update(as_texts([(path, data)]))
        elif document.text:
            given.texts[path] = document.text
        if document and document.scans:
            given.scans.append(path)
    return given
