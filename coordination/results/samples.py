"""Builds the JSON for the samples that wait to be read. Keys may be added, never changed."""

from coordination.models import Job, Sample
from coordination.results.reports import Report, open_batches
from coordination.review.tallies import Tally
from coordination.rules.inference import Inference


def tallies(job: Job) -> list[Tally]:
    """Returns a tally for each batch that has an output up for approval."""
    waves = [] if job.cancelled else job.waves.all()
    return [Tally.of(batch) for wave in waves for batch in open_batches(wave)]


def report(job: Job) -> Report:
    return {"job": job.name, "samples": [_sample(tally) for tally in tallies(job)]}


def _sample(tally: Tally) -> Report:
    batch = tally.batch
    return {
        "batch": batch.pk,
        "wave": batch.wave.number,
        "seed": batch.seed,
        "of": batch.size,
        "rest": tally.rest,
        "drawn": batch.drawn,
        "statement": str(tally),
        "bound": tally.bound,
        "rests_on": "model" if tally.rests_on_model else "person",
        "defects": tally.defects,
        "person": _inference(tally.person, tally.read_by_people),
        "model": _inference(tally.model, tally.read_by_model) if tally.read_by_model else None,
        "compared": tally.compared,
        "agreed": tally.agreed,
        "tolerance": tally.tolerance,
        "shown": tally.shown,
        "ruled_out": tally.ruled_out,
        "to_read": tally.to_read,
        "outputs": [_output(sample) for sample in (*tally.samples, *tally.picked)],
    }


def _inference(inference: Inference, read: int) -> Report:
    return {"read": read, "counted": inference.counted, "bound": inference.bound}


def _output(sample: Sample) -> Report:
    return {
        "id": sample.key,
        "drawn": sample.batch_id is not None,
        "sent_back": not sample.current,
        "verdict": sample.verdict or None,
        "note": sample.note,
        "reader": sample.reader or None,
        "model_verdict": sample.model_verdict or None,
        "model_note": sample.model_note,
    }
