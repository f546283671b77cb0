"""Ends attempts: stores their evidence, and charges their cost."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field

from django.utils import timezone

from coordination.actions.after_attempt import follow_up
from coordination.db import sql, store
from coordination.db.bulk import insert_all, save_all
from coordination.db.events import record_event
from coordination.db.locking import locked_for
from coordination.models import Attempt, Check, Order, Route
from coordination.models.fields import money
from coordination.queries import drafts, progress
from coordination.review import late_checks, reviewers
from coordination.rules import seals
from coordination.rules.files import Output, Read
from coordination.rules.outcomes import CANNOT_START, Ending, Outcome, Usage, Verdict
from coordination.rules.status import USES_ATTEMPT
from coordination.rules.text import some, storable, trimmed

REASON = 20_000  # characters
ENDING = (
    "outcome",
    "reason",
    "cause",
    "ended_at",
    "tail",
    "progress",
    "score",
    "log",
    "output",
    "left_out",
    "unread",
    "refused_hosts",
    "unenforced",
)
SPENDING = ("cost", "cost_partial", "input_tokens", "output_tokens")


@dataclass(frozen=True)
class Checked:
    kind: Check.Kind
    order_digest: str
    output: str
    verdict: Verdict
    rules: str | None = None  # the order's part `checks` as the attempt had it, which may be amended since


@dataclass(frozen=True)
class Work:
    ending: Ending
    output: Output | None = None
    checks: Sequence[Checked] = ()
    log: str = ""
    usage: Usage = field(default_factory=Usage)
    read: Read = store.read  # gives the bytes of the output's files
    progress: str = ""
    score: float | None = None
    left_out: Sequence[str] = ()  # what ignore rules kept out of the output
    unread: Sequence[str] = ()  # the inputs that a model never managed to read
    refused_hosts: Sequence[str] = ()
    unenforced: Sequence[str] = ()  # what its worker's system left open of a strict sandbox


def hand_in(attempt_id: int, work: Work) -> bool:
    """Ends the attempt, and returns whether its output was taken.

    It is not if the attempt has lost its lease, or was told to stop.
    """
    return attempt_id in hand_in_all({attempt_id: work})


def hand_in_all(works: Mapping[int, Work]) -> set[int]:
    """Ends the attempts, and returns the ids of those whose output was taken.

    They are taken in groups, each with a fixed number of statements.
    """
    left, taken = dict(works), set()
    with locked_for(Attempt, *works):
        # Read afresh for each group, which may change the others. An attempt of a deleted job is not found.
        while left and (attempts := _read_attempts(left)):
            group = [attempt for attempt in attempts if _group_key(attempt) == _group_key(attempts[0])]
            taken |= _take({attempt: left.pop(attempt.pk) for attempt in group})
    return taken


def _read_attempts(ids: Iterable[int]) -> list[Attempt]:
    """Returns those of the attempts that exist, oldest first, each with its order."""
    attempts = list(sql.by_id(Attempt, ids).values())
    orders = sql.by_id(Order, (attempt.order_id for attempt in attempts))
    for attempt in attempts:
        attempt.order = copy(orders[attempt.order_id])  # a lost attempt and its successor may come together
    return attempts


def _group_key(attempt: Attempt) -> object:
    """Returns what the attempts of one group share.

    A step's attempts go together, but for one whose ending bears on another order.
    """
    order = attempt.order
    alone = order.parent_id or order.subject_id or attempt.spawned or attempt.agent_id is None
    return attempt.pk if alone else (order.step_id, attempt.agent_id)


def _take(group: Mapping[Attempt, Work]) -> set[int]:
    """Ends one group of attempts, and returns the ids of those whose output was taken."""
    first = next(iter(group))
    [step] = progress.read_steps([first.order.step_id])
    agent = step.agent if step.agent_id == first.agent_id else first.agent
    works = {}
    for attempt, work in group.items():
        attempt.job, attempt.agent, attempt.order.job, attempt.order.step = step.job, agent, step.job, step
        if attempt.outcome != Outcome.RUNNING:
            record_event(step.job, "attempt.refused", attempt.order, attempt.worker, attempt=attempt.pk)
        elif attempt.stop:
            works[attempt] = Work(Ending(Outcome.CANCELLED, attempt.stop), log=work.log, usage=work.usage)
        else:
            works[attempt] = work
    if works:
        close(works)
        follow_up(step, {attempt: work.ending for attempt, work in works.items()})
    return {attempt.pk for attempt in works if not attempt.stop}


def close(works: Mapping[Attempt, Work]) -> None:
    """Stores what these attempts left, and charges for them."""
    checks = []
    for attempt, work in works.items():
        _keep(attempt, work)
        _end(attempt, work)
        _charge(attempt, work.usage)
        checks += (own := [_check(attempt, checked) for checked in work.checks])
        _record_end(attempt, own)
    save_all(list(works), *ENDING, *SPENDING)
    insert_all(checks)
    for attempt, work in works.items():
        amended = any(each.rules not in (None, attempt.order.parts.get("checks")) for each in work.checks)
        if amended and attempt.outcome in (Outcome.DONE, Outcome.IN_REVIEW):
            late_checks.issue_check(attempt)


def _end(attempt: Attempt, work: Work) -> None:
    ending = _judged(attempt, work)
    attempt.outcome, attempt.ended_at, attempt.tail = ending.outcome, timezone.now(), ""
    attempt.reason = storable(trimmed(ending.reason, REASON))
    attempt.cause = storable(ending.cause[:300])
    attempt.progress, attempt.score = storable(work.progress) or attempt.progress, work.score
    attempt.left_out = list(work.left_out) or None
    attempt.unread = list(work.unread) or None
    attempt.refused_hosts = list(work.refused_hosts) or None
    attempt.unenforced = list(work.unenforced) or None


def _check(attempt: Attempt, checked: Checked) -> Check:
    return Check(
        attempt_id=attempt.pk,
        kind=checked.kind,
        order_digest=checked.order_digest,
        output=checked.output,
        passed=checked.verdict.passed,
        reason=storable(trimmed(checked.verdict.reason, REASON)),
    )


def _record_end(attempt: Attempt, checks: Sequence[Check]) -> None:
    record_event(
        attempt.order.job,
        "attempt.ended",
        attempt.order,
        attempt.author or attempt.worker,
        attempt=attempt.pk,
        outcome=attempt.outcome,
        cause=attempt.cause,
        output=attempt.output,
        log=attempt.log,
        checks={check.kind: check.passed for check in checks},
        check_seals={check.kind: seals.seal_of(check, seals.CHECK) for check in checks},
        reason_seal=seals.seal([attempt.reason]),
        score=attempt.score,
        cost=None if attempt.cost is None else float(attempt.cost),
        **({"cost_partial": True} if attempt.cost_partial else {}),
        **({"left_out": attempt.left_out} if attempt.left_out else {}),
    )


def _judged(attempt: Attempt, work: Work) -> Ending:
    """Returns the ending to store.

    Work that passed the checker may still clash with the job's files, or need its reviewer.
    """
    order = attempt.order
    if work.ending.outcome == Outcome.BROKEN and attempt.agent is None:  # there is no agent to pause
        return Ending(Outcome.FAILED, work.ending.reason, CANNOT_START)
    if work.ending.outcome != Outcome.DONE or work.output is None:
        return work.ending
    if clashes := [change.path for change in drafts.fit(order, work.output).clashing]:
        reason = f"{some(clashes)} changed while this order was being done. Both versions were kept."
        return Ending(Outcome.CONFLICT, reason, "Its files changed meanwhile")
    if not attempt.author and not order.replay and reviewers.review_of(order):
        return Ending(Outcome.IN_REVIEW)
    return work.ending


def _keep(attempt: Attempt, work: Work) -> None:
    """Stores the log and the output with its files, and names them on the attempt."""
    if work.log:
        attempt.log = store.put(storable(work.log).encode())
    if work.output and (work.output.changes or work.ending.outcome in (Outcome.DONE, Outcome.YIELDED)):
        attempt.output = store.put(work.output.encode())
        store.put_versions(work.output.changes, work.read)


def _charge(attempt: Attempt, usage: Usage) -> None:
    """Sets the attempt's cost, and adds it to its job and its step."""
    job, step = attempt.order.job, attempt.order.step
    attempt.input_tokens, attempt.output_tokens = usage.input_tokens, usage.output_tokens
    attempt.cost = None if usage.dollars is None else money(usage.dollars)
    attempt.cost_partial = usage.partial
    if (attempt.cost is None or usage.partial) and attempt.agent and attempt.agent.spec.is_free:
        attempt.cost, attempt.cost_partial = attempt.cost or money(0), False  # however far it got
    if attempt.outcome == Outcome.LOST:  # nobody knows how far it got
        attempt.cost = max(attempt.cost or 0, attempt.reserved) or attempt.cost
    elif attempt.cost is None and attempt.reserved and job.budget is not None:
        attempt.cost = attempt.reserved  # a budget must hold even where the price is unknown

    if attempt.cost != 0 or attempt.cost_partial:
        for account in (job, step):
            account.spent += attempt.cost or 0
            account.unpriced += attempt.cost is None or attempt.cost_partial
            save_all([account], "spent", "unpriced")
    # An attempt that was cut short may raise the reservation, but is too cheap to be the first.
    dearest = Route(step, attempt.agent).dearest
    measured = attempt.agent is not None and (attempt.outcome in USES_ATTEMPT or dearest is not None)
    if measured and attempt.cost is not None and (dearest is None or attempt.cost > dearest):
        step.dearest = max(step.dearest or 0, attempt.cost)
        step.dearest_by_agent[str(attempt.agent_id)] = float(attempt.cost)
        step.save(update_fields=["dearest", "dearest_by_agent"])
