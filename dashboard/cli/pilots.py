"""Carries out `run --pilot-up-to`, and says what came of it."""

from coordination.actions.pilots import OPTION, accept_up_to
from coordination.errors import Refused
from coordination.models import Item, Job
from dashboard.cli.terminal import say


class Pilots:
    """Decides each of a job's pilots once, within `most` dollars. If that is None, it decides none."""

    def __init__(self, job: Job, most: float | None) -> None:
        self._job, self._most = job, most
        self._seen: list[int] = []

    def decide_next(self) -> bool:
        """Accepts a new pilot or says why not, and returns whether there was one."""
        if self._most is None:
            return False
        pilots = self._job.items.filter(kind__in=[Item.Kind.PILOT, Item.Kind.COMPARE], state=Item.State.OPEN)
        if not (item := pilots.exclude(pk__in=self._seen).first()):
            return False
        try:
            say(f"{OPTION}: {accept_up_to(item, self._most).effect}")
        except Refused as refusal:
            say(f"{OPTION} leaves the pilot of {item.topic} to a person. {refusal}")
        self._seen.append(item.pk)
        return True
