"""The prepared paths must give and store exactly what the ORM would."""

from decimal import Decimal

from django.db.models import DateTimeField
from django.forms import model_to_dict
from django.utils import timezone

from coordination.db import bulk
from coordination.db.prepared import Arg, Prepared
from coordination.models import Attempt
from tests.support.plans import step


def test_a_prepared_queryset_gives_what_the_queryset_gives(line):
    line.submit([step("a", 2)], budget=1.25)
    line.run(cost=0.1)
    attempts = Attempt.objects.select_related("order__job", "batch", "approval").order_by("pk")
    until = Arg("until", DateTimeField())

    def whole(attempt):
        return [
            row and model_to_dict(row)
            for row in (attempt, attempt.order, attempt.order.job, attempt.approval)
        ]

    assert list(map(whole, Prepared(attempts.filter(ended_at__lte=until))(until=timezone.now()))) == list(
        map(whole, attempts)
    )
    assert Prepared(attempts.filter(ended_at__lte=until))(until=line.job.created_at) == []
    columns = attempts.values_list("cost", "bases", "ended_at", "order__approved")
    assert Prepared(columns)() == list(columns)


def test_rows_read_back_as_they_were_written(line):
    job = line.submit([step("a")])
    fields = {
        "job": job,
        "order": line.order("a"),
        "round": 1,
        "outcome": "failed",
        "reason": "100% 'é' \\u0000 \U0001f30a",
    }
    attempts = [Attempt(number=n, bases=["x"], cost=Decimal("0.000125"), score=1.5, **fields) for n in (2, 1)]
    bulk.create_all(attempts)
    assert list(map(model_to_dict, Attempt.objects.order_by("pk"))) == list(map(model_to_dict, attempts))

    attempt = attempts[0]
    attempt.cost, attempt.premises, attempt.ended_at = None, {"r": {"f": True}}, timezone.now()
    bulk.save_all(attempts, "cost", "premises", "ended_at")
    assert list(map(model_to_dict, Attempt.objects.order_by("pk"))) == list(map(model_to_dict, attempts))
