"""A worker claims an order, runs it, hands it in, and claims again until none is left."""

import logging
import math
import threading
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from django.conf import settings
from django.db import connection
from django.utils import timezone

from coordination.actions import claims, leases
from coordination.actions.hand_in import Work, hand_in_all
from coordination.db import database
from coordination.db.group_commit import GroupCommit
from coordination.db.locking import NO_JOB
from coordination.models import Attempt
from coordination.plans.spec import AgentSpec
from coordination.queries import capacity, heartbeats
from coordination.rules.status import INTERRUPTED
from workers import agents, checker, faults
from workers.attempts.run import WORKER_LOST, Run
from workers.heartbeat import Heartbeat
from workers.processes import clock
from workers.processes.stop import Stop
from workers.tools.registry import TOOLS
from workers.workdir import Slot, WorkDir

logger = logging.getLogger(__name__)

PAUSE_AFTER_FAULT = 2  # seconds without a claim, after a failure of its own


class SlotRequest(NamedTuple):
    """What a slot asks of the next transaction: a hand-in, a claim, or both."""

    handing_in: dict[int, Work]  # by attempt
    claiming: bool = True


class SlotReply(NamedTuple):
    """Whether the slot's hand-in was accepted, and its next claim."""

    taken: bool
    claim: claims.Claim | None


class Worker:
    def __init__(self, slots: int, job_id: int | None = None, queues: list[str] | None = None) -> None:
        """With `capacity.GROWING` for `slots`, it has as many as its jobs ask for.

        Without `job_id` it takes every job, and without `queues` every queue.
        """
        self.workdir = WorkDir()
        self.growing = slots == capacity.GROWING
        self.slots = capacity.LEAST_SLOTS if self.growing else slots
        self.heartbeat = Heartbeat(self.workdir, slots, job_id, queues)
        self.claimant = claims.Claimant(
            self.workdir.name, settings.WAVECARD_LEASE, job_id, self.heartbeat.takes, _tool_instructions
        )
        self.runs: dict[int, Run] = {}  # by attempt
        self.busy = 0
        self._send = GroupCommit(self._exchange)
        self._changed = threading.Condition()
        self._draining = False
        self._releasing = Stop()
        self._failed_at = -math.inf

    @property
    def free_slots(self) -> int:
        return self.slots - self.busy if self._claiming() else 0

    @property
    def hold_up(self) -> str:
        if self._draining:
            return "It is shutting down."
        return self._full_disk()

    def _full_disk(self) -> str:
        room = self.workdir.room
        return min(room.waiting, default="") or (heartbeats.DISK_FULL if room.full() else "")

    def check_in(self) -> None:
        if self.growing:
            self.slots = capacity.grown(self.claimant.job_id)
        self.heartbeat.check_in(self.hold_up)

    def _claiming(self) -> bool:
        """Returns whether this worker may claim orders just now.

        A worker that cannot work would take every order from the others, just to fail it.
        """
        return not (
            self._draining or time.monotonic() - self._failed_at < PAUSE_AFTER_FAULT or self._full_disk()
        )

    def work(self, supervised: bool = True) -> None:
        """Takes a free slot, and runs orders in it until none can be claimed.

        `supervised`: it will probably run a command. Otherwise a supervisor starts only if it does.
        """
        with self._changed:
            if self.free_slots <= 0:
                return
            self.busy += 1
        try:
            with self.workdir.slot() as slot:
                if supervised:
                    slot.runner.start()  # first, or the lease would pay for it
                checker.preload()
                claim = self._send(self.claimant.job_id or NO_JOB, SlotRequest({})).claim
                while claim:
                    claim = self._run(claim, slot)
        except (*database.DOWN, OSError) as error:
            logger.warning("Cannot claim: %s", error)
            connection.close()
        except Exception:  # nobody waits for this thread's result
            logger.exception("A slot failed")
        finally:
            database.release()
            with self._changed:
                self.busy -= 1
                self._changed.notify_all()

    def _run(self, claim: claims.Claim, slot: Slot) -> claims.Claim | None:
        """Runs one attempt and hands it in. Returns the next claim, which is made with the hand-in."""
        attempt = claim.attempt
        assert attempt.lease_until
        # Not from now: this process may have been frozen since the claim, and the order given to another.
        left = (attempt.lease_until - timezone.now()).total_seconds()
        slot.lease.renew(clock.now() + left - self.claimant.lease)
        run = self.runs[attempt.pk] = Run(claim, slot, alone=not self.heartbeat.peers(attempt.order.route))
        try:
            if self._releasing.why:
                run.context.halt.set("released")
            _log(attempt, "started")
            work = run.perform()
            if work.ending.cause in faults.CAUSES:
                self._failed_at = time.monotonic()
            return self._hand_in(run, work)
        finally:
            del self.runs[attempt.pk]

    def _hand_in(self, run: Run, work: Work) -> claims.Claim | None:
        """Hands in the work or, if that cannot be stored, the reason. Handing in twice changes nothing."""
        attempt = run.attempt
        try:
            reply = self._deliver(run, work)
        except Exception as error:  # or the order would wait out its lease, and nobody be told why
            if self._releasing.why:
                raise
            logger.exception("Cannot store the output of %s", attempt.order)
            work = replace(work, ending=faults.ending(error, rerun=not run.paid), output=None, checks=())
            reply = self._deliver(run, work)
        _log(attempt, work.ending.outcome if reply.taken else "refused")
        ending = work.ending
        if run.paid and ending.outcome in INTERRUPTED and ending.cause in (*faults.CAUSES, WORKER_LOST):
            logger.warning("The agent of %s has to run again. %s.", attempt.order, ending.cause)
        return reply.claim

    def _deliver(self, run: Run, work: Work) -> SlotReply:
        request = SlotRequest({run.attempt.pk: work})
        with suppress(Exception):  # the fault may lie with the next order, so the tries below claim none
            return self._send(run.attempt.job_id, request)
        return faults.persist(
            lambda: self._send(run.attempt.job_id, request._replace(claiming=False)),
            run.attempt.order,
            self.workdir.room,
            self._releasing,
            tidy=run.context.slot.clear,  # the cache holds the output
        )

    def _exchange(self, requests: Sequence[SlotRequest]) -> list[SlotReply]:
        """Makes the hand-ins and claims of several slots, in one transaction."""
        taken = hand_in_all({pk: work for request in requests for pk, work in request.handing_in.items()})
        wanted = sum(request.claiming for request in requests)
        given = iter(claims.claim(self.claimant, wanted) if wanted and self._claiming() else ())
        return [
            SlotReply(taken.issuperset(request.handing_in), next(given, None) if request.claiming else None)
            for request in requests
        ]

    def drain(self) -> None:
        """Stops claiming. What is running goes on."""
        self._draining = True

    def release(self) -> None:
        """Stops claiming, and stops what is running, which uses no attempt."""
        self._draining = True
        self._releasing.set("released")
        for run in list(self.runs.values()):
            run.context.halt.set("released")

    def wait(self, timeout: float | None = None) -> bool:
        """Waits until no slot is busy. Returns False if the time ran out first."""
        with self._changed:
            return self._changed.wait_for(lambda: not self.busy, timeout)

    def close(self) -> None:
        try:
            leases.free(self.workdir.name)
        except database.DOWN as error:
            logger.warning("Cannot sign off: %s", error)
        self.workdir.close()


def _log(attempt: Attempt, what: str) -> None:
    job, key = attempt.job.name, attempt.order.key
    fields = {"worker": attempt.worker, "job": job, "order": key, "attempt": attempt.number, "event": what}
    logger.info("%s %s: %s", job, key, what, extra={"fields": fields})


def _tool_instructions(spec: AgentSpec, tools: Collection[str]) -> str:
    """Returns the section of a brief that explains these tools to this agent."""
    return agents.preface(spec, [tool.name for tool in TOOLS if tool.name in tools])
