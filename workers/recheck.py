"""Runs checks on stored outputs, in this process. It needs no agent and no budget, and stores nothing."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import lru_cache, partial

from django.db import connections

from coordination.actions.prepare_plan import StoredOutput
from coordination.db import store
from coordination.db.bulk import chunks
from coordination.plans.spec import Plan
from coordination.rules.briefs import Brief
from coordination.rules.files import Change, Output, Read, Tree, changed, history
from coordination.rules.outcomes import SETUP_FAILED, Verdict
from workers.attempts.context import AttemptContext
from workers.attempts.setup import SetupFailed
from workers.checker import Terms, check_built_in
from workers.manual.corrections import kept_alive
from workers.processes.runner import Stop
from workers.workbench import BlobCache, Draft
from workers.workdir import Slot, WorkDir

AT_ONCE = 200  # outputs


def check_outputs(
    outputs: Sequence[StoredOutput], plan: Plan, source: store.Source, read: Read
) -> list[Verdict]:
    """Returns each output's verdict, on this snapshot. `read` gives its files that are not stored yet."""
    files = _Files(source.tree, [output.attempt.output for output in outputs], read)
    commands = [output for output in outputs if any("run" in check for check in output.order.checks)]
    verdicts = _Commands(plan, source, files).run(commands) if commands else {}
    for some in chunks((output for output in outputs if output.attempt.pk not in verdicts), AT_ONCE):
        verdicts |= _built_in(some, files)
    return [verdicts[output.attempt.pk] for output in outputs]


class _Files:
    """What outputs changed, and the trees that they started from."""

    def __init__(self, snapshot: Tree, outputs: Sequence[str], read: Read) -> None:
        self.snapshot, self.read = snapshot, read
        self._outputs: dict[str, Output] = {}  # these, and all that they started from
        self.written = {change.after for change in history(outputs, self._load) if change.after}
        self._tree = lru_cache(maxsize=8)(self._overlaid)

    def changes(self, output: StoredOutput) -> tuple[Change, ...]:
        return self._outputs[output.attempt.output].changes

    def tree(self, output: StoredOutput) -> Tree:
        return self._tree(tuple(output.attempt.bases))

    def fetch(self, digests: Collection[str]) -> Iterator[tuple[str, bytes]]:
        stored = store.sizes(digests)
        yield from store.fetch(stored)
        yield from ((digest, self.read(digest)) for digest in digests if digest not in stored)

    def read_one(self, digest: str) -> bytes:
        return next(self.fetch([digest]))[1]

    def _load(self, names: list[str]) -> Mapping[str, Output]:
        self._outputs |= (found := store.outputs(names))
        return found

    def _overlaid(self, bases: tuple[str, ...]) -> Tree:
        return changed(self.snapshot, history(bases, lambda names: {n: self._outputs[n] for n in names}))


def _built_in(outputs: Sequence[StoredOutput], files: _Files) -> dict[int, Verdict]:
    """Runs checks that only read bytes. The small files that they are likely to read are fetched together."""
    likely = {change.after for output in outputs for change in files.changes(output) if change.after}
    inputs = (files.snapshot.get(path) for output in outputs for path in output.order.reads)
    read = store.Prefetched(likely | {file.digest for file in inputs if file}, files.read_one).read
    return {
        each.attempt.pk: check_built_in(files.tree(each), files.changes(each), Terms.of(each.order), read)
        for each in outputs
    }


class _Commands:
    """Runs checks that have a command: each in the sandbox, on a clean tree, and several at once."""

    def __init__(self, plan: Plan, source: store.Source, files: _Files) -> None:
        self.plan, self.source, self.files = plan, source, files
        self.stop = Stop()
        self.broken: dict[int, Verdict] = {}  # by step: its other outputs would fare no better

    def run(self, outputs: Sequence[StoredOutput]) -> dict[int, Verdict]:
        threads = min(outputs[0].order.job.slots, os.cpu_count() or 1)
        with closing(WorkDir()) as workdir, ThreadPoolExecutor(threads) as pool:
            workdir.cache = BlobCache(workdir.folder / "cache", self.files.fetch)
            workdir.cache.ensure([*self.files.written, *(file.digest for file in self.source.tree.values())])
            shares = pool.map(partial(self._share, workdir), (outputs[n::threads] for n in range(threads)))
            try:
                return {pk: verdict for share in shares for pk, verdict in share.items()}
            finally:
                self.stop.set("ended")  # after Ctrl-C or a fault, the others end too

    def _share(self, workdir: WorkDir, outputs: Sequence[StoredOutput]) -> dict[int, Verdict]:
        try:
            with workdir.slot() as slot, kept_alive(slot):
                return {each.attempt.pk: self._check(slot, each) for each in outputs if not self.stop.why}
        finally:
            connections.close_all()

    def _check(self, slot: Slot, output: StoredOutput) -> Verdict:
        order, attempt, changes = output.order, output.attempt, self.files.changes(output)
        if verdict := self.broken.get(order.step_id):
            return verdict
        brief = Brief(order.key, order.task, order.writes, order.reads, order.checks)
        context = AttemptContext(slot, order, attempt.bases, brief, attempt.number)
        with self.stop.on_set(lambda: context.halt.set("ended")):
            verdict = self._verdict(context, self.files.tree(output), changes)
        if context.halt.why:
            verdict = Verdict(False, "The process that runs the checks was lost.", broken=True)
        if verdict.broken:
            self.broken[order.step_id] = verdict
        return verdict

    def _verdict(self, context: AttemptContext, tree: Tree, changes: tuple[Change, ...]) -> Verdict:
        try:
            context.prepare_files(self.source, self.plan, tree)
        except SetupFailed as failure:
            return Verdict(False, str(failure), SETUP_FAILED, broken=True)
        if missing := context.access.missing_mounts():
            return Verdict(False, missing, broken=True)
        context.lay(changed(tree, changes))
        with context.timed() as stop:
            return context.check(Draft(changes), stop)
