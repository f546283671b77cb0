"""Takes a person's verdict on an output of a sample."""

from collections import Counter

from coordination.actions.answers import clean_note
from coordination.advance import advance
from coordination.cards.forecast import Forecast
from coordination.cards.scope import NoteFor
from coordination.db import store
from coordination.db.locking import locked_for
from coordination.errors import BadInput, NotFound, Refused
from coordination.models import Decision, Sample, Step
from coordination.orders import transitions
from coordination.review import reviewers, verdicts
from coordination.rules.effects import Effect, Extent
from coordination.rules.text import counted


def give_verdict(
    sample_id: int,
    verdict: str,
    actor: str,
    note: str = "",
    *,
    note_for: NoteFor = NoteFor.ORDERS,
    shown: Extent | None = None,
) -> Decision | None:
    """Records a person's verdict. A defect sends its order back, and that decision is returned."""
    note = clean_note(note)
    if verdict not in Sample.Verdict.values:
        raise BadInput(f"A verdict is fine or defect, not {verdict!r}.")
    if verdict == Sample.Verdict.DEFECT and not note:
        raise BadInput("A defect needs a note: it tells the agent what to put right.")
    with locked_for(Sample, sample_id, job="attempt__job", durable=True):
        sample = Sample.objects.select_related("attempt__order__job", "batch").filter(pk=sample_id).first()
        if sample is None:
            raise NotFound(f"There is no sample {sample_id}.")
        order, decision = sample.attempt.order, None
        if order.job.cancelled or order.superseded or order.latest_id != sample.attempt_id:
            raise Refused(f"This output of {order.key} is no longer up for approval.")
        if sample.attempt.approval_id:
            raise Refused(f"{order.key} is already approved. To have it redone, retry it with a note.")
        if sample.verdict == verdict:
            raise Refused(f"{sample.reader} has already read {order.key}, and found it {verdict}.")
        if verdict == Sample.Verdict.DEFECT:
            effect, lasting = defect_effect(sample), note_for == NoteFor.STEP
            effect.bind(shown)
            decision = transitions.decide(
                order.job, "redo", actor, note, effect=effect.report, lasting=lasting
            )
            transitions.reopen(order.job, [order], decision)
            transitions.attach_note_to_steps(decision, [order.step] if lasting else [])
        added = verdicts.record_verdict(sample, verdict, note, actor, by_model=False)
        reviewers.issue_readings(order.job, added)
        if verdicts.Tally.of(sample.batch).defects:  # otherwise no item can have changed
            advance(order.job)
        return decision


def defect_effect(sample: Sample) -> Effect:
    """Returns what finding a defect in this output would do now."""
    order, batch = sample.attempt.order, sample.batch
    forecast = Forecast(order.job)
    effect = forecast.rerun(f"Sends {order.key} back", [order])
    if batch.widened or not (more := min(2 * batch.drawn, batch.size) - batch.drawn):
        return effect
    grows = f"The sample grows by {counted(more, 'output')}"
    reading = batch.wave.steps.filter(kind=Step.Kind.READING).first()
    if reading and store.plan(order.job).sample.reviewer:
        return effect + forecast.run(f"{grows}, which {reading.agent} reads", Counter({reading: more}))
    return effect + Effect(f"{grows}.")
