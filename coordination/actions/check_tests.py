"""Stores the test of a step's checks, and takes a person's request to try its commands and reviewer."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict

from coordination.advance import advance
from coordination.cards.forecast import Forecast
from coordination.db import store
from coordination.db.events import record_event
from coordination.db.locking import locked
from coordination.errors import Refused
from coordination.models import CheckTest, Job, Step
from coordination.queries import check_tests
from coordination.queries.estimates import Unit
from coordination.queries.steps import find_step
from coordination.review.check_tests import COMMAND, Finding, Offer, Result
from coordination.rules.effects import Effect, Extent


def find_steps(job: Job, name: str | None = None) -> list[Step]:
    """Returns the steps whose checks can be tested, or just the one of this name."""
    steps = check_tests.testable(job.steps.all())
    if name is None:
        return steps
    if (step := find_step(job, name)) not in steps:
        raise Refused(f"{name} has no output that passed its checks, so there is nothing to damage.")
    return [step]


def keep(
    step: Step, terms: str, findings: Sequence[Finding], offers: Sequence[Offer], files: Iterable[bytes]
) -> CheckTest:
    """Stores what the built-in checks found. Of two tests of the same terms, the first stays."""
    test = CheckTest(step=step, terms=terms, findings=[*map(asdict, findings)], offers=[*map(asdict, offers)])
    with locked(step.job_id):
        if not (fresh := _fresh(step)) or check_tests.terms_of(fresh) != terms:
            return test
        if stored := check_tests.current(step):
            return stored
        CheckTest.objects.filter(step=step).delete()
        store.put_all(files)
        test.save()
    return test


def effect_of(result: Result) -> Effect:
    """Describes trying the commands and the reviewer on the damage that has got through."""
    step = result.step
    if result.spec.confirm:
        why = f"{step} acts on the outside world, so its commands and its reviewer are never tried."
        return Effect(why, refused=True)
    if step.job.cancelled:
        return Effect(f"{step.job} was cancelled.", refused=True)
    if not result.can_ask:
        return Effect(f"{step} has no command or reviewer left to try.", refused=True)
    effect = Effect()
    if result.commands_untried:
        effect += Effect(f"Tries the commands on {_copies(len(result.through))}, and on one real output.")
    if (review := result.spec.review) and (count := len(result.to_read)):
        sentence = f"Gives {review.agent} {_copies(count)} to read"
        if result.commands_untried:
            sentence = f"Then {review.agent} reads those that get through"
        effect += Forecast(step.job).run(sentence, {Unit.added(Step.Kind.REVIEW, step, review.agent): count})
    return effect


def admit(result: Result, shown: Extent | None) -> Effect:
    """Returns the effect of trying the rest. Refuses if that cannot be done, or would do more than shown."""
    effect = effect_of(result)
    if effect.refused:
        raise Refused(effect.text)
    effect.bind(shown)
    return effect


def finish(asked: Result, stopped: Collection[str], actor: str, shown: Extent | None) -> Result:
    """Stores which damage the commands stopped, and has the reviewer read what still gets through."""
    with locked(asked.step.job_id, durable=True):
        step = _fresh(asked.step)
        if step is None or (test := check_tests.current(step)) is None or test.pk != asked.test.pk:
            raise Refused(f"The plan changed {asked.step} meanwhile, so nothing was kept. Ask again.")
        effect = admit(Result(step, test), shown)
        test.findings = [f | {"stopped_by": COMMAND} if f["damage"] in stopped else f for f in test.findings]
        test.commands_tried |= asked.commands_untried
        test.save()
        record_event(step.job, "checks.tested", actor=actor, step=step.name, effect=effect.report)
        Result(step, test).issue_readings()
        advance(step.job)
    return Result(step, test)


def _fresh(step: Step) -> Step | None:
    """Reads the step and its job again. None if the plan has lost it, or the job is gone."""
    return Step.objects.filter(pk=step.pk, current=True).select_related("job").first()


def _copies(count: int) -> str:
    return "1 damaged copy" if count == 1 else f"{count} damaged copies"
