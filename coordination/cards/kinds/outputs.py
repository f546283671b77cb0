"""Yields the items about outputs that passed: accept, pilot and wave-check."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from coordination.cards.kinds.passed import are_done, passed
from coordination.cards.kinds.spec import ItemSpec
from coordination.db import store
from coordination.models import Agent, Attempt, Batch, Item, Job, Order, Sample, Step
from coordination.queries import outlines, progress
from coordination.review import reviewers, verdicts, wave_checks
from coordination.review.batches import LARGE, pilot_settled
from coordination.review.tallies import UNREAD, Tally
from coordination.rules.alternatives import plain_step
from coordination.rules.outcomes import CANNOT_START
from coordination.rules.status import Status
from coordination.rules.text import counted, listed


def batches(job: Job) -> Iterator[ItemSpec]:
    if not progress.has_unapproved(job, Status.DONE):
        return
    orders = job.orders.unapproved().filter(step__piloting=False)
    ids = orders.exclude(latest__batch=None).values_list("latest__batch", flat=True).distinct()
    members = {
        pk: outlines.read(Order.objects.unapproved().filter(latest__batch=pk, step__piloting=False))
        for pk in ids
    }
    pending = job.items.pending().filter(kind=Item.Kind.ACCEPT).defer("orders")
    up = {pk for item in pending for pk in item.batch_ids}

    for wave in job.waves.filter(batches__in=members).distinct():
        frozen = list(wave.batches.filter(pk__in=members).defer("members"))
        check = wave_checks.current(wave)
        if check and check.status == Status.STUCK:
            yield _wave_check(check, [order for batch in frozen for order in members[batch.pk]])
            continue
        checked = wave_checks.cleared(wave)
        together = bool(check and check.status == Status.DONE) if store.plan(job).wave_checks else None
        due = (batch for batch in frozen if batch.pk in up or (checked and not reviewers.being_read(batch)))
        for tallies in _asked_together(job, map(Tally.of, due), members):
            asked = sorted((o for each in tallies for o in members[each.batch.pk]), key=lambda o: o.position)
            yield _accept(tallies, asked, together=together)


def _asked_together(
    job: Job, tallies: Iterable[Tally], members: Mapping[int, Sequence[Order]]
) -> Iterable[list[Tally]]:
    """Puts a wave's batches of redone outputs in one item, so that each redo does not lengthen the card.

    A bad batch gets other advice, a large one is put up apart, and a plan that approves by itself
    does so batch by batch.
    """
    groups: dict[int | None, list[Tally]] = defaultdict(list)
    asks = store.plan(job).approve == "ask"
    for tally in tallies:
        joins = asks and not tally.bad and tally.size <= LARGE and _redone(members[tally.batch.pk])
        groups[None if joins else tally.batch.pk].append(tally)
    return groups.values()


def _redone(orders: Sequence[Order]) -> bool:
    return all(order.round > 1 for order in orders)


def pilots(job: Job) -> Iterator[ItemSpec]:
    steps = [step for step in progress.special_steps(job) if step.piloting and step.current]
    comparing = {plain_step(step.name) for step in steps if step.kind == Step.Kind.TRIAL}
    for step in (step for step in steps if plain_step(step.name) not in comparing):
        pilot = step.orders.planned().filter(pilot=True).light().order_by("position")
        done = list(pilot.unapproved().exclude(latest__batch=None))
        rest = step.orders.planned().filter(pilot=False, status=Status.WAITING).count()
        if not done and (not rest or pilot.unfinished().exists()):
            continue
        batch = Batch.objects.filter(attempts__latest_of__in=done).defer("members").last()
        up = job.items.pending().filter(kind=Item.Kind.PILOT, topic=step.name, batch=batch).exists()
        if up or (pilot_settled(step) and not (batch and reviewers.being_read(batch))):
            yield _pilot(step, batch, done)


def _accept(tallies: Sequence[Tally], orders: Sequence[Order], *, together: bool | None) -> ItemSpec:
    batch, bad = tallies[0].batch, tallies[0].bad
    but = ", but the sample holds too many defects" * bad
    return ItemSpec(
        Item.Kind.ACCEPT,
        batch.wave,
        str(batch.pk),
        orders,
        title=f"{passed(orders, _which(batch, orders), together=together)}{but}.",
        answers=["redo", "accept"] if bad else ["accept", "redo"],
        batch=batch,
        facts={
            "caveat": _caveat(tallies),
            "batches": [tally.batch.pk for tally in tallies],
            "rests": [tally.rest for tally in tallies],
        },
    )


def _caveat(tallies: Sequence[Tally]) -> str:
    caveats = [tally.caveat for tally in tallies]
    if UNREAD in caveats and set(caveats) != {UNREAD}:
        return ", some of them from a redo that nobody has read"
    return next(filter(None, caveats), "")


def _pilot(step: Step, batch: Batch | None, orders: Sequence[Order]) -> ItemSpec:
    outputs = Attempt.objects.filter(latest_of__in=orders)
    batch_ids = set(outputs.values_list("batch", flat=True))
    defects = sum(not _put_right(defect) for defect in verdicts.defects_in(batch_ids))
    read = Sample.objects.filter(attempt__in=outputs).exclude(verdict="", model_verdict="").exists()
    result = passed(orders) if orders else "nothing is left to approve"
    but = f", but reading found {counted(defects, 'defect')}" if defects else ""
    caveat = " despite a defect" if defects else UNREAD if orders and not read else ""
    return ItemSpec(
        Item.Kind.PILOT,
        step.wave,
        step.name,
        orders,
        title=f"The pilot of {step.name} has run: {result}{but}.",
        answers=["redo", "accept"] if defects else ["accept", "redo"] if orders else ["accept"],
        batch=batch,
        facts={"step": step.name, "batches": sorted(batch_ids), "caveat": caveat},
    )


def _put_right(defect: Sample) -> bool:
    """Returns whether the redone output was found fine. A person's defect takes a person's word."""
    present = Sample.objects.filter(attempt__latest_of__attempts=defect.attempt_id).first()
    if present is None:
        return False
    return (present.verdict or ("" if defect.verdict else present.model_verdict)) == Sample.Verdict.FINE


def _wave_check(check: Order, orders: Sequence[Order]) -> ItemSpec:
    failed, done = check.latest, are_done(len(orders))
    item = partial(
        ItemSpec,
        Item.Kind.WAVE_CHECK,
        check.step.wave,
        "",
        orders,
        title=f"{done}, but together they fail the wave checks.",
        detail=failed.reason if failed else "",
        rests_on=[check.latest_id, [order.latest_id for order in orders]],
    )
    if failed and failed.cause == CANNOT_START:
        return item(
            title=f"{done}, but the wave checks could not start.",
            answers=["retry", "accept", "redo"],
        )
    if agent := _repairer(check, orders):
        return item(answers=["repair", "accept", "redo"], facts={"agent": agent.name})
    return item(answers=["redo", "accept"])


def _repairer(check: Order, orders: Sequence[Order]) -> Agent | None:
    """Returns an agent of the wave that could repair it. A model without tools can write only one file."""
    steps = Step.objects.filter(pk__in={order.step_id for order in orders}).order_by("position")
    agents = [step.agent or check.job.agents.earliest("pk") for step in steps]  # an improve step has none
    one_file = len(check.writes) == len(check.cell.literals) == 1
    return next((a for a in agents if one_file or not a.spec.only_replies), None)


def _which(batch: Batch, orders: Sequence[Order]) -> str:
    """Tells a wave's later batches apart, which are mostly single outputs that were sent back."""
    if not batch.wave.batches.filter(pk__lt=batch.pk, pilot=False).exists():
        return ""
    again = " after a redo" if _redone(orders) else ""
    return again + listed([order.key for order in orders])
