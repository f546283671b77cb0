"""Works out which paths outside its slot an attempt may read and write, and which are hidden from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coordination.db import store
from coordination.models import Job, Order
from coordination.plans.spec import Plan
from coordination.plans.spec.values import mount_variable
from workers.attempts import confinement, hiding
from workers.processes.runner import Sandbox
from workers.workdir import Slot


@dataclass(frozen=True)
class Access:
    writable: Sequence[Path] = ()  # the agent's
    mounts: Mapping[str, Path] = field(default_factory=dict)  # by the variable that names each
    listed: Sequence[Path] = ()  # under the sandbox's `read`
    hidden: Sequence[Path] = ()

    @classmethod
    def of(cls, slot: Slot, order: Order, source: store.Source, plan: Plan) -> "Access":
        """Locates the plan's paths on this machine, and makes the writable ones that are missing."""
        origin, agent = order.job.origin, order.route.agent
        writable = confinement.located(agent.spec.writable if agent else (), origin)
        for folder in writable:
            if not folder.exists():  # the sandbox can only allow what exists
                folder.mkdir(parents=True, exist_ok=True)
        mounted = confinement.located(plan.mounts.values(), origin)
        listed = confinement.listed_paths(plan, origin)
        hidden = list(slot.workdir.hidden)
        if slot.workdir.sandboxed or mounted or listed:
            hidden += hiding.hidden_paths(source, plan, mounted, writable)
        return cls(
            writable, dict(zip(map(mount_variable, plan.mounts), mounted, strict=True)), listed, hidden
        )

    def missing_mounts(self) -> str:
        gone = [str(folder) for folder in self.mounts.values() if not folder.exists()]
        return f"The mount {', '.join(gone)} does not exist on this worker's machine." if gone else ""

    def sandbox(self, slot: Slot, job: Job, also_writable: Sequence[Path]) -> Sandbox:
        return Sandbox(
            writable=[slot.bench.path, slot.scratch, slot.caches, *self.writable, *also_writable],
            readable=[
                slot.given,
                slot.workdir.bin,
                slot.workdir.repositories.of(job.name).folder,
                *hiding.uploaded_mounts(job.origin, self.mounts.values()),
            ],
            hidden=self.hidden,
        )
