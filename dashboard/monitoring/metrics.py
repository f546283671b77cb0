"""Collects the Prometheus metrics.

They are read from the database at each scrape, so any one server speaks for all the workers.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import Count, Min, Sum
from django.db.models.functions import Length
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from coordination.models import Attempt, Blob, Item, Job, Order
from coordination.queries import capacity, heartbeats

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
JOB = "job_name"  # Prometheus keeps the label `job` for itself


def exposition() -> bytes:
    return generate_latest(Figures())


class Figures(Collector):
    def collect(self) -> Iterator[Metric]:
        orders = Order.objects.current().values_list("job__name", "status").annotate(Count("pk"))
        yield _gauge("orders", "Current orders.", [JOB, "status"], orders)
        attempts = Attempt.objects.values_list("job__name", "outcome").annotate(Count("pk"))
        yield _gauge("attempts", "Attempts, by how they ended.", [JOB, "outcome"], attempts)

        items = Item.objects.pending().order_by().values_list("job__name", "state")
        yield _gauge("items", "Items that wait for a person.", [JOB, "state"], items.annotate(Count("pk")))
        oldest = ((job, state, at.timestamp()) for job, state, at in items.annotate(Min("created_at")))
        yield _gauge("oldest_item_timestamp_seconds", "When the oldest was put up.", [JOB, "state"], oldest)

        yield _gauge("spent_dollars", "What was charged.", [JOB], Job.objects.values_list("name", "spent"))
        unpriced = Job.objects.values_list("name", "unpriced")
        yield _gauge("unpriced_attempts", "Attempts whose cost is not known in full.", [JOB], unpriced)
        budgets = Job.objects.exclude(budget=None).values_list("name", "budget")
        yield _gauge("budget_dollars", "The cap on spending.", [JOB], budgets)

        workers = list(heartbeats.alive())
        for name, meaning, value in [
            ("workers", "Live workers.", len(workers)),
            ("workers_held_up", "Those that start nothing just now.", sum(bool(w.hold_up) for w in workers)),
            ("slots", "Slots of live workers.", sum(map(capacity.of_worker, workers))),
            ("slots_busy", "Attempts that hold a lease.", Attempt.objects.live().count()),
            ("stored_bytes", "Stored files.", Blob.objects.aggregate(all=Sum(Length("data")))["all"] or 0),
        ]:
            yield _gauge(name, meaning, [], [(value,)])


def _gauge(name: str, meaning: str, labels: list[str], rows: Iterable[tuple[Any, ...]]) -> Metric:
    """Builds a gauge. Each row is the labels' values, then the figure."""
    family = GaugeMetricFamily(f"wavecard_{name}", meaning, labels=labels)
    for *values, figure in rows:
        family.add_metric(values, float(figure))
    return family
