"""Lists the workers, with how busy each is and what holds it up."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.utils import timezone

from coordination.models import Worker
from coordination.queries import capacity, heartbeats


@dataclass(frozen=True)
class Listed:
    worker: Worker
    slots: int
    busy: int
    silent_since: datetime | None
    remarks: list[str]

    def report(self) -> dict[str, Any]:
        facts = {
            name: getattr(self.worker, name)
            for name in ("name", "host", "pid", "version", "queues", "sandboxed")
        }
        facts["job"] = self.worker.job.name if self.worker.job else None
        return facts | {name: value for name, value in vars(self).items() if name != "worker"}


def listed() -> list[Listed]:
    """Returns every worker that is remembered, the live ones first."""
    busy, now = heartbeats.leases(), timezone.now()
    found = [
        Listed(
            worker,
            capacity.of_worker(worker),
            busy[worker.name],
            worker.alive_until - heartbeats.SILENCE if worker.alive_until <= now else None,
            [*filter(None, [worker.hold_up]), *(f"It cannot run {why}" for why in worker.lacks.values())],
        )
        for worker in Worker.objects.select_related("job").order_by("host", "started_at")
    ]
    return sorted(found, key=lambda each: each.silent_since is not None)
