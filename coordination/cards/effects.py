"""What each answer does. These write the facts; the caller then advances the job."""

from collections.abc import Callable, Sequence
from decimal import Decimal

from django.db.models import QuerySet

from coordination import store
from coordination.bulk import chunks
from coordination.cards import wave_checks
from coordination.cards.dependents import waiting_for
from coordination.cards.verdicts import Tally
from coordination.errors import BadInput, Refused
from coordination.gate import PLAN, record
from coordination.line import holds, rounds, troubles
from coordination.models import Attempt, Batch, Decision, Item, Job, Order, Sample, Step
from coordination.rules.endings import Outcome
from coordination.rules.status import Status

Effect = Callable[[Item, Sequence[Order], Decision], None]


def apply(item: Item, answer: str, actor: str, note: str = "", only: Sequence[str] = ()) -> Decision:
    current = item.job.orders.current().light().order_by("position")
    orders = [order for keys in chunks(only or item.orders) for order in current.filter(key__in=keys)]
    decision = rounds.decide(item.job, answer, actor, note, item)
    item.state = Item.State.ANSWERED
    item.save(update_fields=["state"])
    EFFECTS[answer](item, orders, decision)
    if note and item.facts.get("steps"):  # it lets these stopped steps go on
        rounds.tell(decision, current.under_way().filter(step__in=_steps(item)).values_list("pk", flat=True))
    if item.kind == Item.Kind.WAVE_CHECK and (check := wave_checks.current(item.wave)):
        rounds.supersede(item.job, [check])  # whatever is left is checked anew
    return decision


def approve_by_plan(job: Job) -> bool:
    """`approve: auto` answers only accept items, and only where every check and reading is clean."""
    plan = store.plan(job)
    if plan.approve != "auto":
        return False
    for item in job.items.filter(kind=Item.Kind.ACCEPT, state=Item.State.OPEN, recommendation="accept"):
        samples = Sample.objects.filter(batch=item.batch_id)
        unread = plan.sample.reviewer and any(not sample.model_verdict for sample in samples)
        check = wave_checks.current(item.wave)
        unchecked = plan.wave_checks and not (check and check.status == Status.DONE)
        if not (unread or unchecked or any(sample.defect for sample in samples)):
            apply(item, "accept", PLAN)
            return True
    return False


def _accept(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    attempts = Attempt.objects.exclude(batch=None).only("output", "batch")
    results = [attempt for chunk in chunks(orders) for attempt in attempts.filter(latest_of__in=chunk)]
    rounds.approve(item.job, results, decision)
    read = Sample.objects.filter(batch__in={attempt.batch_id for attempt in results}).exclude(verdict="")
    decision.read = read.count()
    decision.save(update_fields=["read"])
    record(
        item.job, "sample.counted", actor=decision.actor, decision=decision.pk, read_by_people=decision.read
    )
    if item.kind == Item.Kind.PILOT and len(orders) == item.count:
        _steps(item).update(piloting=False)
    _pass_on_note(item, orders, decision)


def _redo(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    why = ""
    if item.kind == Item.Kind.WAVE_CHECK:
        why = f"Together, the outputs of its wave failed the wave's checks.\n{item.detail}"
    elif item.kind == Item.Kind.CONFLICT:
        why = "The workbench holds the other version of its files. Keep the changes of both."
    elif isinstance(item.batch, Batch) and (notes := Tally.of(item.batch).notes):
        why = f"Readers found these defects in its batch:\n{notes}"
    rounds.reopen(item.job, orders, decision, why)
    if item.kind == Item.Kind.PILOT:
        _pass_on_note(item, orders, decision)


def _retry(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    if item.kind == Item.Kind.OUTAGE:
        troubles.restore(item.job.agents.get(name=item.facts["agent"]))
        rounds.tell(decision, (order.pk for order in orders if decision.note))
    elif "fan_out" in item.facts:
        _steps(item).update(problem="", issued_from=None)
        rounds.reopen(item.job, orders, decision, f"The next step could not use its output.\n{item.detail}")
    elif item.kind != Item.Kind.WAVE_CHECK:  # any answer to that has the checks run anew
        rounds.reopen(item.job, orders, decision)


def _skip(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    if "fan_out" in item.facts:
        _steps(item).update(problem="")  # it stays issued, with no orders
    else:
        rounds.drop(item.job, orders, decision)
        _pass_on_note(item, orders, decision)


def _waive(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    drafts = []
    for order in orders:
        failed = order.attempts.filter(
            round=order.round, outcome__in=[Outcome.FAILED, Outcome.UNREAD, Outcome.OUTDATED]
        )
        draft = failed.exclude(output="").order_by("number").last()
        if draft is None:
            raise Refused(f"{order.key} left no draft to waive. Retry or skip it, or name the other orders.")
        if order.held or draft.bases != order.bases:
            raise Refused(f"The files under the draft of {order.key} have changed since. Retry it instead.")
        drafts.append(draft)
        Order.objects.filter(pk=order.pk).update(turn=draft.pk)
    rounds.approve(item.job, drafts, decision)
    _pass_on_note(item, orders, decision)


def _reply(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    if not decision.note:
        raise BadInput("A question needs a note: the note is the answer.")
    rounds.reopen(item.job, orders, decision)


def _repair(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    if failed := wave_checks.current(item.wave):
        rounds.tell(decision, [wave_checks.issue_repair(failed, item.facts["agent"]).pk])


def _keep_later(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    """The later files are handed in again on the present bases, through the checker."""
    rounds.reopen(item.job, orders, decision)
    for order in orders:
        Order.objects.filter(pk=order.pk).update(replay=order.latest.output if order.latest else "")


def _confirm(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    for chunk in chunks(order.pk for order in orders):
        Order.objects.filter(pk__in=chunk).update(confirmed=True)
    serials = [order.pk for order in orders]
    record(item.job, "orders.confirmed", actor=decision.actor, decision=decision.pk, serials=serials)
    rounds.tell(decision, (order.pk for order in orders))


def _raise(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    job = item.job
    job.budget = (job.budget or 0) + Decimal(item.facts["raise"])
    job.save(update_fields=["budget"])
    record(job, "job.set", actor=decision.actor, budget=float(job.budget))
    rounds.tell(decision, (order.pk for order in orders if decision.note))


def _stop(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    """Cancels what the item holds up. What is done, or stuck for another cause, has its own item."""
    steps = [step for step in _steps(item) if item.kind != Item.Kind.BUDGET or _needs_money(step)]
    rest = item.job.orders.under_way().filter(step__in=steps).light()
    rest = rest.exclude(latest__outcome=Outcome.IN_REVIEW)  # paid for, so it goes to a person unread
    stuck = orders if item.kind == Item.Kind.FAILURE else []
    rounds.drop(item.job, [*stuck, *rest], decision)


def _needs_money(step: Step) -> bool:
    """Even an agent that costs nothing cannot start once the budget is passed."""
    return step.agent is not None and (step.agent.spec.max_cost != 0 or not holds.affordable(step))


def _steps(item: Item) -> QuerySet[Step]:
    """The steps that an item is about."""
    steps, facts = item.job.steps, item.facts
    if item.kind == Item.Kind.BUDGET:
        return steps.all()
    if item.kind == Item.Kind.OUTAGE:
        return steps.filter(agent__name=facts["agent"])
    return steps.filter(name__in=facts.get("steps") or [facts.get("step") or facts["fan_out"]])


def _pass_on_note(item: Item, orders: Sequence[Order], decision: Decision) -> None:
    """To the orders that this answer releases. A pilot's note stays for its whole step."""
    if decision.note and item.kind == Item.Kind.PILOT:
        rounds.tell(
            decision, item.job.orders.current().filter(step__in=_steps(item)).values_list("pk", flat=True)
        )
    elif decision.note:
        rounds.tell(decision, (order.pk for order in waiting_for(item.job, orders)))


EFFECTS: dict[str, Effect] = {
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
