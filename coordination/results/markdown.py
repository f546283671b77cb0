"""Writes a job's report as Markdown, for a pull request or a CI summary.

Whatever a person or an agent wrote goes through `code`. Escaping would not do: GitHub makes links of
addresses, mentions and issue numbers everywhere but in code.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from django.db.models import Count, Q, QuerySet, Sum

from coordination.cards.kinds.passed import checked_by
from coordination.db.events import PLAN
from coordination.models import Batch, Job, Sample, Step
from coordination.models.orders import UNPRICED
from coordination.queries import summaries
from coordination.results import reports
from coordination.review.tallies import Tally
from coordination.rules.status import Status
from coordination.rules.text import counted, dollars, elided, some

LISTED = 20  # rows of a table or a list, since a comment on GitHub holds 65,536 characters
ENDED: dict[str, str] = {Status.DONE: "passed", Status.STUCK: "failed"}
STATES = {"waiting": "is waiting for a person", "cancelled": "was cancelled"}
ADDED: dict[str, str] = {  # the steps that Wavecard adds to a plan's
    Step.Kind.REPAIR: "Repair of wave {wave}",
    Step.Kind.LANE: "Lanes of {step}",
    Step.Kind.REVIEW: "Review of {step}",
    Step.Kind.READING: "Reading the sample of wave {wave}",
    Step.Kind.CHECK_TEST: "Test of the review of {step}",
    Step.Kind.SEARCH: "Search of {step}",
}


def report(job: Job) -> str:
    state = reports.state(job)
    job.refresh_from_db()
    sections = {
        "What waits": _listed([f"Wave {i.wave.number}: {code(i.title)}" for i in job.items.pending()]),
        "What ran": _steps(job),
        "What was checked": _listed(list(_checks(job))),
        "What was read": _latest(list(_samples(job))) + _listed(list(_defects(job)))
        or ["No sample has been drawn."],
        "Who approved": _latest(list(_approvals(job))) or ["Nothing is approved."],
    }
    parts = [f"## Wavecard: {code(job.name)} {STATES.get(state, f'is {state}')}", _summary(job)]
    parts += (f"### {title}\n\n" + "\n".join(lines) for title, lines in sections.items() if lines)
    return "\n\n".join(parts)


def code(text: object) -> str:
    """Returns a text as a short code span on one line, in which no Markdown or HTML has any effect."""
    line = elided(" ".join(str(text).split()), 200) or " "
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    padding = " " * ("`" in line)
    return f"{fence}{padding}{line}{padding}{fence}"


def _summary(job: Job) -> str:
    counts, approved = reports.counts(job), job.orders.current().filter(approved=True).count()
    budget = "" if job.budget is None else f", of a budget of {dollars(job.budget)}"
    unknown = f" The cost of {counted(job.unpriced, 'attempt')} is not known." * bool(job.unpriced)
    return (
        f"{counted(counts.total(), 'order')}: {_tally(counts)}. Approved: {approved:,}. "
        f"Cost: {_cost(job.spent, job.unpriced)}{budget}.{unknown}"
    )


def _steps(job: Job) -> list[str]:
    statuses = _by_step(job.orders.filter(superseded=False).counted(job).values_list("step", "status"))
    by_agents = job.attempts.filter(author="").exclude(agent=None)
    attempts = _by_step(by_agents.values_list("order__step", "agent__name"))
    sums = by_agents.values_list("order__step").annotate(Sum("cost"), unknown=Count("pk", filter=UNPRICED))
    costs = {step: _cost(spent, unknown) for step, spent, unknown in sums}
    rows = [
        [
            _title(step),
            _tally(statuses[step.pk]),
            _shares(attempts[step.pk]),
            costs.get(step.pk, dollars(0)),
        ]
        for step in job.steps.select_related("wave").order_by("wave__number", "pk")
        if (step.current and step.kind in Step.WORK) or attempts[step.pk]
    ]
    table = [["Step", "Orders", "Attempts", "Cost"], ["---", "---", "---", "---:"], *rows[:LISTED]]
    more = [["…", counted(len(rows) - LISTED, "more step"), "", ""]] * (len(rows) > LISTED)
    return [f"| {' | '.join(row)} |" for row in [*table, *more]]  # no name can hold a bar


def _title(step: Step) -> str:
    if step.kind not in ADDED:
        return code(step.name)
    return ADDED[step.kind].format(wave=step.wave.number, step=code(step.name.split(":")[1]))


def _by_step(pairs: QuerySet[Any, tuple[int, Any]]) -> dict[int, Counter[str]]:
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for step, value, count in pairs.annotate(Count("pk")):
        counts[step][value] = count
    return counts


def _checks(job: Job) -> Iterator[str]:
    orders = summaries.with_output(job).order_by("position")
    if not (coverage := summaries.coverage(orders)).outputs:
        return
    screened = f"Screened for flags: {coverage.screened:,} of {counted(coverage.outputs, 'output')}."
    flagged = list(summaries.flagged(orders).values_list("key", flat=True))
    yield f"{screened} Flagged: {_codes(flagged) or 'none'}."
    if waived := list(orders.filter(status=Status.WAIVED).values_list("key", flat=True)):
        yield f"Approved although they failed their checks: {_codes(waived)}."
    if by_hand := list(orders.filter(latest__author__gt="").values_list("key", flat=True)):
        yield f"Done by hand: {_codes(by_hand)}."
    together = job.orders.filter(step__kind=Step.Kind.WAVE_CHECK, superseded=False, status__in=ENDED)
    for wave, status in together.values_list("step__wave__number", "status").order_by("pk"):
        yield f"Wave {wave} {ENDED[status]} the wave checks."
    for step in job.steps.filter(kind=Step.Kind.PLAN, current=True).order_by("position"):
        done = step.orders.planned().filter(status=Status.DONE)
        if example := done.first():
            words = ", ".join(dict.fromkeys(checked_by(example)))
            outputs = f"{code(step.name)}: {counted(done.count(), 'output')}"
            yield f"{outputs} passed ({words})." if words else f"{outputs}, with no checks set."


def _samples(job: Job) -> Iterator[str]:
    present = job.orders.planned().filter(status=Status.DONE).values("latest__batch")
    batches = Batch.objects.filter(pk__in=present).order_by("wave__number", "pk")
    for batch in batches.select_related("wave__job").defer("members"):
        which = f"Wave {batch.wave.number}{', pilot' * batch.pilot}, {counted(batch.size, 'output')}"
        yield f"{which}: {Tally.of(batch)}"


def _defects(job: Job) -> Iterator[str]:
    defect = Sample.Verdict.DEFECT
    for each in Sample.objects.filter(Q(verdict=defect) | Q(model_verdict=defect), attempt__job=job):
        by_person = each.verdict == defect
        reader, note = (each.reader, each.note) if by_person else (each.model_reader, each.model_note)
        yield f"{code(reader)} found a defect in {code(each.key)}: {code(note)}"


def _approvals(job: Job) -> Iterator[str]:
    approved = job.orders.planned().filter(approved=True)
    counts = dict(approved.values_list("latest__approval").annotate(Count("pk")))
    given = job.attempts.filter(approval__in=counts, order__parent=None).values_list("approval")
    at_first = dict(given.annotate(Count("order", distinct=True)).order_by())
    for decision in job.decisions.filter(pk__in=counts).select_related("item__wave"):
        who = "The plan's `approve` setting" if decision.actor == PLAN else code(decision.actor)
        verb = "waived" if decision.answer == "waive" else "approved"
        what = f"{verb} {counted(at_first[decision.pk], 'output')}"
        if item := decision.item:
            what += f" of {'the pilot in ' * (item.kind == item.Kind.PILOT)}wave {item.wave.number}"
        read = "" if decision.read is None else f" People had read {decision.read:,} of the sample."
        gone = at_first[decision.pk] - counts[decision.pk]
        since = f" That approval has since lapsed for {gone:,} of them." * bool(gone)
        yield f"{who} {what}, on {decision.at:%Y-%m-%d at %H:%M} UTC.{read}{since}"


def _shares(attempts: Counter[str]) -> str:
    return ", ".join(f"{count:,} by {code(agent)}" for agent, count in attempts.most_common()) or "none"


def _cost(spent: Decimal | None, unknown: int) -> str:
    if not unknown:
        return dollars(spent)
    return f"{dollars(spent)} or more" if spent else "unknown"


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[status]:,} {status}" for status in Status if counts[status]) or "none"


def _codes(texts: Iterable[str]) -> str:
    return some(map(code, texts))


def _listed(lines: Sequence[str]) -> list[str]:
    more = [f"and {len(lines) - LISTED:,} more"] * (len(lines) > LISTED)
    return [f"- {line}" for line in [*lines[:LISTED], *more]]


def _latest(lines: Sequence[str]) -> list[str]:
    """Lists the end of a history, which grows with every run of the plan."""
    earlier = [f"{len(lines) - LISTED:,} earlier, and then:"] * (len(lines) > LISTED)
    return [f"- {line}" for line in [*earlier, *lines[-LISTED:]]]
