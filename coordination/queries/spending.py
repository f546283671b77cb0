"""Reads what a job's attempts have cost, by the settings that their agents had at the time."""

from decimal import Decimal

from django.db.models import Case, Count, F, Q, QuerySet, Sum, When

from coordination.models import Agent, Attempt
from coordination.plans.means import Spent, Totals
from coordination.plans.spec import AgentSpec
from coordination.rules.outcomes import Outcome
from coordination.rules.status import USES_ATTEMPT

ROUNDS = 1_000_000  # more than an order ever has, so that an order and a round make one number


def spending(agents: list[Agent], attempts: QuerySet[Attempt], counted: Q) -> list[Spent]:
    """Adds up what these agents spent on these attempts. Only the `counted` ones are rounds and tries."""
    if not agents:
        return []
    eras = [
        *((Q(agent=agent, pk__lte=last), settings) for agent in agents for last, settings in agent.earlier),
        *((Q(agent=agent), agent.settings) for agent in agents),
    ]
    tried = counted & Q(outcome__in=USES_ATTEMPT)
    begun = counted & Q(outcome__in=[*USES_ATTEMPT, Outcome.YIELDED])
    rows = (
        attempts.filter(author="", agent__isnull=False)
        .exclude(outcome=Outcome.RUNNING)  # it has spent, but is no try yet
        .values_list(Case(*(When(during, then=index) for index, (during, _) in enumerate(eras))))
        .annotate(  # in the order of `Totals`
            dollars=Sum("cost", default=0),
            sent=Sum("input_tokens"),
            received=Sum("output_tokens"),
            rounds=Count(F("order") * ROUNDS + F("round"), distinct=True, filter=begun),
            tries=Count("pk", filter=tried),
            failures=Count("pk", filter=counted & Q(outcome=Outcome.FAILED)),
            unknown=Count("pk", filter=tried & Q(cost=None)),
        )
    )
    return [Spent(AgentSpec.model_validate(eras[era][1]), Totals(*totals)) for era, *totals in rows]


def readings_per_order(readings: QuerySet[Attempt]) -> Decimal:
    """Returns how many outputs these readings saw for each round of an order: each objection adds one."""
    subject = "order__subject"
    counts = readings.aggregate(
        outputs=Count(subject, distinct=True),
        rounds=Count(F(f"{subject}__order") * ROUNDS + F(f"{subject}__round"), distinct=True),
    )
    return Decimal(counts["outputs"] or 1) / (counts["rounds"] or 1)
