"""What a plan would do."""

from itertools import groupby

from coordination.jobs.submission import Submission
from coordination.rules.words import counted, some, trimmed
from dashboard.cli.terminal import say


def say_preview(submission: Submission, *, briefs: bool = True) -> None:
    steps, orders = submission.expansion.steps, submission.expansion.orders
    waves = counted(max(step.wave for step in steps), "wave")
    files = counted(len(submission.source.tree), "file")
    say(f"{submission.name}: {counted(len(orders), 'order')} in {waves}, from a source of {files}.")
    for wave, members in groupby(sorted(steps, key=lambda step: step.wave), key=lambda step: step.wave):
        say(f"\nWave {wave}")
        for step in members:
            drafts = [draft for draft in orders if draft.step == step.id]
            if step.deferred:
                say(f"{step.id}: its orders are known once {some(step.sources)} is approved", 2)
                continue
            pilot = sum(draft.pilot for draft in drafts)
            first = f", a pilot of {pilot} first" if pilot else ""
            say(f"{step.id}: {counted(len(drafts), 'order')} for {step.spec.agent}{first}", 2)
            if step.spec.each:
                say(some([draft.id for draft in drafts], 10), 4)
            if briefs and drafts:
                say(f"The brief of {drafts[0].id}:", 4)
                say(
                    "\n".join(
                        f"| {line}" for line in trimmed(submission.brief(drafts[0]), 4000).splitlines()
                    ),
                    4,
                )
