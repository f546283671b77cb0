"""Works out what amended orders' stored outputs must pass, and sorts them by the checker's verdicts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from django.db.models import Exists, OuterRef

from coordination.db.bulk import chunks
from coordination.models import Attempt, Check, Order, Step
from coordination.orders.amendments import Amendment
from coordination.review import late_checks
from coordination.rules.files import canonical, digest
from coordination.rules.outcomes import NOT_IN_OUTPUT, Outcome, Verdict
from coordination.rules.status import DROPPED, Status

PASSED = Verdict(passed=True)


@dataclass(frozen=True)
class Recheck:
    """One stored output, and the checks to run on it."""

    amendment: Amendment
    attempt: Attempt
    checks: list[dict[str, Any]]
    is_draft: bool = False  # it had failed

    @cached_property
    def name(self) -> str:
        """What its verdict is filed under."""
        return f"{self.attempt.pk}:{digest(canonical(self.checks))}"


@dataclass
class RecheckResults:
    """What becomes of the amended orders. Each is in at most one of the first four."""

    passed: list[Recheck] = field(default_factory=list)
    restored: list[Recheck] = field(default_factory=list)  # drafts that pass, and so become results
    failed: list[tuple[Recheck, Verdict]] = field(default_factory=list)  # these are redone
    untried: list[Recheck] = field(default_factory=list)  # left to the workers
    unread: list[Recheck] = field(default_factory=list)  # those of the rest that a reviewer has to read
    waived: int = 0
    running: int = 0
    spared: int = 0  # outputs of `confirm` steps, on which a new command is not run


def due(amendments: Sequence[Amendment]) -> list[Recheck]:
    """Returns the outputs that the amendments put in doubt, and the drafts that they may let pass."""
    changed = [a for a in amendments if (a.added or a.loosened or a.new_review) and not _left_alone(a.order)]
    passing = [a for a in changed if _has_passed(a.order) and not a.excused]
    unsure = _being_read(passing, by_agent=False)
    found = [
        Recheck(
            a,
            a.order.latest,
            late_checks.harmless(a.order, a.planned.checks if a.order.latest_id in unsure else _new(a)),
        )
        for a in passing
        if a.order.latest
    ]
    return [
        *found,
        *_drafts([a for a in changed if (a.loosened or a.new_review) and not _has_passed(a.order)]),
    ]


def judge(amendments: Sequence[Amendment], verdicts: Mapping[str, Verdict]) -> RecheckResults:
    """Sorts the outputs by these verdicts, which are filed under the names of their re-checks."""
    rechecked, by_order = RecheckResults(), defaultdict(list)
    for recheck in due(amendments):
        verdict = verdicts.get(recheck.name) if recheck.checks else PASSED
        by_order[recheck.attempt.order_id].append((recheck, None if verdict and verdict.broken else verdict))
    for tried in by_order.values():
        recheck, verdict = next((pair for pair in tried if pair[1] and pair[1].passed), tried[-1])
        if verdict and verdict.passed:
            (rechecked.restored if recheck.is_draft else rechecked.passed).append(recheck)
        elif verdict and (not recheck.is_draft or recheck.amendment.order.status == Status.STUCK):
            rechecked.failed.append((recheck, verdict))
        elif not recheck.is_draft:
            rechecked.untried.append(recheck)

    kept = [each for each in [*rechecked.passed, *rechecked.untried] if each.amendment.new_review]
    waiting = _being_read([each.amendment for each in kept], by_agent=True)  # their readings follow the plan
    rechecked.unread = [
        each
        for each in [*(each for each in kept if each.attempt.pk not in waiting), *rechecked.restored]
        if each.amendment.planned.rules.review and not each.attempt.author
    ]
    for amendment in (each for each in amendments if each.added):
        order = amendment.order
        rechecked.waived += order.status == Status.WAIVED
        rechecked.running += order.status == Status.RUNNING
        rechecked.spared += order.confirm and _has_passed(order) and any("run" in c for c in amendment.added)
    return rechecked


def _left_alone(order: Order) -> bool:
    """Returns whether a person has settled the order, whatever its checks say."""
    return order.status in (Status.WAIVED, *DROPPED)


def _has_passed(order: Order) -> bool:
    """Returns whether its output has passed the checker, and nothing has turned it down since."""
    latest = order.latest
    if latest and latest.outcome == Outcome.UNREAD:
        return latest.cause.startswith(late_checks.REVIEWER)
    return bool(latest and latest.outcome in (Outcome.DONE, Outcome.IN_REVIEW))


def _new(amendment: Amendment) -> list[dict[str, Any]]:
    """Returns the added checks, with the commands ahead of an added one: those may build what it tests."""
    checks, added = amendment.planned.checks, amendment.added
    last = max((n for n, check in enumerate(checks) if "run" in check and check in added), default=-1)
    return [check for n, check in enumerate(checks) if check in added or ("run" in check and n < last)]


def _being_read(amendments: Sequence[Amendment], *, by_agent: bool) -> set[int]:
    """Returns the ids of the attempts that wait for a reviewing agent, or else for the workers' checker."""
    readings = Order.objects.unfinished().filter(
        superseded=False, step__kind=Step.Kind.REVIEW, step__agent__isnull=not by_agent
    )
    subjects = readings.values_list("subject", flat=True)
    return {
        pk for ids in chunks(a.order.latest_id for a in amendments) for pk in subjects.filter(subject__in=ids)
    }


def _drafts(amendments: Sequence[Amendment]) -> Iterator[Recheck]:
    """Yields each order's last draft, after the output that an earlier amendment turned down, if any."""
    by_order = {amendment.order.pk: amendment for amendment in amendments if amendment.order.started}
    checks = Check.objects.filter(attempt=OuterRef("pk"))
    judged = Attempt.objects.filter(
        Exists(checks),  # or its agent did not finish
        ~Exists(
            checks.filter(kind=Check.Kind.RE, passed=False)
        ),  # or its bytes are not all that it rested on
        outcome__in=[Outcome.FAILED, Outcome.BROKEN, Outcome.UNREAD],
    )
    judged = judged.exclude(output="").exclude(cause__in=NOT_IN_OUTPUT).defer("reason").order_by("number")
    last = {(a.order_id, a.round): a for ids in chunks(by_order) for a in judged.filter(order__in=ids)}
    for attempt in last.values():
        amendment = by_order[attempt.order_id]
        order, wanted = amendment.order, amendment.planned.checks
        recent = order.round - attempt.round <= (order.reopened == late_checks.AMENDED)
        hopeful = (
            amendment.new_review if attempt.cause.startswith(late_checks.REVIEWER) else amendment.loosened
        )
        fits = sorted(attempt.bases) == sorted(order.bases)
        if recent and hopeful and fits and late_checks.harmless(order, wanted) == wanted:
            yield Recheck(amendment, attempt, wanted, is_draft=True)
