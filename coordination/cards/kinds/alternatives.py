"""Yields the items that ask which of a step's alternatives to go on with."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from coordination.cards.kinds.spec import ItemSpec
from coordination.models import Item, Job, Step
from coordination.queries import comparisons, progress
from coordination.queries.comparisons import Trial
from coordination.queries.estimates import Estimator, Unit
from coordination.rules.alternatives import plain_step
from coordination.rules.status import DROPPED

UNKNOWN = Decimal("Infinity")


def picks(job: Job) -> Iterator[ItemSpec]:
    """Yields an item for each step whose pilot has ended under every alternative."""
    steps = {step.name: step for step in progress.special_steps(job) if step.current and step.piloting}
    trial_steps = [step for step in steps.values() if step.kind == Step.Kind.TRIAL]
    for step in dict.fromkeys(steps[plain_step(each.name)] for each in trial_steps):
        own = [each for each in trial_steps if plain_step(each.name) == step.name]
        tried = job.orders.current().filter(step__in=own).exclude(status__in=DROPPED)
        if tried.under_way().exists() or tried.filter(held=True).exists():
            continue
        issued = not step.deferred or step.issued_from is not None
        if issued and step.orders.planned().exclude(status__in=DROPPED).exists():
            yield _pick(step, comparisons.trials(step))


def _pick(step: Step, trials: Sequence[Trial]) -> ItemSpec:
    quote = Estimator(step.job).without_sample().quote
    costs = {trial.name: quote({Unit(trial.step.name): 1}) for trial in trials}

    def rank(trial: Trial) -> tuple[int, Decimal, int]:
        cost = costs[trial.name]
        return -len(trial.passed), UNKNOWN if cost is None else cost, -trial.at_once

    best, second, *_ = ranked = sorted(trials, key=rank)
    return ItemSpec(
        Item.Kind.COMPARE,
        step.wave,
        step.name,
        [order for trial in trials for order in trial.orders],
        title=f"The pilot of {step.name} has run under {len(trials)} alternatives. "
        f"{_verdict(best, rank(best), rank(second))}",
        answers=[trial.answer for trial in ranked],
        facts={"step": step.name},
    )


def _verdict(best: Trial, own: tuple[int, Decimal, int], next_best: tuple[int, Decimal, int]) -> str:
    """Returns the sentence that says why this one is recommended."""
    if not best.passed:
        return "No output passed under any, so change the plan before you go on."
    if own[0] != next_best[0]:
        return f"Of those, {best.name} passed the most."
    if own[1] != next_best[1]:
        price = "alone has a known cost" if next_best[1] == UNKNOWN else "costs least"
        return f"Of those that passed the most, {best.name} {price}."
    if own[2] != next_best[2]:
        return f"Of those that passed the most, {best.name} took the fewest retries."
    return "Checks and cost do not single one out, so read their outputs."
