"""Items about outputs that passed: accept, pilot and wave-check."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from coordination.cards import wave_checks
from coordination.cards.asking.wanted import Wanted
from coordination.cards.batches import pilot_settled
from coordination.cards.dependents import next_in_line, waiting_for
from coordination.cards.estimates import at_cost, cost_of, estimate, past_budget
from coordination.cards.verdicts import Tally
from coordination.jobs import fanout
from coordination.models import Agent, Batch, Item, Job, Order, Step
from coordination.rules.endings import CANNOT_START
from coordination.rules.status import DROPPED, Status
from coordination.rules.words import counted, some


def batches(job: Job) -> Iterator[Wanted]:
    members = defaultdict(list)
    orders = job.orders.unapproved().filter(step__piloting=False).exclude(latest__batch=None)
    slim = orders.only("job", "step", "key", "round", "latest", "shared", "writes")  # there may be 200,000
    batch_of = dict(orders.values_list("pk", "latest__batch"))
    for order in slim.order_by("position"):
        members[batch_of[order.pk]].append(order)
    up = set(job.items.pending().filter(kind=Item.Kind.ACCEPT).values_list("batch", flat=True))

    for wave in job.waves.filter(batches__in=members).distinct():
        frozen = list(wave.batches.filter(pk__in=members).defer("members"))
        check = wave_checks.current(wave)
        if check and check.status == Status.STUCK:
            yield _wave_check(check, [order for batch in frozen for order in members[batch.pk]])
            continue
        checked = wave_checks.cleared(wave)
        for batch in frozen:
            if batch.pk in up or (checked and not _being_read(batch)):
                yield _accept(batch, members[batch.pk], together=bool(check and check.status == Status.DONE))


def pilots(job: Job) -> Iterator[Wanted]:
    for step in job.steps.filter(piloting=True, current=True).select_related("wave", "agent"):
        pilot = step.orders.planned().filter(pilot=True).light().order_by("position")
        done = list(pilot.unapproved().exclude(latest__batch=None))
        rest = step.orders.planned().filter(pilot=False, status=Status.WAITING).count()
        if not done and (not rest or pilot.unfinished().exists()):
            continue
        batch = Batch.objects.filter(attempts__latest_of__in=done).defer("members").last()
        up = job.items.pending().filter(kind=Item.Kind.PILOT, topic=step.name, batch=batch).exists()
        if up or (pilot_settled(step) and not (batch and _being_read(batch))):
            yield _pilot(step, batch, done, rest)


def _being_read(batch: Batch) -> bool:
    return Order.objects.filter(step__kind=Step.Kind.READING, subject__batch=batch).under_way().exists()


def _accept(batch: Batch, orders: Sequence[Order], *, together: bool) -> Wanted:
    tally, also = Tally.of(batch), " and the wave checks" if together else ""
    return Wanted(
        Item.Kind.ACCEPT,
        batch.wave,
        str(batch.pk),
        orders,
        title=f"{counted(len(orders), 'output')} passed both checks{also}{_but(tally)}.",
        answers=["redo", "accept"] if tally.bad else ["accept", "redo"],
        advice=partial(_redo_advice if tally.bad else _accept_advice, orders),
        batch=batch,
    )


def _pilot(step: Step, batch: Batch | None, orders: Sequence[Order], rest: int) -> Wanted:
    tally = Tally.of(batch) if batch else None

    def advice() -> str:
        cost = estimate([step.pk] * rest)
        starts = f"Accepts the pilot and runs the other {counted(rest, 'order')} of {step.name}"
        return f"{starts}{at_cost(cost)}.{past_budget(step.job, cost)}"

    bad = bool(tally and tally.bad)
    result = (
        f"{counted(len(orders), 'output')} passed both checks{_but(tally)}"
        if tally
        else "nothing is left to approve"
    )
    return Wanted(
        Item.Kind.PILOT,
        step.wave,
        step.name,
        orders,
        title=f"The pilot of {step.name} has run: {result}.",
        answers=["redo", "accept"] if bad else ["accept", "redo"] if orders else ["accept"],
        advice=partial(_redo_advice, orders) if bad else advice,
        batch=batch,
        facts={"step": step.name},
    )


def _wave_check(check: Order, orders: Sequence[Order]) -> Wanted:
    failed, outputs = check.latest, counted(len(orders), "output")
    item = partial(
        Wanted,
        Item.Kind.WAVE_CHECK,
        check.step.wave,
        "",
        orders,
        title=f"{outputs} passed alone, but together they fail the wave checks.",
        detail=failed.reason if failed else "",
        rests_on=[check.latest_id, [order.latest_id for order in orders]],
    )
    if failed and failed.cause == CANNOT_START:
        return item(
            title=f"{outputs} passed alone, but the wave checks could not start.",
            answers=["retry", "accept", "redo"],
            advice=lambda: "Runs the wave checks again, and no agent. Put right what they lack first.",
        )
    if not (agent := _repairer(check, orders)):
        return item(
            answers=["redo", "accept"],
            advice=lambda: (
                f"Redoes {counted(len(orders), 'order')}, with this failure as the reason{cost_of(orders)}. "
                "Name the orders at fault to redo only those."
            ),
        )
    return item(
        answers=["repair", "accept", "redo"],
        advice=lambda: (
            f"Gives {agent} one repair order, with this failure as its reason{cost_of(orders[:1])}."
        ),
        facts={"agent": agent.name},
    )


def _repairer(check: Order, orders: Sequence[Order]) -> Agent | None:
    """A model without tools can write only one file."""
    steps = Step.objects.filter(pk__in={order.step_id for order in orders}).order_by("position")
    agents = [step.agent or check.job.agents.earliest("pk") for step in steps]  # an improve step has none
    one_file = len(check.writes) == len(check.cell.literals) == 1
    return next((a for a in agents if one_file or a.spec.kind != "model" or a.spec.tools != []), None)


def _but(tally: Tally | None) -> str:
    return ", but the sample holds too many defects" if tally and tally.bad else ""


def _redo_advice(orders: Sequence[Order]) -> str:
    return f"Redoes {counted(len(orders), 'order')}, with the readers' notes in every brief{cost_of(orders)}."


def _accept_advice(orders: Sequence[Order]) -> str:
    """True for as long as the item is up, whatever else is answered meanwhile."""
    job = orders[0].job
    sentences = [f"Approves {counted(len(orders), 'output')}."]
    if waiting := next_in_line(waiting_for(job, orders)):
        steps = Step.objects.filter(pk__in={order.step_id for order in waiting}).order_by("position")
        names = some([step.name for step in steps])
        cost = estimate(order.step_id for order in waiting)
        starts = f"Lets {counted(len(waiting), 'order')} of {names} start"
        if _others_outstanding(steps, orders):
            starts += f" once the rest of what {'it needs' if len(waiting) == 1 else 'they need'} is settled"
        sentences.append(f"{starts}{at_cost(cost)}.{past_budget(job, cost)}")
    return " ".join([*sentences, *fanout.forecast(job, {order.step_id for order in orders})])


def _others_outstanding(steps: Iterable[Step], orders: Sequence[Order]) -> bool:
    """Whether these steps need whole steps with more to approve than these orders."""
    needed = orders[0].job.orders.planned().filter(step__name__in=[name for s in steps for name in s.needs])
    outstanding = needed.filter(approved=False).exclude(status__in=DROPPED).values_list("pk", flat=True)
    return not {order.pk for order in orders}.issuperset(outstanding[: len(orders) + 1])
