"""Sets a slot up for a model without tools whose checks are all built in. That takes no disk or process."""

import threading
from pathlib import PurePosixPath

from coordination.db import database, store
from coordination.models import Order
from coordination.rules.outcomes import Verdict
from coordination.team import improving
from workers import checker
from workers.agents.base import SCRATCH
from workers.attempts import confinement
from workers.attempts.context import AttemptContext
from workers.processes.runner import Runner, Stop
from workers.workbench import Draft
from workers.workbench.in_memory import MemoryBench

_loading = threading.Lock()  # slots that start together want the same source


def starts_no_process(order: Order) -> bool:
    agent = order.route.agent
    if agent is None or not agent.spec.only_replies or order.replay:
        return False
    return not any("run" in check for check in order.checks) and not improving.spec_of(order)


class ReplyContext(AttemptContext):
    def set_up(self) -> None:
        """Keeps the files in memory, unless something lies in the way of the reply's."""
        job = self.order.job
        database.release()
        with _loading:
            self.source, self.plan = store.source(job), store.plan(job)
            self.tree = store.tree(job, self.bases)
            plain = not self.brief.carried and all(map(self._is_plain, self.order.cell.literals))
        if not plain:
            return super().set_up()
        changes = store.output(self.brief.draft).changes
        drafts = {f"{SCRATCH}/draft/{change.path}": change.file for change in changes if change.file}
        self.memory = MemoryBench(self.tree, self.slot.workdir.cache.read, drafts)
        self.env |= self.plan.env
        self.unenforced = confinement.gaps(self.plan)
        return database.release()

    def _is_plain(self, path: str) -> bool:
        """Returns whether a path is a regular file or free for one: no link, folder or file is in its way."""
        if path in self.tree:
            return not self.tree[path].link
        above = (str(folder) for folder in PurePosixPath(path).parents)
        if any(folder in self.tree for folder in above):
            return False
        return not store.paths_starting_with(f"{path}/", self.order.job, self.bases)

    def collect(self) -> Draft:
        return Draft(self.memory.changes) if self.memory else super().collect()

    def _verdict(self, draft: Draft, stop: Stop, runner: Runner | None, terms: checker.Terms) -> Verdict:
        if not self.memory:
            return super()._verdict(draft, stop, runner, terms)
        return checker.check_built_in(self.tree, draft.changes, terms, self.read)
