"""Fills a slot for an attempt or a check: the files, their git repository, the set-up and the tool caches."""

from collections.abc import Callable
from dataclasses import dataclass

from coordination.db import store
from coordination.models import Job
from coordination.plans.spec import Plan
from coordination.rules.files import Tree
from workers.attempts.setup import Dependencies, SetupFailed
from workers.processes.runner import Exit
from workers.workbench import empty
from workers.workbench.tool_caches import ToolCaches
from workers.workdir import Slot


@dataclass(frozen=True)
class Layout:
    slot: Slot
    job: Job
    source: store.Source
    plan: Plan
    bases: tuple[str, ...]
    start: Tree  # the source with those outputs
    caches: ToolCaches | None  # None where tools use the user's own
    dependencies: Dependencies | None
    run_setup: Callable[[str], tuple[Exit, str]]

    def lay(self, tree: Tree) -> str:
        """Makes the workbench hold exactly this tree and what the set-up keeps, and resets the tool caches.

        A set-up that fails only once an output is laid is that output's fault. Then this returns the reason.
        """
        slot, uninstallable = self.slot, ""
        try:
            if self.dependencies:
                self.dependencies.prepare(tree, self._install)
            else:
                slot.release_setup()
        except SetupFailed as failure:
            if tree is self.start:
                raise
            uninstallable = f"The output changes what the set-up installs from. {failure}"
        copy = slot.setup and slot.setup.copy
        if copy:
            copy.take_out()
        self._lay_files(tree)
        if self.caches:
            self.caches.reset(taken=slot.kept("caches"))
        if copy:
            copy.put_in()
        return uninstallable

    def _install(self, command: str, tree: Tree) -> tuple[Exit, str]:
        assert self.caches
        self._lay_files(tree)
        self.caches.reset(for_setup=True)
        empty(self.slot.scratch)
        return self.run_setup(command)

    def _lay_files(self, tree: Tree) -> None:
        """Lays the tree. In a git job, HEAD is what the attempt started from, so a re-check sees its diff."""
        slot, job = self.slot, self.job
        slot.bench.lay(tree)
        if self.source.commit:
            repository = slot.workdir.repositories.of(job.name)
            if start := repository.start((job.source, self.bases), self.start, slot.workdir.cache.read):
                start.install(slot.bench.path, [*self.source.ignore, *self.plan.kept])
