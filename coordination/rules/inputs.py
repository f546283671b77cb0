"""Says which files an output is compared with. Flags and checks both ask here, so they agree."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from coordination.rules.decoding import NotText, decode
from coordination.rules.limits import MB

MOST_MATCHES = 20  # a pattern in `reads` that matches more files is background, and not one order's input
INPUT_BYTES = 4 * MB  # so is a larger file


def own_reads(reads: Iterable[str], select: Callable[[str], Sequence[str]]) -> Iterator[str]:
    """Yields the paths that an order reads as its own input. `select` gives a pattern's matches."""
    for pattern in reads:
        if len(matches := select(pattern)) <= MOST_MATCHES:
            yield from matches


def has_row(variables: Mapping[str, object]) -> bool:
    """Returns whether an order has a row of a table, which is its input if it has no files."""
    return any(isinstance(value, dict) for value in variables.values())


def as_texts(files: Iterable[tuple[str, bytes]]) -> dict[str, str]:
    """Returns the texts by path, and leaves out the files that are not text."""
    texts = {}
    for path, data in files:
        with suppress(NotText):
            texts[path] = decode(data).text
    return texts
