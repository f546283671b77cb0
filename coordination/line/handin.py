"""The end of an attempt: its evidence is stored, its cost is charged, and its ending takes effect."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain

from django.utils import timezone

from coordination import store
from coordination.bulk import insert_all, save
from coordination.cards import questions, readings
from coordination.gate import change, record
from coordination.line import holds, standing, troubles
from coordination.line.advance import advance
from coordination.models import Attempt, Check, Order, Step
from coordination.models.fields import money
from coordination.prepared import Arg, Prepared
from coordination.rules import seals
from coordination.rules.endings import Ending, Outcome, Usage, Verdict
from coordination.rules.files import Output, Read, digest
from coordination.rules.status import USES_ATTEMPT, Status
from coordination.rules.words import some, storable, trimmed
from coordination.team import children, improving

REASON = 20_000  # characters
ENDING = ("outcome", "reason", "cause", "ended_at", "tail", "progress", "score", "log", "output")
SPENDING = ("cost", "input_tokens", "output_tokens")

_attempt = Prepared(Attempt.objects.select_related("order__job", "order__step", "agent").filter(pk=Arg("id")))


@dataclass(frozen=True)
class Checked:
    kind: Check.Kind
    order_digest: str
    output: str
    verdict: Verdict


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


def hand_in(attempt_id: int, work: Work) -> bool:
    """False if the attempt has lost its lease, or was told to stop: its output is then not taken."""
    with change():
        attempt = next(iter(_attempt(id=attempt_id)), None)
        if attempt is None:  # its job was deleted
            return False
        if attempt.outcome != Outcome.RUNNING:
            record(attempt.order.job, "attempt.refused", attempt.order, attempt.worker, attempt=attempt.pk)
            return False
        if attempt.stop:
            work = Work(Ending(Outcome.CANCELLED, attempt.stop), log=work.log, usage=work.usage)
        close(attempt, work)
        _follow_up(attempt, work.ending)
        return not attempt.stop


def close(attempt: Attempt, work: Work) -> None:
    order = attempt.order
    job = attempt.job = order.step.job = order.job
    ending = _judged(attempt, work)
    attempt.outcome, attempt.ended_at, attempt.tail = ending.outcome, timezone.now(), ""
    attempt.reason = storable(trimmed(ending.reason, REASON))
    attempt.cause = storable(ending.cause[:300])
    attempt.progress, attempt.score = storable(work.progress) or attempt.progress, work.score
    store.put_all(_keep(attempt, work))
    _charge(attempt, work.usage)
    save(attempt, *ENDING, *SPENDING)
    checks = [
        Check(
            attempt=attempt,
            kind=checked.kind,
            order_digest=checked.order_digest,
            output=checked.output,
            passed=checked.verdict.passed,
            reason=storable(trimmed(checked.verdict.reason, REASON)),
        )
        for checked in work.checks
    ]
    insert_all(checks)
    record(
        job,
        "attempt.ended",
        order,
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
    )


def _judged(attempt: Attempt, work: Work) -> Ending:
    """Work that passed the checker may still clash with the job's files, or need its reviewer."""
    order = attempt.order
    if work.ending.outcome == Outcome.BROKEN and attempt.agent is None:  # there is no agent to pause
        return Ending(Outcome.FAILED, work.ending.reason, work.ending.cause)
    if work.ending.outcome != Outcome.DONE or work.output is None:
        return work.ending
    if attempt.bases != order.bases:
        tree = store.tree(order.job, order.bases)
        now = {path: tree[path].digest for path, *_ in work.output.changes if path in tree}
        if clashes := [path for path, before, *_ in work.output.changes if before != now.get(path)]:
            reason = f"{some(clashes)} changed while this order was being done. Both versions were kept."
            return Ending(Outcome.CONFLICT, reason, "Its files changed meanwhile")
    if not attempt.author and not order.replay and readings.review_of(order):
        return Ending(Outcome.IN_REVIEW)
    return work.ending


def _keep(attempt: Attempt, work: Work) -> Iterable[bytes]:
    """Names the log and the output on the attempt, and gives every blob to store."""
    blobs = []
    if work.log:
        blobs.append(storable(work.log).encode())
        attempt.log = digest(blobs[-1])
    if work.output is None or not (
        work.output.changes or work.ending.outcome in (Outcome.DONE, Outcome.YIELDED)
    ):
        return blobs
    blobs.append(work.output.encode())
    attempt.output = digest(blobs[-1])
    return chain(blobs, (work.read(change.after) for change in work.output.changes if change.after))


def _charge(attempt: Attempt, usage: Usage) -> None:
    job, step = attempt.order.job, attempt.order.step
    attempt.input_tokens, attempt.output_tokens = usage.input_tokens, usage.output_tokens
    attempt.cost = None if usage.dollars is None else money(usage.dollars)
    if attempt.outcome == Outcome.LOST:  # nobody knows how far it got
        attempt.cost = max(attempt.cost or 0, attempt.reserved) or attempt.cost
    elif attempt.cost is None and attempt.reserved and job.budget is not None:
        attempt.cost = attempt.reserved  # a budget must hold even where the price is unknown

    if attempt.cost != 0:
        job.spent += attempt.cost or 0
        job.unpriced += attempt.cost is None
        save(job, "spent", "unpriced")
    # An attempt that was cut short may raise the reservation, but is too cheap to be the first.
    measured = attempt.agent is not None and (attempt.outcome in USES_ATTEMPT or step.dearest is not None)
    if measured and attempt.cost is not None and (step.dearest is None or attempt.cost > step.dearest):
        step.dearest = attempt.cost
        step.save(update_fields=["dearest"])


def _follow_up(attempt: Attempt, ending: Ending) -> None:
    order = attempt.order
    if order.step.agent_id == attempt.agent_id:
        order.step.agent = attempt.agent
    troubled = troubles.note_agent(attempt, ending)
    if attempt.spawned:
        children.release(attempt)
    if (improve := improving.spec_of(order)) and attempt.outcome == Outcome.YIELDED:
        improving.issue_lanes(attempt, improve)
    answered = attempt.outcome == Outcome.ASKED and questions.answer_again(attempt)
    evidence = standing.restate(order, urgent=True)
    if order.status == Status.READY and evidence.interruptions and attempt.outcome == Outcome.INTERRUPTED:
        order.not_before = timezone.now() + timedelta(seconds=2 ** (evidence.interruptions - 1))
        order.save(update_fields=["not_before"])
    troubles.note_streak(order, attempt.cause)

    if attempt.outcome == Outcome.IN_REVIEW:
        readings.issue_review(attempt)
    elif improve and order.parent_id and attempt.outcome == Outcome.DONE:
        improving.evaluated(attempt, improve)
    if order.parent:
        standing.restate(order.parent)
    subject = readings.conclude(order) if order.subject_id else None
    unusual = (
        troubled
        or improve
        or order.held
        or attempt.bases != order.bases
        or attempt.outcome in (Outcome.CONFLICT, Outcome.CANCELLED)
        or (attempt.outcome == Outcome.ASKED and not answered)
        or (subject and order.step.kind == Step.Kind.READING)  # an item may list what it turned down
    )
    if unusual or _came_to_rest(subject or order, order.step):
        advance(order.job)


def _came_to_rest(order: Order, step: Step) -> bool:
    """Advancing reads the whole job, so it waits until this hand-in can have changed something else."""
    if order.shared and order.status not in (Status.READY, Status.WAITING):  # the next writer may be free
        return not holds.has(order.step, Status.READY) or not holds.moving(order.step)
    return not any(holds.moving(each) for each in {step, order.step})
