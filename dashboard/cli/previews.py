"""Prints what a plan would do."""

from dataclasses import asdict
from itertools import groupby

from coordination.actions.plan_diff import PlanDiff
from coordination.actions.prepare_plan import Submission
from coordination.actions.submit import preview
from coordination.errors import Refused
from coordination.models import Job
from coordination.rules.text import counted, some
from dashboard.cli.reach import say_reach
from dashboard.cli.terminal import say, say_json, say_quoted, warn
from dashboard.cli.wording import was_cancelled
from workers.price_range import price_range


def say_preview(submission: Submission, *, briefs: bool = True) -> None:
    steps, orders = submission.expansion.steps, submission.expansion.orders
    waves = counted(max(step.wave for step in steps), "wave")
    files = counted(len(submission.source.tree), "file")
    total = counted(submission.expansion.count, "order")
    say(f"{submission.name}: {total} in {waves}, from a source of {files}.")
    say_reach(submission.file.plan, in_full=True)
    for wave, members in groupby(sorted(steps, key=lambda step: step.wave), key=lambda step: step.wave):
        say(f"\nWave {wave}")
        for step in members:
            planned = [order for order in orders if order.step == step.id]
            if step.deferred:
                say(f"{step.id}: its orders are known once {some(step.sources)} is approved", 2)
                continue
            pilot = sum(order.pilot for order in planned)
            first = f", a pilot of {pilot} first" if pilot and not step.alternative else ""
            if step.spec.compare:
                first = ", or as the alternative that you pick has it"
            say(
                f"{step.id}: {counted(len(planned), 'order')} for {', then '.join(step.spec.agents)}{first}",
                2,
            )
            if step.spec.each and not step.alternative:
                say(some([order.id for order in planned], 10), 4)
            if briefs and planned and not step.spec.compare:
                say(f"The brief of {planned[0].id}:", 4)
                say_quoted(submission.brief(planned[0]), 4000)


def say_changes(submission: Submission, keep: list[str]) -> None:
    """Says what running the plan would do to the job of its name, if there is one, and what it would cost."""
    if job := Job.objects.filter(name=submission.name, cancelled=True).first():
        say(f"\n{was_cancelled(job)}")
    elif changes := _changes(submission, keep):
        if changes.limits.job and (text := str(changes)):
            say(f"\n{text}")
        if price := str(price_range(submission, changes)):
            say(f"\n{price}")


def changes_report(submission: Submission, keep: list[str]) -> dict[str, object]:
    """Returns as JSON what changed checks make of the stored outputs, and the range of an unknown price."""
    cancelled = Job.objects.filter(name=submission.name, cancelled=True).exists()
    if cancelled or not (changes := _changes(submission, keep)):
        return {}
    recheck = changes.recheck.report() if changes.amendments else None
    parts = {"recheck": recheck, "estimate": price_range(submission, changes).report()}
    return {key: part for key, part in parts.items() if part}


def _changes(submission: Submission, keep: list[str]) -> PlanDiff | None:
    try:
        return preview(submission, keep)
    except Refused as error:
        warn(f"This would be refused. {error.with_cli_hint()}")
        return None


def say_trials(submission: Submission, *, as_json: bool) -> int:
    """Prints the preview, and how each check fares on the untouched source. Returns the exit code."""
    from workers.try_checks import try_checks

    trials = []
    if not as_json:
        say_preview(submission)
        say("\nChecks, on the untouched source")
    for trial in try_checks(submission):
        trials.append(trial)
        if not as_json:
            say(f"{trial.order}: {trial.check}", 2)
            say(f"It {trial.finding}. {trial.meaning}", 4)
            say_quoted(trial.reason, 1500)
    if as_json:
        say_json(submission.report() | {"checks": list(map(asdict, trials))})
    else:
        if untried := [step.id for step in submission.expansion.steps if step.deferred and step.spec.checks]:
            say(f"Not tried, as they have no orders yet: {some(untried)}.", 2)
        unexpected = sum(not trial.expected for trial in trials)
        say(f"\n{counted(len(trials), 'check')} tried, {unexpected:,} to look at before you run the plan.")
    return int(any(trial.fatal for trial in trials))
