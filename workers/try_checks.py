"""Tries a plan's checks on the untouched source, before any agent is paid. Nothing is stored."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import chain

from coordination.actions.prepare_plan import Submission
from coordination.models import Job, Order, Step
from coordination.plans.expand import guarded_by
from coordination.rules import ecosystems
from coordination.rules.briefs import Brief, describe
from coordination.rules.files import Change
from coordination.rules.text import some
from workers.attempts.context import AttemptContext
from workers.attempts.setup import SetupFailed
from workers.manual.corrections import kept_alive
from workers.workbench import BlobCache, Draft
from workers.workdir import Slot, WorkDir

WAVE, SETUP = "wave_checks", "setup"


class Finding(StrEnum):
    PASSES = "passes"
    FAILS = "fails"
    BROKEN = "cannot start"
    UNTRIED = "has no file to read yet"


@dataclass(frozen=True)
class Trial:
    order: str
    check: str
    finding: Finding
    expected: bool
    meaning: str
    reason: str
    fatal: bool  # the plan cannot run as it is


def try_checks(submission: Submission) -> Iterator[Trial]:
    with closing(WorkDir()) as workdir:
        workdir.cache = BlobCache(
            workdir.folder / "cache", lambda names: ((n, submission.read(n)) for n in names)
        )
        with workdir.slot() as slot, kept_alive(slot):
            orders = list(_orders(submission))
            if submission.file.plan.setup:
                yield (trial := _try_setup(submission, slot, orders[-1][0]))
                if trial.fatal:
                    return
            for order, first_wave in orders:
                yield from _try(submission, slot, order, first_wave)


def _orders(submission: Submission) -> Iterator[tuple[Order, bool]]:
    """Yields unsaved orders to try, each with whether it is in the first wave.

    A step's first, middle and last orders stand for the rest.
    """
    plan, job = submission.file.plan, Job(name=submission.name, origin=submission.origin)
    steps = (step for step in submission.expansion.steps if not step.alternative)  # those have its checks
    for step in sorted(steps, key=lambda step: step.wave):
        orders = [order for order in submission.expansion.orders if order.step == step.id]
        for planned in (each for n, each in enumerate(orders) if n in (0, len(orders) // 2, len(orders) - 1)):
            terms = {
                name: getattr(planned, name)
                for name in ("task", "variables", "reads", "writes", "checks", "guarded")
            }
            timed = Step(job=job, name=step.id, timeout=step.spec.timeout or plan.timeout)
            yield Order(job=job, step=timed, key=planned.id, **terms), step.wave == 1
    checks = [check.dump() for check in plan.wave_checks]
    guarded = guarded_by(checks, submission.source.tree)
    cells = list({pattern: None for order in submission.expansion.orders for pattern in order.writes})
    timed = Step(job=job, name=WAVE, timeout=plan.timeout, kind=Step.Kind.WAVE_CHECK)
    yield Order(job=job, step=timed, key=WAVE, writes=cells, checks=checks, guarded=guarded), True


def _try_setup(submission: Submission, slot: Slot, order: Order) -> Trial:
    what = "Its command installs the dependencies."
    context = AttemptContext(slot, order, (), Brief(order.key, order.task, order.writes, [], []), 1)
    try:
        context.prepare_files(submission.source, submission.file.plan, submission.source.tree)
    except SetupFailed as failure:
        return Trial(
            SETUP, what, Finding.FAILS, False, "Fix this first: no order could start.", str(failure), True
        )
    return Trial(
        SETUP, what, Finding.PASSES, True, f"It keeps {some(slot.kept('bench')) or 'no folder'}.", "", False
    )


def _try(submission: Submission, slot: Slot, order: Order, first_wave: bool) -> Iterator[Trial]:
    tree = submission.source.tree
    # What the cell holds already stands in for the output.
    present = [path for path in order.cell.select(tree) if path not in order.guarded]
    draft = Draft(tuple(Change(path, tree[path].digest, *tree[path]) for path in sorted(present)))
    brief = Brief(order.key, order.task, order.writes, order.reads, order.checks)
    for index, check in enumerate(order.checks):
        context = AttemptContext(slot, order, (), brief, 1)
        context.prepare_files(submission.source, submission.file.plan, tree)
        spec = context.terms.checks[index]
        context.terms = replace(context.terms, checks=[spec], allow_unchanged=True)
        finds_its_files = spec.run or (spec.file and not spec.compares)
        with context.timed() as stop:
            verdict = context.check(Draft() if finds_its_files else draft, stop)
        finding = Finding.BROKEN if verdict.broken else Finding.PASSES if verdict.passed else Finding.FAILS
        if finding == Finding.PASSES and not (finds_its_files or present):
            finding = Finding.UNTRIED
        expected, meaning = _meaning(finding, order.step.kind == Step.Kind.WAVE_CHECK, first_wave)
        if spec.run and (lack := _lack(submission, spec.run, verdict.reason)):
            expected, meaning = False, f"{meaning} {lack}" if verdict.broken else lack
        fatal = verdict.broken and first_wave
        yield Trial(order.key, describe(check), finding, expected, meaning, verdict.reason, fatal)


def _lack(submission: Submission, command: str, reason: str) -> str:
    """Returns what to do about a dependency that a failed check lacks, or "" if it lacks none."""
    tree = submission.source.tree
    written = (pattern for order in submission.expansion.orders for pattern in order.writes)
    if not (reason and (name := ecosystems.missing_dependency(reason, chain(tree, written)))):
        return ""
    if submission.file.plan.setup:
        return f"`{name}` is missing. See that `setup` installs it, and that its `keep` names the folder."
    line = ecosystems.suggest_setup(tree, command) or "setup: {run: COMMAND, keep: [FOLDER]}"
    return f"`{name}` is missing. A workbench holds no installed dependencies, unless the plan has `{line}`."


def _meaning(finding: Finding, of_wave: bool, first_wave: bool) -> tuple[bool, str]:
    """Returns whether the finding is to be expected, and what it means for the user."""
    match finding:
        case Finding.BROKEN if first_wave:
            return False, "Fix this first: no output could pass."
        case Finding.BROKEN:
            return False, "Fix this first, unless an earlier step writes what it lacks."
        case Finding.FAILS if of_wave:
            return False, "Unless the first wave mends this, that wave will fail it whatever the agents do."
        case Finding.FAILS:
            return True, "That is to be expected, if the reason is the work that is still to be done."
        case Finding.PASSES if not of_wave:
            return True, "So it guards against damage, but does not show that the work was done."
    return True, "That is to be expected."
