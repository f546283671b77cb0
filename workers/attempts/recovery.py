"""Keeps an attempt's work through the worker's own faults, from the agent's end to the hand-in."""

import errno
import os
import time
from collections.abc import Callable
from contextlib import suppress

from coordination.actions.hand_in import Checked, Work
from coordination.rules.files import Output
from coordination.rules.outcomes import Outcome
from workers import faults
from workers.attempts.context import AttemptContext
from workers.faults import Result
from workers.processes.stop import Stop
from workers.workbench import Draft, empty


class Recovery:
    def __init__(self, context: AttemptContext) -> None:
        self.context, self.room = context, context.slot.workdir.room
        self.agent_at_work = False
        self._draft: Draft | None = None

    def note_agent_ended(self) -> None:
        """Notes that the agent has ended. From here on, a command that is lost is only run again."""
        self.agent_at_work = False
        self.context.on_lost = _raise_lost

    def with_room(
        self,
        action: Callable[[], Result],
        *,
        tidy: Callable[[], None] = lambda: None,
        halt: Stop | None = None,
    ) -> Result:
        """Waits out a full disk or an absent database, and passes any other error on."""
        context = self.context
        return faults.persist(action, context.order, self.room, halt or context.halt, tidy=tidy, tries=1)

    def persist(self, step: Callable[[], Result], /) -> Result:
        """Runs one step of collecting and checking until it gives a result that the disk has not spoilt."""
        context = self.context
        return faults.persist(
            lambda: self._try(step), context.order, self.room, context.halt, tidy=self._tidy
        )

    def salvage(self) -> Output | None:
        """Returns the draft of an attempt that cannot go on, if that is to be had at once."""
        with suppress(Exception):
            return Output((self._draft or self.context.collect()).changes, self.context.bases)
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
        empty(self.context.slot.scratch)  # the re-check has to pass without it anyway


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
