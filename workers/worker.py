"""A worker claims an order, runs it, hands it in, and claims again until none is left."""

import logging
import math
import threading
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from django.conf import settings
from django.db import connection
from django.utils import timezone

from coordination import database
from coordination.commits import Grouped
from coordination.line import capacity, claims, leases
from coordination.line.handin import Work, hand_in_all
from coordination.models import Attempt
from coordination.plans.spec import AgentSpec
from coordination.rules.endings import Ending, Outcome
from workers import agents
from workers.attempts.run import WORKER_FAILED, Run
from workers.post import Post
from workers.site import Site, Slot
from workers.tools.table import TOOLS

logger = logging.getLogger(__name__)

DISK_FULL = "Its worker's disk was full"
BREATHER = 2  # seconds without a claim, after a failure of its own


class Errand(NamedTuple):
    """What a slot comes to the gate for."""

    handing_in: dict[int, Work]  # by attempt
    claiming: bool = True


class Receipt(NamedTuple):
    taken: bool
    claim: claims.Claim | None


class Worker:
    def __init__(self, slots: int, job_id: int | None = None) -> None:
        """With `capacity.GROWING` for `slots`, it has as many as its jobs ask for."""
        self.site = Site()
        self.growing = slots == capacity.GROWING
        self.slots = capacity.LEAST_SLOTS if self.growing else slots
        self.post = Post(self.site, slots, job_id)
        self.claimant = claims.Claimant(
            self.site.name, settings.WAVECARD_LEASE, job_id, self.post.takes, _manual
        )
        self.runs: dict[int, Run] = {}  # by attempt
        self.busy = 0
        self.broker_trouble = ""
        self._send = Grouped(self._exchange)
        self._changed = threading.Condition()
        self._draining = False
        self._releasing = False
        self._failed_at = -math.inf

    @property
    def free_slots(self) -> int:
        return self.slots - self.busy if self._claiming() else 0

    @property
    def hold_up(self) -> str:
        if self._draining:
            return "It is shutting down."
        return "Its disk is full." if self.site.full() else self.broker_trouble

    def check_in(self) -> None:
        if self.growing:
            self.slots = capacity.grown(self.claimant.job_id)
        self.post.check_in(self.hold_up)

    def _claiming(self) -> bool:
        """A worker that cannot work would take every order from the others, just to fail it."""
        return not (self._draining or time.monotonic() - self._failed_at < BREATHER or self.site.full())

    def work(self) -> None:
        with self._changed:
            if self.free_slots <= 0:
                return
            self.busy += 1
        try:
            with self.site.slot() as slot:
                slot.runner.start()  # first, or the lease would pay for it
                claim = self._send(Errand({})).claim
                while claim:
                    claim = self._run(claim, slot)
        except (*database.DOWN, OSError) as error:
            logger.warning("Cannot claim: %s", error)
            connection.close()
        finally:
            database.release()
            with self._changed:
                self.busy -= 1
                self._changed.notify_all()

    def _run(self, claim: claims.Claim, slot: Slot) -> claims.Claim | None:
        """Gives the next claim, which is made with the hand-in."""
        attempt = claim.attempt
        assert attempt.lease_until
        # Not from now: this process may have been frozen since the claim, and the order given to another.
        left = (attempt.lease_until - timezone.now()).total_seconds()
        slot.renew(time.monotonic() + left - self.claimant.lease)
        run = self.runs[attempt.pk] = Run(claim, slot)
        try:
            if self._releasing:
                run.stage.halt.set("released")
            _log(attempt, "started")
            work = run.perform()
            if work.ending.outcome in (Outcome.FAILED, Outcome.BROKEN) and self.site.full():
                work = _interrupted(work, f"{DISK_FULL}.\n{work.ending.reason}", DISK_FULL)
            if work.ending.cause in (DISK_FULL, WORKER_FAILED):
                self._failed_at = time.monotonic()
            return self._hand_in(attempt, work)
        finally:
            del self.runs[attempt.pk]

    def _hand_in(self, attempt: Attempt, work: Work) -> claims.Claim | None:
        """Finished work is worth waiting for the database. Handing in twice changes nothing."""
        waiting, claiming = False, True
        while True:
            try:
                taken, following = self._send(Errand({attempt.pk: work}, claiming))
            except database.DOWN as error:
                connection.close()
                if self._releasing:
                    raise
                if not waiting:
                    logger.warning("Cannot hand in %s yet: %s", attempt.order, error)
                waiting = True
                time.sleep(0.5)
            except Exception as error:  # or the order would wait out its lease, and nobody be told why
                if claiming:  # the fault may lie with the next order
                    claiming = False
                    continue
                if work.output is None:
                    raise
                logger.exception("Cannot store the output of %s", attempt.order)
                work = _interrupted(work, f"Its output could not be stored: {error!r}", WORKER_FAILED)
            else:
                _log(attempt, work.ending.outcome if taken else "refused")
                return following

    def _exchange(self, errands: Sequence[Errand]) -> list[Receipt]:
        taken = hand_in_all({pk: work for errand in errands for pk, work in errand.handing_in.items()})
        wanted = sum(errand.claiming for errand in errands)
        given = iter(claims.claim(self.claimant, wanted) if wanted and self._claiming() else ())
        return [
            Receipt(taken.issuperset(errand.handing_in), next(given, None) if errand.claiming else None)
            for errand in errands
        ]

    def drain(self) -> None:
        """Claims no more. What is running goes on."""
        self._draining = True

    def release(self) -> None:
        """Also stops what is running, which uses no attempt."""
        self._draining = self._releasing = True
        for run in list(self.runs.values()):
            run.stage.halt.set("released")

    def wait(self, timeout: float | None = None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self.busy, timeout)

    def close(self) -> None:
        try:
            leases.free(self.site.name)
        except database.DOWN as error:
            logger.warning("Cannot sign off: %s", error)
        self.site.close()


def _interrupted(work: Work, reason: str, cause: str) -> Work:
    return replace(work, ending=Ending(Outcome.INTERRUPTED, reason, cause), output=None, checks=())


def _log(attempt: Attempt, what: str) -> None:
    job, key = attempt.job.name, attempt.order.key
    fields = {"worker": attempt.worker, "job": job, "order": key, "attempt": attempt.number, "event": what}
    logger.info("%s %s: %s", job, key, what, extra={"fields": fields})


def _manual(spec: AgentSpec, tools: Collection[str]) -> str:
    return agents.preface(spec, [tool.name for tool in TOOLS if tool.name in tools])
