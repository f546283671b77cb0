"""A worker claims an order, runs it, hands it in, and claims again until none is left."""

import logging
import threading
import time

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection

from coordination import database
from coordination.line import claims, leases
from coordination.line.handin import Work, hand_in
from coordination.models import Step
from coordination.plans.spec import AgentSpec
from workers import agents
from workers.attempt import Run
from workers.site import Site, Slot
from workers.tools.table import TOOLS

logger = logging.getLogger(__name__)

DATABASE_DOWN = (OperationalError, InterfaceError)


class Worker:
    def __init__(self, slots: int, job_id: int | None = None) -> None:
        self.site = Site()
        self.slots = slots
        self.claimant = claims.Claimant(
            self.site.name, settings.WAVECARD_LEASE, job_id, self._can_run, _manual
        )
        self.others_jobs: set[int] = set()  # those that have a worker of their own, with that shell's keys
        self.runs: dict[int, Run] = {}  # by attempt
        self.busy = 0
        self._changed = threading.Condition()
        self._draining = False
        self._releasing = False

    @property
    def free_slots(self) -> int:
        return 0 if self._draining else self.slots - self.busy

    def work(self) -> None:
        with self._changed:
            if self.free_slots <= 0:
                return
            self.busy += 1
        try:
            with self.site.slot() as slot:
                while not self._draining and (claim := claims.claim(self.claimant)):
                    self._run(claim, slot)
        except DATABASE_DOWN as error:
            logger.warning("Cannot claim: %s", error)
            connection.close()
        finally:
            database.release()
            with self._changed:
                self.busy -= 1
                self._changed.notify_all()

    def _run(self, claim: claims.Claim, slot: Slot) -> None:
        slot.renew()
        run = self.runs[claim.attempt.pk] = Run(claim, slot)
        try:
            if self._releasing:
                run.stage.halt.set("released")
            self._hand_in(claim.attempt.pk, run.perform())
        finally:
            del self.runs[claim.attempt.pk]

    def _hand_in(self, attempt_id: int, work: Work) -> None:
        """Finished work is worth waiting for the database. Handing in twice changes nothing."""
        while True:
            try:
                hand_in(attempt_id, work)
                return
            except DATABASE_DOWN as error:
                connection.close()
                if self._releasing:
                    raise
                logger.warning("Cannot hand in yet: %s", error)
                time.sleep(0.5)

    def _can_run(self, step: Step) -> bool:
        return step.job_id not in self.others_jobs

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
        except DATABASE_DOWN as error:
            logger.warning("Cannot sign off: %s", error)
        self.site.close()


def _manual(spec: AgentSpec) -> str:
    return agents.preface(
        spec, [tool.name for tool in TOOLS if spec.tools is None or tool.name in spec.tools]
    )
