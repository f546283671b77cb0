"""Carries out each answer. These functions write the facts; the caller then advances the job."""

from collections.abc import Callable, Sequence
from decimal import Decimal

from coordination.cards import scope
from coordination.db import sql, store
from coordination.db.bulk import chunks, update_rows
from coordination.db.events import PLAN, record_event
from coordination.errors import BadInput
from coordination.models import Agent, Decision, Item, Job, Order, Sample
from coordination.orders import circuit_breakers, releasing, statuses, transitions
from coordination.queries import drafts, flags, progress
from coordination.queries.dependents import Dependents
from coordination.review import reviewers, wave_checks
from coordination.review.tallies import Tally
from coordination.rules.status import Status

Handler = Callable[[Item, Sequence[Order], Decision], None]

BATCHED = (
    "SELECT id, output, batch_id FROM coordination_attempt WHERE id IN (:attempts) AND batch_id IS NOT NULL"
)


def apply(item: Item, orders: Sequence[Order], decision: Decision, agent: Agent | None = None) -> None:
    """Carries out the answer. `agent` is for a retry that goes to another agent."""
    item.state = Item.State.ANSWERED
    item.save(update_fields=["state"])
    if agent and item.kind == Item.Kind.OUTAGE:
        transitions.hand_over(item.job, orders, decision, agent)
    elif agent:
        transitions.reopen(item.job, orders, decision, agent=agent)
    else:
        HANDLERS[decision.answer](item, orders, decision)
    if decision.lasting and decision.answer != "reply":
        transitions.attach_note_to_steps(decision, scope.steps_for_note(item, orders))
    if item.kind == Item.Kind.WAVE_CHECK and (check := wave_checks.current(item.wave)):
        transitions.supersede(item.job, [check])  # whatever is left is checked anew


def approve_by_plan(job: Job) -> bool:
    """Answers one accept item under `approve: auto` or `unflagged`, and returns whether it did.

    It answers no other kind, and only where the wave checks and the verdicts allow it.
    """
    plan = store.plan(job)
    if plan.approve == "ask" or not progress.has_items(job):
        return False
    for item in job.items.filter(kind=Item.Kind.ACCEPT, state=Item.State.OPEN, recommendation="accept"):
        check = wave_checks.current(item.wave)
        unchecked = plan.wave_checks and not (check and check.status == Status.DONE)
        if unchecked or not (item.batch and _passes(tally := Tally.of(item.batch), plan.sample.reviewer)):
            continue
        if orders := scope.outlines_of(item) if plan.approve == "auto" else _unflagged(item):
            left = item.count - len(orders)
            effect = f"Approved {len(orders):,} of {item.count:,} outputs, and left the flagged to a person."
            decision = transitions.decide(job, "accept", PLAN, item=item, effect=effect if left else "")
            if tally.tolerance is not None:
                _record_bound(tally, decision)
            apply(item, orders, decision)
            return True
    return False


def _passes(tally: Tally, reviewer: str | None) -> bool:
    """Returns whether the verdicts on a batch let the plan accept it.

    A tolerance must be shown, and leave no output with a known defect. Without one, any defect is too many.
    """
    if tally.tolerance is not None:
        if any(sample.defect and sample.current for sample in tally.judged):
            return False
        return tally.shown and not reviewers.being_read(tally.batch)
    unread = any(not (sample.model_verdict or sample.passed_over) for sample in tally.samples)
    return not (tally.defects or (reviewer and (unread or (tally.samples and not tally.read_by_model))))


def _record_bound(tally: Tally, decision: Decision) -> None:
    """Records what `verify` needs, besides the verdicts, to work the bound out again."""
    gone = [sample for sample in (*tally.samples, *tally.picked) if not sample.current]
    record_event(
        decision.job,
        "tolerance.shown",
        decision=decision.pk,
        batch=tally.batch.pk,
        bound=tally.bound,
        rest=tally.rest,
        gone=[sample.attempt_id for sample in gone],
        singled_out=[sample.attempt_id for sample in gone if sample.singled_out],
    )


def _unflagged(item: Item) -> list[Order]:
    """Returns the item's orders without an open flag, but none until all of them are screened."""
    if flags.unscreened(item):
        return []
    flagged = {key for group in flags.groups(item) for key in group.keys}
    keys = [key for key in item.orders if key not in flagged]
    return scope.orders_of(item, keys) if keys else []


def _accept(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    latest = chunks(order.latest_id for order in orders)
    results = [row for ids in latest for row in sql.rows(BATCHED, attempts=ids)]
    transitions.approve(item.job, {pk: output for pk, output, _ in results}, decision)
    read = Sample.objects.filter(batch__in={batch for _, _, batch in results}).exclude(verdict="")
    decision.read = read.count()
    decision.save(update_fields=["read"])
    record_event(
        item.job, "sample.counted", actor=decision.actor, decision=decision.pk, read_by_people=decision.read
    )
    if item.kind == Item.Kind.PILOT and len(orders) == item.count:
        rest = item.job.orders.planned().under_way().filter(step__in=scope.steps_of(item))
        transitions.attach_note(decision, rest.values_list("pk", flat=True) if decision.note else ())
        scope.steps_of(item).update(piloting=False)
        statuses.invalidate(item.job)
    elif item.kind != Item.Kind.PILOT:
        _pass_on_note(item, orders, decision)
    releasing.after_accept(decision, {order.step_id for order in orders})


def _redo(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    why = ""
    if item.kind == Item.Kind.WAVE_CHECK:
        why = f"Together, the outputs of its wave failed the wave's checks.\n{item.detail}"
    elif item.kind == Item.Kind.CONFLICT:
        why = "The workbench holds the other version of its files. Keep the changes of both."
    elif defects := scope.defects_of(item):
        notes = "\n".join(f"{s.key}: {s.note if s.verdict == 'defect' else s.model_note}" for s in defects)
        why = f"Readers found these defects in its batch:\n{notes}"
    transitions.reopen(item.job, orders, decision, why)


def _retry(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    if item.kind == Item.Kind.OUTAGE:
        for agent in scope.agents_of(item):
            circuit_breakers.resume_agent(agent)
        transitions.attach_note(decision, (order.pk for order in orders if decision.note))
    elif "fan_out" in item.facts:
        scope.steps_of(item).update(problem="", issued_from=None)
        transitions.reopen(
            item.job, orders, decision, f"The next step could not use its output.\n{item.detail}"
        )
    elif item.kind != Item.Kind.WAVE_CHECK:  # any answer to that has the checks run anew
        transitions.reopen(item.job, orders, decision)


def _skip(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    if "fan_out" in item.facts:
        scope.steps_of(item).update(problem="")  # it stays issued, with no orders
    else:
        transitions.skip_or_cancel(item.job, orders, decision)
        _pass_on_note(item, orders, decision)


def _waive(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    waived = drafts.to_waive(orders)
    update_rows(Order, ["turn"], ([draft.pk, draft.order_id] for draft in waived))
    transitions.approve(item.job, {draft.pk: draft.output for draft in waived}, decision)
    _pass_on_note(item, orders, decision)


def _reply(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    if not decision.note:
        raise BadInput("A question needs a note: the note is the answer.")
    transitions.reopen(item.job, orders, decision)


def _repair(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    if failed := wave_checks.current(item.wave):
        transitions.attach_note(decision, [wave_checks.issue_repair(failed, item.facts["agent"]).pk])


def _keep_later(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    """Has the later files handed in again on the present bases, through the checker."""
    transitions.reopen(item.job, orders, decision)
    for order in orders:
        Order.objects.filter(pk=order.pk).update(replay=order.latest.output if order.latest else "")


def _confirm(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    for chunk in chunks(order.pk for order in orders):
        Order.objects.filter(pk__in=chunk).update(confirmed=True)
    serials = [order.pk for order in orders]
    record_event(item.job, "orders.confirmed", actor=decision.actor, decision=decision.pk, serials=serials)
    transitions.attach_note(decision, (order.pk for order in orders))


def _raise(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    job = item.job
    job.budget = (job.budget or 0) + Decimal(item.facts["raise"])
    job.save(update_fields=["budget"])
    record_event(job, "job.set", actor=decision.actor, budget=float(job.budget))
    transitions.attach_note(decision, (order.pk for order in orders if decision.note))


def _stop(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    transitions.skip_or_cancel(item.job, scope.stopped_by(item, orders), decision)


def _pass_on_note(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    """Gives the note to the orders that waited for these."""
    if decision.note:
        dependents = Dependents(item.job)
        transitions.attach_note(decision, list(dependents.ids(dependents.waiting_for(orders))))


HANDLERS: dict[str, Handler] = {
    "accept": _accept,
    "redo": _redo,
    "retry": _retry,
    "skip": _skip,
    "waive": _waive,
    "reply": _reply,
    "repair": _repair,
    "keep-earlier": _skip,
    "keep-later": _keep_later,
    "confirm": _confirm,
    "raise": _raise,
    "stop": _stop,
}
