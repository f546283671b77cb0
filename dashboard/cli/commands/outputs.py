"""The commands that list a job's outputs, and answer their flags."""

from enum import StrEnum
from functools import partial
from typing import Annotated, Any

from django.utils.text import Truncator
from typer import Argument, Option

from coordination.actions import answers
from coordination.actions import flags as actions
from coordination.actions.screen import catch_up
from coordination.actions.steering import find_job
from coordination.errors import BadInput, Refused
from coordination.queries import summaries
from coordination.results import listing
from dashboard.accounts.links import owner_name
from dashboard.cli.options import DryRun, JobName, Json, Note, OtherAgent
from dashboard.cli.terminal import say, say_json, say_table
from dashboard.cli.wording import warn_without_worker

StepName = Annotated[str | None, Option(metavar="STEP", help="Only this step's.")]


class Answer(StrEnum):
    FINE = "fine"
    REDO = "redo"


def outputs(
    name: JobName,
    step: StepName = None,
    flagged: Annotated[bool, Option("--flagged", help="Only those with a flag.")] = False,
    search: Annotated[str, Option(metavar="TEXT", help="Only those that hold this text, in any case.")] = "",
    as_json: Json = False,
) -> None:
    """List a job's outputs, with their fields and flags."""
    job = find_job(name)
    orders = listing.of_step(job, step)
    catch_up(job, eager=True)
    orders = listing.matching(orders, flagged=flagged, search=search)
    rows = list(listing.outputs(orders))
    if as_json:
        say_json({"job": job.name, "outputs": rows})
    elif rows:
        starts = dict(summaries.with_output(job).values_list("key", "latest__summary__start"))
        say_table(
            [("ORDER", "STATUS", "OUTPUT", "FLAGS"), *(_line(row, starts.get(row["id"])) for row in rows)]
        )
    else:
        say("No output matches." if flagged or search else "There are no orders yet.")


def _line(row: dict[str, Any], start: str | None) -> tuple[str, ...]:
    shown = ", ".join(f"{name}: {value}" for name, value in row["fields"].items()) or start or ""
    flags = " ".join(f"{flag['kind']}: {flag['why']}" for flag in row["flags"])
    return row["id"], "approved" if row["approved"] else row["status"], Truncator(shown).chars(50), flags


def flags(
    name: JobName,
    answer: Annotated[Answer, Argument(metavar="fine|redo", show_default=False)],
    keys: Annotated[list[str] | None, Argument(metavar="[ORDER]...", show_default=False)] = None,
    kind: Annotated[str, Option("--kind", metavar="KIND", help="Every output with such a flag.")] = "",
    step: StepName = None,
    note: Note = "",
    agent: OtherAgent = None,
    dry_run: DryRun = False,
) -> None:
    """Mark flagged outputs as fine, or redo them with a note."""
    job = find_job(name)
    if bool(keys) == bool(kind) or (step and keys):
        raise BadInput("Name the orders, or else give --kind, with or without --step.")
    if (note or agent) and answer == Answer.FINE:
        raise BadInput(f"--{'note' if note else 'agent'} goes with redo.")
    if keys:
        ids = actions.outputs_named(job, keys)
    elif not (
        ids := list(summaries.flagged(listing.of_step(job, step), kind).values_list("latest", flat=True))
    ):
        raise Refused(
            f"No output has a flag of the kind {kind!r}.", cli_hint="See `wavecard outputs --flagged`."
        )
    if dry_run:
        describe = actions.fine_effect if answer == Answer.FINE else partial(actions.redo_effect, agent=agent)
        say(describe(job, actions.orders_of(job, ids)).text)
        return
    if answer == Answer.FINE:
        say(actions.mark_fine(job, ids, owner_name()).effect)
    else:
        say(answers.report(actions.redo(job, ids, owner_name(), note, agent=agent)))
    warn_without_worker(job)
