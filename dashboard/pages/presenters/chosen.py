"""Presents a set of outputs that a person can act on, and what each action would do."""

import operator
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, islice

from django.core import signing

from coordination.actions import flags
from coordination.db import store
from coordination.errors import BadInput, Refused
from coordination.models import Job, Order
from coordination.orders.assigning import other_agents
from coordination.queries import summaries
from coordination.rules.effects import Effect
from dashboard.accounts.roles import Role

SALT = "outputs"
A_FEW = 50


def ids_in(token: str) -> set[int]:
    """Returns the outputs that a `Chosen.token` names."""
    try:
        return set(accumulate(signing.loads(token, salt=SALT)))
    except signing.BadSignature:
        raise BadInput("This form does not say which outputs it means. Load the page again.") from None


@dataclass
class Chosen:
    job: Job
    attempt_ids: Collection[int]
    note: str = ""  # to start the field with
    agent: str = ""  # to redo them with, if not their own
    on_card: bool = False  # so none of them is approved

    @property
    def token(self) -> str:
        """The outputs as one field of a form. The gaps between their ids pack into a few kilobytes."""
        ids = sorted(self.attempt_ids)
        return signing.dumps(list(map(operator.sub, ids, [0, *ids])), salt=SALT, compress=True)

    @cached_property
    def fine(self) -> Effect:
        return self._effect(flags.fine_effect)

    @cached_property
    def redo(self) -> Effect:
        return self._effect(partial(flags.redo_effect, agent=self.agent))

    @property
    def redo_name(self) -> str:
        """What a form calls the redo that it showed. One with another agent must be shown anew."""
        return f"redo:{self.agent}" if self.agent else "redo"

    @cached_property
    def other_agents(self) -> list[str]:
        """The other agents to offer, going by the first few outputs. The redo itself checks them all."""
        if len(store.plan(self.job).agents) < 2:
            return []
        found = summaries.of_attempts(self.job, islice(self.attempt_ids, A_FEW))
        return other_agents(self.job, [order for orders in found for order in orders.light()])

    @cached_property
    def redo_role(self) -> Role:
        """A reviewer may send back what is up for approval. To undo an approval takes an operator."""
        return "operator" if not self.on_card and self._among(approved=True) else "reviewer"

    def still_current(self) -> "Chosen":
        """Returns the same choice, without the outputs that were sent back or replaced."""
        return Chosen(self.job, self._among(), self.note, self.agent)

    @cached_property
    def _orders(self) -> list[Order]:
        return flags.orders_of(self.job, self.attempt_ids)

    def _effect(self, describe: Callable[[Job, Sequence[Order]], Effect]) -> Effect:
        try:
            return describe(self.job, self._orders)
        except Refused as error:
            return Effect(str(error), refused=True)

    def _among(self, **conditions: object) -> list[int]:
        found = summaries.of_attempts(self.job, self.attempt_ids)
        return [pk for rows in found for pk in rows.filter(**conditions).values_list("latest", flat=True)]
