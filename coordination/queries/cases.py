"""Reads outputs as text, alone or with what each came from."""

from collections.abc import Iterator, Mapping, Sequence

from coordination.db import store
from coordination.db.bulk import chunks
from coordination.models import Attempt, Job
from coordination.rules.cells import Cell
from coordination.rules.files import Output
from coordination.rules.inputs import INPUT_BYTES, as_texts, own_reads
from coordination.rules.limits import KB
from coordination.screening import Case

AT_ONCE = 200  # outputs whose small files are read together
SMALL = 64 * KB

Digests = Mapping[str, str]  # by path


def cases_of(job: Job, attempts: Sequence[Attempt]) -> Iterator[Case]:
    """Yields each attempt's output with its inputs as the attempt saw them. Select `order` with them."""
    for chunk in chunks(attempts, AT_ONCE):
        outputs = _outputs([attempt.output for attempt in chunk])
        written = list(map(_written, outputs))
        given = [_given(job, attempt, output) for attempt, output in zip(chunk, outputs, strict=True)]
        files = _Files([*written, *given])
        for attempt, after, before in zip(chunk, written, given, strict=True):
            inputs = {path: name for path, name in before.items() if files.sizes.get(name, 0) <= INPUT_BYTES}
            order = attempt.order
            yield Case(
                files.texts(after), files.texts(inputs), order.variables, order.task, attempt.unread or ()
            )


def texts_of(outputs: Sequence[str]) -> Iterator[dict[str, str]]:
    """Yields the text files of each of these outputs, by path."""
    for chunk in chunks(outputs, AT_ONCE):
        written = list(map(_written, _outputs(chunk)))
        yield from map(_Files(written).texts, written)


def _outputs(digests: Sequence[str]) -> list[Output]:
    found = store.outputs(filter(None, digests))
    return [found[name] if name else Output() for name in digests]


def _written(output: Output) -> Digests:
    return {change.path: change.after for change in output.changes if change.after}


def _given(job: Job, attempt: Attempt, output: Output) -> Digests:
    """Returns the files that the order reads, and the earlier version of each file that it changed."""
    given = {}
    if reads := attempt.order.reads:
        tree = store.tree(job, attempt.bases)
        paths = own_reads(reads, lambda pattern: Cell([pattern]).select(tree))
        given = {path: tree[path].digest for path in paths}
    return given | {change.path: change.before for change in output.changes if change.before}


class _Files:
    """Stored files as text. The small ones are read together, and a large one when it is asked for."""

    def __init__(self, wanted: Sequence[Digests]) -> None:
        self.sizes = store.sizes(name for digests in wanted for name in digests.values())
        self._small = dict(store.fetch(name for name, size in self.sizes.items() if size <= SMALL))

    def texts(self, digests: Digests) -> dict[str, str]:
        """Returns the files by path, but for those that hold a NUL, which are not text."""
        read = ((path, self._small[n] if n in self._small else store.read(n)) for path, n in digests.items())
        return as_texts(read)
