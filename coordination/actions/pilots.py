"""Accepts a clean pilot without a person, if the rest of its step is cheap enough."""

import math

from coordination.actions import answers
from coordination.actions.screen import catch_up
from coordination.cards import scope
from coordination.db import store
from coordination.db.locking import locked
from coordination.errors import Refused
from coordination.models import Attempt, Batch, Decision, Item
from coordination.models.orders import UNPRICED
from coordination.queries import flags
from coordination.review.tallies import Tally
from coordination.rules.effects import Effect
from coordination.rules.status import USES_ATTEMPT, Status
from coordination.rules.text import counted, dollars

OPTION = "--pilot-up-to"


def accept_up_to(item: Item, most: float) -> Decision:
    """Screens the pilot's outputs and accepts it, in the option's name. Refuses with the reason not to."""
    catch_up(scope.steps_of(item).get(), eager=True)
    with locked(item.job_id, durable=True):
        item = Item.objects.select_related("job").get(pk=item.pk).renewed()
        if objection := _objection(item):
            raise Refused(objection)
        _, effect = answers.preview(item.pk, "accept")
        if objection := _too_dear(effect, most):
            raise Refused(objection)
        return answers.answer(item.pk, "accept", f"{OPTION} {dollars(most)}", shown=effect.extent)


def _too_dear(effect: Effect, most: float) -> str:
    """Returns why the rest may not fit the sum, or ""."""
    cost, worst = effect.extent.cost, round(effect.extent.cost + effect.escalation, 6)
    if math.isinf(cost):
        return "The cost of the rest is not known."
    if cost > most:
        more = f" With failures it can reach {dollars(worst)}." if cost < worst < math.inf else ""
        return f"The rest should cost about {_over(cost, most)}.{more}"
    if math.isinf(worst):
        return "Failures would go to an agent whose cost is not known. Give that agent a `max_cost`."
    if worst > most:
        return f"If failures go to the next agent, the rest can reach {_over(worst, most)}."
    return ""


def _over(cost: float, most: float) -> str:
    return f"{dollars(cost)}, which is {'just ' * (dollars(cost) == dollars(most))}over {dollars(most)}"


def _objection(item: Item) -> str:
    """Returns why a person must look at this pilot, or ""."""
    if item.kind == Item.Kind.COMPARE:
        return "Only a person can pick among its alternatives."
    if item.state != Item.State.OPEN:
        return "It was answered, put off or changed meanwhile."
    pilot = item.job.orders.planned().filter(step__name=item.topic, pilot=True)
    if failed := pilot.exclude(status=Status.DONE).count():
        return f"{counted(failed, 'order')} of it did not pass."
    tallies = [Tally.of(batch) for batch in Batch.objects.filter(pk__in=item.batch_ids)]
    if defects := sum(tally.defects for tally in tallies):
        return f"Reading found {counted(defects, 'defect')}."
    unread = [each for tally in tallies for each in tally.samples if each.current and not each.read]
    if unread and store.plan(item.job).sample.reviewer:
        return f"The reviewer gave no verdict on {counted(len(unread), 'output')}."
    if unscreened := flags.unscreened(item):
        return f"{counted(unscreened, 'output')} could not be screened."
    if flagged := sum(group.count for group in flags.groups(item)):
        return f"It has {counted(flagged, 'flagged output')}."
    if unknown := Attempt.objects.filter(UNPRICED, order__in=pilot, outcome__in=USES_ATTEMPT).count():
        return f"The cost of {counted(unknown, 'attempt')} is not known."
    return "" if item.recommendation == "accept" else "Its card does not recommend accepting it."
