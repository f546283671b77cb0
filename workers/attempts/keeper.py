"""Keeping an attempt's work through the worker's own faults, from the agent's end to the hand-in."""

import errno
import os
import time
from collections.abc import Callable
from contextlib import suppress

from coordination.line.handin import Checked, Work
from coordination.rules.endings import Outcome
from coordination.rules.files import Output
from workers import faults
from workers.attempts.stage import Stage
from workers.faults import Result
from workers.processes.stop import Stop
from workers.workbench import Draft, empty


class Keeper:
    def __init__(self, stage: Stage) -> None:
        self.stage, self.room = stage, stage.slot.site.room
        self.agent_at_work = False
        self._draft: Draft | None = None

    def note_agent_ended(self) -> None:
        """From here on, a command that is lost is only run again."""
        self.agent_at_work = False
        self.stage.on_lost = _raise_lost

    def with_room(
        self,
        action: Callable[[], Result],
        *,
        tidy: Callable[[], None] = lambda: None,
        halt: Stop | None = None,
    ) -> Result:
        """Waits out a full disk or an absent database, and passes any other error on."""
        stage = self.stage
        return faults.persist(action, stage.order, self.room, halt or stage.halt, tidy=tidy, tries=1)

    def persist(self, step: Callable[[], Result], /) -> Result:
        """Runs one step of collecting and checking until it gives a result that the disk has not spoilt."""
        stage = self.stage
        return faults.persist(lambda: self._try(step), stage.order, self.room, stage.halt, tidy=self._tidy)

    def salvage(self) -> Output | None:
        """Returns the draft of an attempt that cannot go on, if that is to be had at once."""
        with suppress(Exception):
            return Output((self._draft or self.stage.collect()).changes, self.stage.bases)
        return None

    def _try(self, step: Callable[[], Result]) -> Result:
        began = time.monotonic()
        result = step()
        if isinstance(result, Draft):
            self._draft = result
        elif (said := _complaint(result)) and self.room.may_have_failed(began, said):
            self._tidy()
            if self.room.scarce():
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            raise faults.Fault(f"its checks ran out of room.\n{said}", faults.DISK_FULL)
        return result

    def _tidy(self) -> None:
        empty(self.stage.slot.scratch)  # the re-check has to pass without it anyway


def _complaint(result: object) -> str:
    """Returns why a check or a scorer failed, if it did."""
    if isinstance(result, Checked) and not result.verdict.passed:
        return result.verdict.reason
    if isinstance(result, Work) and result.ending.outcome == Outcome.FAILED:
        return result.ending.reason
    return ""


def _raise_lost(why: str) -> None:
    if why == "lease":
        raise faults.LeaseInDoubt("its lease has not been renewed")
    raise faults.Fault("the supervisor of its checks died.")
