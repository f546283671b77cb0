"""Takes a person's verdict on an output, and draws more of a sample when a person asks."""

from copy import copy
from dataclasses import replace

from coordination.actions.answers import clean_note
from coordination.advance import advance
from coordination.cards.forecast import Forecast
from coordination.cards.scope import NoteFor
from coordination.db import store
from coordination.db.locking import locked_for
from coordination.errors import BadInput, NotFound, Refused
from coordination.models import Attempt, Batch, Decision, Order, Sample, Step
from coordination.orders import transitions
from coordination.queries.estimates import Unit
from coordination.review import reviewers, samples, verdicts
from coordination.review.tallies import Tally
from coordination.rules.effects import Effect, Extent
from coordination.rules.status import Status
from coordination.rules.text import counted

MOST_DRAWN_AT_ONCE = 1000


def judge(
    attempt_id: int,
    verdict: str,
    actor: str,
    note: str = "",
    *,
    note_for: NoteFor = NoteFor.ORDERS,
    shown: Extent | None = None,
) -> Decision | None:
    """Records a person's verdict on any done output, drawn or not.

    A defect sends its order back, and that decision is returned.
    """
    note = clean_note(note)
    if verdict == Sample.Verdict.DEFECT and not note:
        raise BadInput("A defect needs a note: it tells the agent what to put right.")
    with locked_for(Attempt, attempt_id, durable=True):
        sample = _open_to(attempt_id, verdict)
        order, batch, decision = sample.attempt.order, sample.attempt.batch, None
        before = _basis_of_advice(batch)
        if verdict == Sample.Verdict.DEFECT:
            effect, lasting = defect_effect(sample), note_for == NoteFor.STEP
            effect.bind(shown)
            decision = transitions.decide(
                order.job, "redo", actor, note, effect=effect.report, lasting=lasting
            )
        verdicts.record_verdict(sample, verdict, note, actor, by_model=False)
        if decision:
            transitions.reopen(order.job, [order], decision)
            transitions.attach_note_to_steps(decision, [order.step] if decision.lasting else [])
        reviewers.issue_readings(order.job, samples.widen(sample))
        fills_gap = sample.attempt.readings.exclude(status=Status.DONE).exists()
        if decision or fills_gap or order.step.piloting or _basis_of_advice(batch) != before:
            advance(order.job)
        return decision


def output_of(order: Order, number: int | None = None) -> Attempt:
    """Returns the attempt that holds the order's output. `number` is that of the attempt which was read."""
    if order.status != Status.DONE or order.latest is None:
        raise Refused(f"{order.key} is {order.status}, and only a done output can be judged.")
    if number not in (None, order.latest.number):
        raise Refused(f"The output of {order.key} is from attempt {order.latest.number}, not {number}.")
    return order.latest


def verdict_effect(attempt_id: int, verdict: str) -> Effect:
    """Returns what this verdict would do now."""
    sample = _open_to(attempt_id, verdict)
    if verdict == Sample.Verdict.DEFECT:
        return defect_effect(sample)
    return Effect(f"Records that {sample.key} is fine.")


def _open_to(attempt_id: int, verdict: str) -> Sample:
    """Returns the row for the output's verdicts, or refuses this one."""
    if verdict not in Sample.Verdict.values:
        raise BadInput(f"A verdict is fine or defect, not {verdict!r}.")
    attempt = Attempt.objects.select_related("order__job", "order__step").filter(pk=attempt_id).first()
    if attempt is None:
        raise NotFound(f"There is no output {attempt_id}.")
    order, sample = attempt.order, verdicts.sample_of(attempt)
    if order.parent_id or order.step.kind not in Step.WORK:
        raise Refused(f"{order.key} is part of another order's work. Judge that order's output.")
    if (
        order.job.cancelled
        or order.superseded
        or order.latest_id != attempt.pk
        or order.status != Status.DONE
    ):
        raise Refused(f"This output of {order.key} is no longer up for approval.")
    if attempt.approval_id and verdict == Sample.Verdict.DEFECT:
        raise Refused(f"{order.key} is already approved. To have it redone, retry it with a note.")
    if sample.verdict == verdict:
        raise Refused(f"{sample.reader} has already read {order.key}, and found it {verdict}.")
    return sample


def _basis_of_advice(batch: Batch | None) -> object:
    """Returns all that an item takes from the batch's verdicts. Advancing waits until this changes."""
    tally = batch and Tally.of(batch)
    return tally and (tally.bad, tally.caveat, tally.shown)


def defect_effect(sample: Sample) -> Effect:
    """Returns what finding a defect in this output would do now. See `verdicts.sample_of`."""
    order, batch = sample.attempt.order, sample.batch
    forecast = Forecast(order.job)
    effect = forecast.rerun(f"Sends {order.key} back", [order])
    if batch is None or not (more := _size_after_defect(batch, sample) - batch.drawn):
        return effect
    return effect + _growth(f"The sample grows by {counted(more, 'output')}", batch, more, forecast)


def _size_after_defect(batch: Batch, sample: Sample) -> int:
    if not samples.has_tolerance(batch):
        return samples.size_after_defect(batch)
    tally, faulty = Tally.of(batch), copy(sample)
    if not any(each == sample and each.current for each in tally.samples):
        return batch.drawn
    faulty.verdict, faulty.current = Sample.Verdict.DEFECT, False
    drawn = [faulty if each == sample else each for each in tally.samples]
    return samples.size_for_tolerance(replace(tally, samples=drawn, rest=tally.rest - 1))


def _growth(sentence: str, batch: Batch, more: int, forecast: Forecast) -> Effect:
    reviewer = store.plan(forecast.job).sample.reviewer
    if not reviewer:
        return Effect(f"{sentence}.")
    sentence += f", which {reviewer} reads" + " as far as needed" * samples.has_tolerance(batch)
    return forecast.run(sentence, {Unit.added(Step.Kind.READING, batch.wave.number, reviewer): more})


def draw_more(batch_id: int, size: int, actor: str, *, shown: Extent | None = None) -> Effect:
    """Makes the batch's sample the first `size` of its ranking. A second press therefore adds nothing."""
    with locked_for(Batch, batch_id, job="wave__job", durable=True):
        batch = find_batch(batch_id)
        effect = draw_effect(batch, size)
        effect.bind(shown)
        added = samples.draw(batch, min(size, batch.size), actor, cause="asked")
        if not samples.has_tolerance(batch):
            reviewers.issue_readings(batch.wave.job, added)
        advance(batch.wave.job)
        return effect


def draw_effect(batch: Batch, size: int) -> Effect:
    """Returns what growing the sample to this size would do now, or refuses it."""
    job, more = batch.wave.job, min(size, batch.size) - batch.drawn
    if job.cancelled or not job.orders.unapproved().filter(latest__batch=batch).exists():
        raise Refused(f"No output of {batch} is up for approval.")
    if more <= 0:
        raise Refused(f"The sample already has {batch.drawn:,} of {counted(batch.size, 'output')}.")
    if more > MOST_DRAWN_AT_ONCE:
        raise BadInput(
            f"A sample grows by at most {MOST_DRAWN_AT_ONCE:,} at once, and this is {more:,} more."
        )
    return _growth(f"Draws {counted(more, 'more output')}", batch, more, Forecast(job))


def find_batch(batch_id: int) -> Batch:
    batch = Batch.objects.select_related("wave__job").defer("members").filter(pk=batch_id).first()
    if batch is None:
        raise NotFound(f"There is no batch {batch_id}.")
    return batch
