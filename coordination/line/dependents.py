from collections.abc import Sequence

from coordination.models import Job, Order
from coordination.rules.status import Status


def waiting_for(job: Job, orders: Sequence[Order]) -> list[Order]:
    """The waiting orders that need one of these, by itself or with its whole step."""
    keys, step_ids = {order.key for order in orders}, {order.step_id for order in orders}
    steps = list(job.steps.filter(current=True))
    names = {step.name for step in steps if step.pk in step_ids}
    whole = {step.pk for step in steps if names.intersection(step.needs)}
    waiting = job.orders.current().filter(status=Status.WAITING).only("job", "step", "needs")
    return [order for order in waiting if order.step_id in whole or keys.intersection(order.needs)]
