"""Makes the summaries that outputs lack, and screens a step's outputs against each other.

The reading and the working out take no lock, and each write is short. Two processes may do the same work at
once: the one that comes second finds it stored, and stores nothing.
"""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from coordination.db import sql, store
from coordination.db.bulk import chunks, create_all, insert_all, update_rows
from coordination.db.locking import locked
from coordination.models import Attempt, Job, Step, Summary, SummaryBody
from coordination.queries import cases, summaries
from coordination.queries.flags import UNMEASURED
from coordination.rules import folding
from coordination.screening import VERSION, Case, Flag, Measures, measure, screen, suggest_check
from coordination.screening.fields import Value

logger = logging.getLogger(__name__)

# In characters.
START = 200
VALUE = 200
TEXT = 1_000_000
AT_ONCE = 2_000_000  # of text, in one write

READ = ("output", "bases", "unread", "order__step", "order__reads", "order__variables", "order__task")
NOT_MEASURED = Flag(UNMEASURED, "It could not be read or screened, so nothing is known of it.", 50)


@dataclass(frozen=True)
class Screening:
    """What screening a step found."""

    step: Step
    fresh: Collection[int]  # the summaries that had not been screened
    seen: Collection[int]
    flags: Mapping[int, Sequence[Flag]]


def summarise(job: Job, attempt_ids: Sequence[int], *, large: bool = True) -> None:
    """Stores a summary of each of these outputs. Without `large`, it leaves out those with a large file."""
    attempts = list(Attempt.objects.filter(pk__in=attempt_ids).select_related("order").only(*READ))
    bodies, weight = [], 0
    for attempt, case in _with_cases(job, attempts if large else cases.without_large(attempts)):
        bodies.append(body := _summary(attempt, case))
        if (weight := weight + len(body.text)) > AT_ONCE:
            _store(job, bodies)
            bodies, weight = [], 0
    if bodies:
        _store(job, bodies)


def _with_cases(job: Job, attempts: Sequence[Attempt]) -> Iterator[tuple[Attempt, Case | None]]:
    """Yields each attempt with its case, or with None if the database has lost one of its files."""
    done = 0
    try:
        for case in cases.cases_of(job, attempts):
            yield attempts[done], case
            done += 1
    except store.Missing as error:
        if len(attempts) == 1:
            logger.error("Could not read the output of attempt %s: %s", attempts[0].pk, error)
            yield attempts[0], None
        else:
            for attempt in attempts[done:]:
                yield from _with_cases(job, [attempt])


def _summary(attempt: Attempt, case: Case | None) -> SummaryBody:
    try:
        measures = measure(case) if case else None
    except Exception:  # one output must not keep its whole step from being screened
        logger.exception("Could not measure the output of attempt %s", attempt.pk)
        measures = None
    case = case or Case({})
    fields = {name: _short(value) for name, value in measures.fields.items()} if measures else {}
    text = folding.searchable(case.outputs.values())
    summary = Summary(
        attempt_id=attempt.pk,
        step_id=attempt.order.step_id,
        version=VERSION,
        cut=len(text) > TEXT,
        start=_short_text(" ".join(case.output[: 10 * START].split()), START),
        names=list(fields),
        fields=fields,
    )
    return SummaryBody(summary=summary, measures=measures.dump() if measures else None, text=text[:TEXT])


def _short(value: Value) -> Value:
    return _short_text(value, VALUE) if isinstance(value, str) else value


def _short_text(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "…"


def _store(job: Job, bodies: Sequence[SummaryBody]) -> None:
    with locked(job):
        if not sql.by_id(Job, [job.pk]):  # it was deleted meanwhile
            return
        stored = Summary.objects.filter(attempt__in=[body.summary.attempt_id for body in bodies])
        versions = dict(stored.values_list("attempt", "version"))
        if set(versions.values()) - {VERSION}:
            stored.exclude(version=VERSION).delete()
        bodies = [body for body in bodies if versions.get(body.summary.attempt_id) != VERSION]
        create_all([body.summary for body in bodies])
        for body in bodies:
            body.summary_id = body.summary.pk
        insert_all(bodies)


def screen_step(step: Step) -> Screening:
    """Compares the step's summarised outputs with each other. It only reads."""
    columns = ("key", "latest__summary", "latest__summary__screened", "latest__summary__body__measures")
    rows = summaries.with_output(step).filter(summaries.SUMMARISED).order_by("position")
    ids, fresh, measures, flags = {}, [], {}, {}
    for key, pk, screened, stored in rows.values_list(*columns):
        ids[key] = pk
        if not screened:
            fresh.append(pk)
        if stored is None:
            flags[key] = [NOT_MEASURED]
        else:
            measures[key] = Measures.load(stored)
    try:
        flags |= screen(measures)
    except Exception:  # a job must not wait for ever, nor its outputs pass for screened
        logger.exception("Could not screen the outputs of %s", step)
        flags = {key: [NOT_MEASURED] for key in ids}
    return Screening(step, fresh, set(ids.values()), {ids[key]: found for key, found in flags.items()})


def check_for(step: Step, kind: str) -> dict[str, Any] | None:
    """Returns a check that would fail the step's outputs with this kind of flag, and pass the unflagged."""
    outputs = summaries.with_output(step).filter(summaries.SUMMARISED)
    stored = outputs.values_list("key", "latest__summary__body__measures")
    measures = {key: Measures.load(each) for key, each in stored if each}
    return suggest_check(kind, measures, list(summaries.flagged(outputs, kind).values_list("key", flat=True)))


def store_flags(screening: Screening) -> bool:
    """Stores what a screening found, under the caller's lock, and returns whether it was still news."""
    rows = Summary.objects.filter(step=screening.step)
    if not sum(
        rows.filter(pk__in=ids, screened=False).update(screened=True) for ids in chunks(screening.fresh)
    ):
        return False
    before = dict(rows.filter(severity__isnull=False).values_list("pk", "flags"))
    changed = []
    for pk in screening.flags.keys() | {pk for pk in before if pk in screening.seen}:
        flags = screening.flags.get(pk, ())
        if (stored := list(map(asdict, flags))) != before.get(pk, []):
            kinds = "".join(f" {flag.kind} " for flag in flags)
            changed.append([stored, kinds, max((flag.severity for flag in flags), default=None), pk])
    update_rows(Summary, ["flags", "kinds", "severity"], changed)
    return True
