"""The commands that list a sample, draw more of it, and record a verdict."""

from typing import Annotated

from typer import Argument, Option

from coordination.actions import answers, judging
from coordination.actions.steering import find_job, find_order
from coordination.cards.scope import NoteFor
from coordination.errors import BadInput
from coordination.models import Job, Sample
from coordination.results import samples
from coordination.review.tallies import Tally
from coordination.rules.text import some
from dashboard.accounts.links import owner_name
from dashboard.cli.options import Audience, DryRun, JobName, Json, Note, OrderId
from dashboard.cli.terminal import say, say_json
from dashboard.cli.wording import warn_without_worker


def sample(name: JobName, as_json: Json = False) -> None:
    """List the outputs that were drawn for reading, and say what their verdicts show."""
    job = find_job(name)
    if as_json:
        say_json(samples.report(job))
        return
    tallies = samples.tallies(job)
    for tally in tallies:
        say(f"Batch {tally.batch.pk}, {tally.batch.wave}: {tally}")
        for each in (*tally.samples, *tally.picked):
            say(f"{each.key}: {_state(each)}", 2)
    if not tallies:
        say(f"No output of {job} is up for approval.")


def _state(sample: Sample) -> str:
    verdicts = [(sample.verdict, sample.reader), (sample.model_verdict, f"the agent {sample.model_reader}")]
    said = [f"{verdict}, by {reader}" for verdict, reader in verdicts if verdict] or ["unread"]
    return "; ".join(said + ["sent back"] * (not sample.current) + ["not drawn"] * (sample.batch_id is None))


def draw(
    name: JobName,
    size: Annotated[int, Argument(metavar="SIZE", min=1, help="How large the sample is to be.")],
    batch: Annotated[int | None, Option(metavar="N", help="Needed if several batches wait.")] = None,
    dry_run: DryRun = False,
) -> None:
    """Draw more outputs for reading."""
    job = find_job(name)
    chosen = _tally_of(job, batch).batch
    if dry_run:
        say(judging.draw_effect(chosen, size).text)
        return
    say(judging.draw_more(chosen.pk, size, owner_name()).report)
    warn_without_worker(job)


def _tally_of(job: Job, batch: int | None) -> Tally:
    waiting = {tally.batch.pk: tally for tally in samples.tallies(job)}
    if not waiting:
        raise BadInput(f"No output of {job} is up for approval.")
    if batch is None and len(waiting) == 1:
        (batch,) = waiting
    if batch not in waiting:
        raise BadInput(f"Choose one of the batches that wait, with --batch: {some(waiting, 20)}.")
    return waiting[batch]


def verdict(
    name: JobName,
    key: OrderId,
    choice: Annotated[str, Argument(metavar="VERDICT", help="fine or defect.")],
    note: Note = "",
    note_for: Audience = None,
    dry_run: DryRun = False,
) -> None:
    """Judge an order's output. A defect needs a note, and sends the order back."""
    job = find_job(name)
    output = judging.output_of(find_order(job, key))
    effect = judging.verdict_effect(output.pk, choice)
    if dry_run:
        say(effect.text)
        return
    decision = judging.judge(output.pk, choice, owner_name(), note, note_for=note_for or NoteFor.ORDERS)
    say(answers.report(decision) if decision else effect.report)
    if output.batch:
        output.batch.refresh_from_db(fields=["drawn"])
        say(str(Tally.of(output.batch)))
    warn_without_worker(job)
