"""Records verdicts on outputs, and finds the defects among them."""

from django.db.models import Exists, OuterRef, Q

from coordination.db.events import record_event
from coordination.models import Attempt, Sample
from coordination.orders import transitions


def sample_of(attempt: Attempt) -> Sample:
    """Returns the row for an output's verdicts. It is unsaved if the output was neither drawn nor judged."""
    sample = Sample.objects.filter(attempt=attempt).first() or Sample(key=attempt.order.key)
    sample.attempt = attempt
    return sample


def record_verdict(sample: Sample, verdict: str, note: str, reader: str, *, by_model: bool) -> None:
    """Records a verdict. A reviewer's defect sends the order back."""
    order = sample.attempt.order
    if by_model:
        sample.model_verdict, sample.model_note, sample.model_reader = verdict, note, reader
    else:
        sample.verdict, sample.note, sample.reader = verdict, note, reader
    sample.save()
    record_event(
        order.job,
        "sample.read",
        order,
        reader,
        batch=sample.batch_id,
        attempt=sample.attempt_id,
        sample=sample.key,
        verdict=verdict,
        note=note,
        model=by_model,
    )
    if by_model and verdict == Sample.Verdict.DEFECT and order.latest_id == sample.attempt_id:
        # A reviewer that never relents would spend without end, so its last objection is left to a person.
        objections = Sample.objects.filter(attempt__order=order, model_verdict=Sample.Verdict.DEFECT)
        if objections.count() < order.step.attempts:
            transitions.reopen(order.job, [order], why=f"The reviewer {reader} found a defect: {note}")


def defects_in(batch_ids: set[int]) -> list[Sample]:
    """Returns the outputs of these batches in which anyone found a defect."""
    theirs = Exists(Attempt.objects.filter(pk=OuterRef("attempt"), batch__in=batch_ids))  # a join is slower
    defect = Q(verdict=Sample.Verdict.DEFECT) | Q(model_verdict=Sample.Verdict.DEFECT)
    return list(Sample.objects.filter(defect, theirs).order_by("pk"))
