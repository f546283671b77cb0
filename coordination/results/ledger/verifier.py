"""Verifies a ledger: works its job out again, by the rules that it ran under, and reports what differs."""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from coordination import models
from coordination.plans.spec import Plan
from coordination.results.ledger import check_events, layout
from coordination.results.ledger.records import Ledger, Step
from coordination.rules import sampling
from coordination.rules.dependencies import Entry, StepEntry, resolve
from coordination.rules.files import Output, digest
from coordination.rules.status import Evidence, Status, Trace, derive


def find(ledger: Ledger, kept: Mapping[str, layout.Kept]) -> Iterator[str]:
    """Yields a sentence for each fault in a ledger. `kept` is `layout.contents(ledger)`."""
    yield from check_events.chain_faults(ledger)
    yield from check_events.record_faults(ledger)

    missing, outputs = dict(kept), {}
    for place, data in ledger.fetch(layout.digests(kept)):
        wanted = missing.pop(place)
        if digest(data) != wanted.digest:
            yield f"Changed: {wanted.what} ({place})."
        elif place == "plan.json":
            yield from _step_faults(ledger, data)
        elif place.count("/") == 3 and place.startswith("orders/") and place.endswith("/output.json"):
            outputs[wanted.digest] = Output.decode(data)
    yield from (f"Missing: {wanted.what} ({place})." for place, wanted in missing.items())

    names = layout.attempt_names(ledger)
    for attempt in ledger.attempts:
        if attempt.output in outputs and sorted(attempt.bases) != list(outputs[attempt.output].bases):
            yield f"The bases of {names[attempt.id]} are not those that its output names."
    charged = math.fsum(attempt.cost or 0 for attempt in ledger.attempts)
    if not math.isclose(charged, ledger.job.spent, abs_tol=1e-7):
        yield f"The job has spent ${ledger.job.spent:g}, but its attempts cost ${charged:g}."
    yield from _sample_faults(ledger)
    yield from _status_faults(ledger, outputs)


def _step_faults(ledger: Ledger, data: bytes) -> Iterator[str]:
    """Yields a fault for each step that is missing, added, or allowed other attempts than in the plan.

    How many attempts an order is allowed decides whether it is stuck.
    """
    plan = Plan.model_validate(json.loads(data))
    allowed = {step.id: step.attempts or plan.attempts for step in plan.all_steps}
    listed = (step for step in ledger.job.steps if step.current and step.kind in models.Step.FROM_PLAN)
    found = {step.name: step.attempts for step in listed}
    for name in sorted({name for name, _ in allowed.items() ^ found.items()}):
        yield f"The step {name} is not as the plan has it."


def _sample_faults(ledger: Ledger) -> Iterator[str]:
    drawn: dict[int | None, dict[str, int]] = defaultdict(dict)
    for sample in ledger.samples:
        drawn[sample.batch][sample.order] = sample.attempt
    for batch in ledger.batches:
        steps = {order: str(member[-1]) if member else "" for order, member in batch.members.items()}
        due = sampling.draw(batch.seed, steps, batch.drawn)
        if {order: batch.members[order][:1] for order in due} != {o: [a] for o, a in drawn[batch.id].items()}:
            yield f"The sample of batch {batch.id} is not the one that its seed draws."


def _status_faults(ledger: Ledger, outputs: Collection[str]) -> Iterator[str]:
    steps = {step.name: step for step in ledger.job.steps}
    working = (step for step in steps.values() if step.current and step.kind in models.Step.WORK)
    planned = {step.name: _entry(step) for step in working}
    try:
        evidence = _evidence(ledger, steps, outputs)
        entries = (
            Entry(
                o.serial,
                o.id,
                planned[o.step],
                o.position,
                evidence[o.serial],
                o.needs,
                o.writes if o.shared else (),
                o.turn,
                o.pilot,
                o.parent,
            )
            for o in ledger.orders
            if o.step in planned and not o.superseded
        )
        places = resolve(planned.values(), entries).places
    except KeyError as error:
        yield f"No status can be worked out: the step {error} is missing or in the wrong wave."
        return
    # While orders run, those that they release are only marked as ready when the slots run short of work.
    active = any(order.status in (Status.READY, Status.RUNNING) for order in ledger.orders)
    for order in ledger.orders:
        own, place = evidence[order.serial], places.get(order.serial)
        status = place.status if place else derive(own)
        lagging = active and (order.status, status) == (Status.WAITING, Status.READY)
        if order.status != status and not lagging:
            yield f"The order {order.id} is marked {order.status}, but its evidence says {status}."
        elif order.approved != bool(place and place.approved):
            yield f"The order {order.id} is marked {'' if order.approved else 'un'}approved, without grounds."
        elif not order.superseded and order.latest != (own.latest.id if own.latest else None):
            yield f"The order {order.id} names another attempt than the one that its status rests on."


def _evidence(ledger: Ledger, steps: Mapping[str, Step], outputs: Collection[str]) -> dict[int, Evidence]:
    """Returns the evidence of each order's current round, by its serial."""
    orders = {order.serial: order for order in ledger.orders}
    passed = {
        (c.attempt, c.order_digest, c.output) for c in ledger.checks if c.kind == "re-check" and c.passed
    }
    traces = defaultdict(list)
    for a in sorted(ledger.attempts, key=lambda attempt: attempt.id):
        if (order := orders.get(a.order)) and a.round == order.round:
            proven = (a.id, order.digest, a.output) in passed and a.output in outputs
            traces[a.order].append(Trace(a.id, a.outcome, a.output, a.bases, proven, a.approval is not None))
    answers: dict[int | None, str] = {decision.id: decision.answer for decision in ledger.decisions}
    return {
        serial: Evidence(
            attempts=traces[serial],
            allowed=steps[order.step].attempts,
            dropped_by=answers.get(order.dropped_by, "cancel" if ledger.job.cancelled else ""),
            superseded=order.superseded,
            confirm=order.confirm,
            confirmed=order.confirmed,
        )
        for serial, order in orders.items()
    }


def _entry(step: Step) -> StepEntry:
    issued = None if step.issued_from is None or step.problem else tuple(step.issued_from)
    repair, trial = step.kind == "repair", step.kind == "trial"
    return StepEntry(step.name, step.wave, step.needs, step.piloting, repair, step.deferred, issued, trial)
