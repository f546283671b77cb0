"""Hands in an order that a person did or corrected. It goes through the same checker, in this process."""

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

from django.conf import settings

from coordination.actions import by_hand
from coordination.actions.hand_in import Work
from coordination.errors import BadInput, Refused
from coordination.models import Attempt, Order
from coordination.results.left_out import describe
from coordination.rules.briefs import Brief
from coordination.rules.cells import check_path
from coordination.rules.effects import Effect
from coordination.rules.files import Change, changed
from coordination.rules.outcomes import Outcome, Usage
from workers.attempts.context import AttemptContext
from workers.attempts.judging import check_twice
from workers.attempts.run import ending_of
from workers.workdir import Slot, WorkDir


def correct(
    order: Order,
    files: Mapping[str, bytes | None],
    opened: by_hand.Opened,
    author: str,
    executable: Collection[str] | None = None,
    left_out: Sequence[str] = (),
    draft: Sequence[Change] = (),
) -> tuple[Attempt, Effect]:
    """Checks a person's files, and hands them in as the order's output.

    `files` are laid over the files that were opened; None deletes one. Work that fails changes nothing.

    Without `executable`, each file keeps the mode that it had. `left_out` was ignored before it got here.
    A link, of `draft` or of the opened files, stays one unless other bytes are given for it.
    """
    by_hand.admit(order, opened)
    for path in files:
        try:
            check_path(path)
        except ValueError as error:
            raise BadInput(str(error)) from error
    with closing(WorkDir()) as workdir, workdir.slot() as slot, kept_alive(slot):
        brief = Brief(order.key, order.task, order.writes, order.reads, order.checks)
        context = AttemptContext(slot, order, opened.bases, brief, order.started + 1)
        context.set_up()
        if executable is None:
            executable = {path for path in files if path in context.tree and context.tree[path].executable}
        opened_files = changed(context.tree, draft)
        links = {(path, file.digest): file.link for path, file in opened_files.items() if file.link}
        changes = []
        for path, data in files.items():
            after = None if data is None else workdir.cache.add(data)
            changes.append(Change(path, None, after, path in executable, links.get((path, after or ""), "")))
        try:
            context.apply(changes)
        except (NotADirectoryError, IsADirectoryError) as error:
            raise Refused(f"{error.filename} cannot be both a folder, and a file or a link.") from None
        output, checks = check_twice(context)
        ending = ending_of(checks)
        if ending.outcome != Outcome.DONE:
            lines = ["It does not pass, so nothing was handed in.", ending.reason, describe(left_out)]
            raise Refused("\n".join(filter(None, lines)))
        left_out = sorted({*left_out, *context.left_out})
        work = Work(ending, output, checks, usage=Usage(0), read=workdir.cache.read, left_out=left_out)
        return by_hand.hand_in(order.pk, opened, work, author)


@contextmanager
def kept_alive(slot: Slot) -> Iterator[None]:
    """Renews the slot's own lease while the block runs.

    A person holds no lease, but the supervisor still ends a check once it hears nothing.
    """
    ended = threading.Event()

    def renew() -> None:
        while not ended.wait(settings.WAVECARD_LEASE / 10):
            slot.lease.renew()

    slot.lease.renew()
    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
