"""Runs `improve` steps. The order scores the original and yields to its lanes, which are its children.

Each evaluation is one round of a lane. When the lanes end, the order hands in the best output, through the
checker again. It has no agent of its own, so that still happens once the budget is spent.
"""

from collections.abc import Iterator, Sequence

from django.db.models import QuerySet

from coordination.db import store
from coordination.db.events import WAVECARD
from coordination.models import Attempt, Note, Order, Step
from coordination.orders import transitions
from coordination.orders.issuing import added_order, added_step
from coordination.plans.spec import ImproveSpec, StepSpec
from coordination.rules import scores
from coordination.rules.outcomes import Outcome
from coordination.rules.text import counted, exact, trimmed

NOTES = 12  # in one brief


def step_spec(order: Order) -> StepSpec | None:
    name = order.step.name.removeprefix(f"{Step.Kind.LANE}:")
    return next((step for step in store.plan(order.job).all_steps if step.id == name), None)


def spec_of(order: Order) -> ImproveSpec | None:
    """Returns the `improve` settings of an improve order or a lane, and None for any other order."""
    step = step_spec(order) if order.step.agent_id is None or order.step.kind == Step.Kind.LANE else None
    return step.improve if step else None


def evaluations(order: Order) -> QuerySet[Attempt]:
    """Returns the scored attempts of an improve order's round, oldest first: the original's leads."""
    yields = order.attempts.filter(round=order.round, outcome=Outcome.YIELDED).order_by("-pk")
    original = Attempt.objects.filter(pk__in=yields.values("pk")[:1])
    lanes = Attempt.objects.filter(order__parent=order, order__superseded=False, outcome=Outcome.DONE)
    return (original | lanes).exclude(score=None).order_by("ended_at", "pk")


def best(attempts: Sequence[Attempt], goal: str) -> Attempt:
    return attempts[scores.best_index(_scores(attempts), goal)]


def best_of(order: Order) -> Attempt | None:
    """Returns an improve order's best evaluation, or a lane's. Either may be the original."""
    spec, found = spec_of(order), _own(order)
    return best(found, spec.goal) if spec and found else None


def _own(order: Order) -> list[Attempt]:
    if order.parent is None:
        return list(evaluations(order))
    return list(evaluations(order.parent).filter(order__in=[order, order.parent]))


def _scores(attempts: Sequence[Attempt]) -> list[float]:
    return [attempt.score for attempt in attempts if attempt.score is not None]


def score_for(order: Order, kind: str) -> float | None:
    """Returns the score to store with a lane's note or skill.

    A note is about the lane's last evaluation. A skill sums up all lanes, so it gets the best score.
    """
    if order.step.kind != Step.Kind.LANE or order.parent is None:
        return None
    attempt = best_of(order.parent) if kind == Note.Kind.SKILL else _own(order)[-1]
    return attempt.score if attempt else None


def _reached(attempt: Attempt, spec: ImproveSpec) -> bool:
    return spec.target is not None and not scores.beats(spec.target, attempt.score or 0, spec.goal)


def issue_lanes(original: Attempt, spec: ImproveSpec) -> None:
    order, planned = original.order, step_spec(original.order)
    # Earlier lanes started from bases that have changed.
    transitions.supersede(order.job, list(order.children.current()))
    if planned is None or _reached(original, spec):
        return
    step = added_step(order.step.wave, Step.Kind.LANE, planned.agent or "", order.step.name)
    step.attempts, step.timeout = order.step.attempts, order.step.timeout
    step.save(update_fields=["attempts", "timeout"])
    copied = ("position", "task", "reads", "writes", "checks", "guarded", "allow_unchanged")
    for number in range(1, min(spec.lanes, spec.evaluations) + 1):
        added_order(
            step,
            key=f"{order.key}/lane-{number}",
            parent=order,
            spawned_in=original.number,
            variables=order.variables | {"lane": number},
            bases=original.bases,
            **{name: getattr(order, name) for name in copied},
        )


def evaluated(attempt: Attempt, spec: ImproveSpec) -> None:
    """Gives the lane its next round, or ends the search."""
    lane, job = attempt.order, attempt.job
    assert lane.parent is not None
    done = list(evaluations(lane.parent))[1:]
    others = lane.parent.children.current().exclude(pk=lane.pk)
    if _reached(attempt, spec) or len(done) >= spec.evaluations:
        if left := list(others.unfinished()):
            transitions.skip_or_cancel(job, left, transitions.decide(job, "skip", WAVECARD))
    elif len(done) + others.under_way().count() < spec.evaluations:
        transitions.reopen(job, [lane], why="\n\n".join(_advice(lane, done, spec)))


def _advice(lane: Order, done: Sequence[Attempt], spec: ImproveSpec) -> Iterator[str]:
    own = _scores(_own(lane))
    yield (
        f"Your last evaluation scored {exact(own[-1])}. First write down with `note` what you tried, and "
        "what that taught you. Then try to do better."
    )
    notes = Note.objects.filter(kind=Note.Kind.NOTE, attempt__order__parent=lane.parent_id)
    if scores.stagnant(own, spec.goal):
        since = counted(scores.since_best(own, spec.goal), "evaluation")
        yield f"You have gone {since} without beating your best. Change your approach: try something else."
        yield from _listed("Notes of the other lanes:", notes.exclude(attempt__order=lane))
    if len(done) % scores.CONSOLIDATE == 0:
        before = done[: -scores.CONSOLIDATE]
        yield "Also consolidate the lanes' new notes into what is worth keeping, with `skill NAME TEXT`."
        yield from _listed("New notes:", notes.filter(at__gt=before[-1].ended_at) if before else notes)


def _listed(title: str, notes: QuerySet[Note]) -> Iterator[str]:
    newest = list(notes.order_by("-pk")[:NOTES])
    if lines := [
        f"- {note.author}, scored {exact(note.score or 0)}: {trimmed(note.body, 400)}" for note in newest
    ]:
        yield "\n".join([title, *reversed(lines)])
