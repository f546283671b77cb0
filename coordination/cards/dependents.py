from collections.abc import Sequence

from coordination.models import Job, Order, Step
from coordination.rules.cells import Index
from coordination.rules.status import Status


def waiting_for(job: Job, orders: Sequence[Order]) -> list[Order]:
    """The waiting orders that need one of these, by itself or with its whole step, or write after one."""
    keys, step_ids = {order.key for order in orders}, {order.step_id for order in orders}
    steps = list(job.steps.select_related("wave"))
    names = {step.name for step in steps if step.pk in step_ids}
    whole = {step.pk for step in steps if names.intersection(step.needs)}
    waves = {step.pk: step.wave.number for step in steps}
    written: Index[int] = Index()
    for order in orders:
        for pattern in order.writes if order.shared else ():
            written.put(pattern, waves[order.step_id])

    def waits(order: Order) -> bool:
        if order.step_id in whole or keys.intersection(order.needs):
            return True
        ahead = (wave for pattern in order.writes for wave in written.overlapping(pattern))
        return order.shared and any(wave < waves[order.step_id] for wave in ahead)

    waiting = job.orders.current().filter(status=Status.WAITING)
    return list(filter(waits, waiting.only("job", "step", "needs", "writes", "shared")))


def next_in_line(waiting: Sequence[Order]) -> list[Order]:
    """Without those that need the whole step of another among them, and so cannot start with it."""
    steps = list(Step.objects.filter(pk__in={order.step_id for order in waiting}))
    names = {step.name for step in steps}
    behind = {step.pk for step in steps if names.intersection(step.needs)}
    return [order for order in waiting if order.step_id not in behind]
