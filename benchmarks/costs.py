"""Where a trivial order's processor time goes: by process, and by what the worker's threads do."""

import os
import tempfile
import time
from collections.abc import Iterator

import psutil

from benchmarks import peers
from benchmarks.rig import CHECKS, TRIVIAL, rig
from tests.support.plans import step
from tests.support.services import Postgres, Redis

COUNT = 1500


def measure() -> Iterator[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        before = sum(os.times()[:4])
        peers.threads(TRIVIAL, [f"{folder}/{number}" for number in range(COUNT)], "")
        yield "Thread pool, with its command", f"{(sum(os.times()[:4]) - before) / COUNT * 1000:.1f} ms"
    yield from _ours("Embedded")
    with Postgres(durable=True) as postgres, Redis() as redis:
        yield from _ours("PostgreSQL", postgres, redis)


def _ours(
    name: str, postgres: Postgres | None = None, redis: Redis | None = None
) -> Iterator[tuple[str, str]]:
    """Measures the middle of a run, and so neither its start nor its card."""
    with rig(postgres, redis) as fresh:
        fresh.plan([step("a", COUNT, checks=CHECKS)], slots=8)
        fresh("submit", "plan.json")
        command = ("worker", "--slots", 8) if postgres else ("run", "plan.json", "--port", 0)
        worker = psutil.Process(fresh.start(*command).pid)
        fresh.wait_for_done(COUNT // 10)
        first, before = len(fresh.spans()), _seconds(worker)
        fresh.wait_for_done(COUNT * 8 // 10)
        orders, after = len(fresh.spans()) - first, _seconds(worker)
    for part, seconds in after.items():
        yield f"{name}: {part}", f"{(seconds - before[part]) / orders * 1000:.1f} ms"


def _seconds(worker: psutil.Process) -> dict[str, float]:
    supervisors, machine = [child.cpu_times() for child in worker.children()], psutil.cpu_times()
    return {
        "the worker": sum(worker.cpu_times()[:2]),
        "of that, claims and hand-ins": max(
            thread.user_time + thread.system_time for thread in worker.threads()
        ),
        "the supervisors": sum(each.user + each.system for each in supervisors),
        "the commands, from their forks": sum(
            each.children_user + each.children_system for each in supervisors
        ),
        "the whole machine": machine.user + machine.system,
        "the clock": time.monotonic(),
    }
