"""Draws a batch's sample, and draws on: after a defect, for a tolerance, or because a person asks."""

from typing import Any

from coordination.db import store
from coordination.db.events import WAVECARD, record_event
from coordination.models import Batch, Sample
from coordination.review.tallies import Tally, tolerance_of
from coordination.rules import sampling
from coordination.rules.files import digest


def first_keys(batch: Batch, count: int) -> list[str]:
    """Returns the ids of the orders in a sample of this size."""
    return sampling.draw(batch.seed, {key: step for key, (_, step) in batch.members.items()}, count)


def draw(
    batch: Batch, count: int, actor: str = WAVECARD, ranked: list[str] | None = None, **cause: object
) -> list[Sample]:
    """Makes the sample the first `count` of the ranking, and returns the outputs that this adds.

    One that a person has judged already keeps its verdict. `cause` goes into the event, for `verify`.
    `ranked` are the `first_keys`, if the caller has them.
    """
    have = set(batch.samples.values_list("key", flat=True))
    keys = [key for key in ranked or first_keys(batch, count) if key not in have]
    picked = {sample.attempt_id: sample for sample in Sample.objects.filter(batch=None, attempt__batch=batch)}
    added = []
    for key in keys:
        attempt = batch.members[key][0]
        sample = picked.get(attempt) or Sample(attempt_id=attempt)
        sample.batch, sample.key, sample.rank = batch, key, digest(f"{batch.seed}:{key}".encode())
        added.append(sample)
    judged = [sample for sample in added if sample.pk]
    Sample.objects.bulk_update(judged, ["batch", "key", "rank"])
    Sample.objects.bulk_create(sample for sample in added if not sample.pk)
    batch.drawn = count
    batch.save(update_fields=["drawn"])
    facts: dict[str, Any] = {"batch": batch.pk, "seed": batch.seed, "drawn": count, "orders": keys, **cause}
    record_event(
        batch.wave.job, "sample.drawn", actor=actor, judged={s.key: s.attempt_id for s in judged}, **facts
    )
    return added


def size_after_defect(batch: Batch) -> int:
    """Returns the size of a sample without a tolerance after a defect, which doubles it once."""
    return batch.drawn if batch.widened else min(2 * batch.drawn, batch.size)


def widen(sample: Sample) -> list[Sample]:
    """Doubles the sample for its first defect, unless it has a tolerance. Returns what that adds."""
    batch = sample.batch
    if batch is None or batch.widened or not sample.defect or has_tolerance(batch):
        return []
    count, batch.widened = size_after_defect(batch), True
    batch.save(update_fields=["widened"])
    return draw(batch, count)


def has_tolerance(batch: Batch) -> bool:
    return tolerance_of(batch) is not None


def size_for_tolerance(tally: Tally) -> int:
    """Returns the size that the sample needs to show its tolerance, within the plan's `max`."""
    batch = tally.batch
    more = 0 if tally.ruled_out else tally.inference.to_draw
    most = min(store.plan(batch.wave.job).sample.max, batch.size)
    return max(batch.drawn, min(batch.drawn + more, most))


def draw_for_tolerance(batch: Batch) -> Tally:
    """Draws as many as the tolerance needs, and returns the tally after that.

    A draw can turn up outputs that are gone or have a defect, and then calls for another.
    """
    most = store.plan(batch.wave.job).sample.max
    while (count := size_for_tolerance(tally := Tally.of(batch))) > batch.drawn:
        draw(batch, count, cause="tolerance", tolerance=tally.tolerance, most=most)
    return tally
