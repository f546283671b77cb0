"""The commands that take a job's results out."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from coordination.actions.screen import PATIENCE, catch_up
from coordination.actions.steering import find_job
from coordination.db import database
from coordination.errors import BadInput, Refused
from coordination.maintenance.upgrades import ensure_migrated
from coordination.models import Job
from coordination.results import exports, left_out
from coordination.rules.text import counted, some
from dashboard.accounts.links import owner_name
from dashboard.cli.options import Folder, JobName, Json
from dashboard.cli.terminal import say, say_json, warn

SHOWN_FAULTS = 100


def export(
    name: JobName,
    folder: Annotated[Path | None, Argument(metavar="[DIR]", show_default=False)] = None,
    table: Annotated[
        Path | None, Option(metavar="FILE", help="Write a table: .xlsx, .csv, .tsv or .jsonl.")
    ] = None,
    step: Annotated[str | None, Option(help="The step whose table it is.")] = None,
    branch: Annotated[str | None, Option(metavar="NAME", help="Write a git branch.")] = None,
    unapproved: Annotated[bool, Option("--unapproved", help="Add the outputs that are only done.")] = False,
) -> None:
    """Write a job's approved outputs into a folder, a table or a git branch."""
    if [folder, table, branch].count(None) != 2:
        raise BadInput("Say where to, with one of DIR, --table FILE and --branch NAME.")
    if step is not None and table is None:
        raise BadInput("--step goes with --table.")
    job, left = find_job(name), ""
    if folder is not None:
        left = _to_folder(job, folder, unapproved)
    elif table is not None:
        _to_table(job, table, step, unapproved)
    elif branch is not None:
        left = _to_branch(job, branch, unapproved)
    if not unapproved and (waiting := job.orders.unapproved().count()):
        say(f"Left out: {counted(waiting, 'output')} not approved yet. --unapproved adds them.")
    if ignored := left_out.of_export(job, unapproved=unapproved):
        say(ignored)
    if left:
        raise Refused(left)


def _to_folder(job: Job, folder: Path, unapproved: bool) -> str:
    result = exports.export(job, folder, owner_name(), unapproved=unapproved)
    more = {"deleted": result.deleted, "already up to date": result.unchanged}
    rest = "".join(f", {len(paths):,} {what}" for what, paths in more.items() if paths)
    shown = folder if folder.name else "this folder"  # a full stop would turn . into ..
    say(f"{counted(len(result.written), 'file')} written to {shown}{rest}.")
    if folder.suffix.lower() in (".csv", ".tsv", ".xlsx", ".jsonl"):
        warn(f"{folder} is a folder. For a table, use --table.")
    if result.outdated:
        say(f"Still there from an earlier export, but not part of this one: {some(result.outdated, 20)}.")
    return exports.describe_left(result.left) if result.left else ""


def _to_table(job: Job, file: Path, step: str | None, unapproved: bool) -> None:
    from coordination.results.tables import export_table

    counts = export_table(job, file, step, owner_name(), unapproved=unapproved)
    told = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
    say(f"Wrote {file}: {told or 'no results'}.")


def _to_branch(job: Job, name: str, unapproved: bool) -> str:
    from coordination.results.branches import ADVICE, export_branch

    branch = export_branch(job, name, owner_name(), unapproved=unapproved)
    has = "has" if branch.moved else "already has"
    say(f"The branch {name} {has} {counted(branch.commits, 'commit')} on top of {branch.base[:12]}.")
    return exports.describe_left(branch.left, ADVICE) if branch.left else ""


def report(name: JobName) -> None:
    """Print Markdown on what a job ran, cost, checked and read, and who approved."""
    from coordination.results import markdown

    job = find_job(name)
    with suppress(*database.DOWN):  # the report says how far screening has come
        catch_up(job, seconds=PATIENCE, eager=True)
    say(markdown.report(job))


def ledger(name: JobName, folder: Folder) -> None:
    """Write the whole job as plain files."""
    from coordination.results.ledger.writing import write_ledger

    written = write_ledger(find_job(name), folder)
    counts = f"{counted(len(written.orders), 'order')} and {counted(len(written.events), 'event')}"
    say(f"Wrote {counts} to {folder}. Start at its README.md.\nThe last event's hash: {written.job.head}")


def verify(
    target: Annotated[str, Argument(metavar="JOB|DIR", help="A job, or a ledger's folder.")],
    as_json: Json = False,
) -> None:
    """Recompute status, samples and the event chain, from the database or from a ledger alone."""
    from coordination.results.verify import is_ledger, verify_folder, verify_job

    if "/" in target or target in (".", "..") or is_ledger(Path(target)):
        if not Path(target).is_dir():
            raise BadInput(f"There is no folder {target}.")
        subject, faults = f"The ledger in {target}", verify_folder(Path(target))
    else:
        ensure_migrated()
        subject, faults = f"The job {target}", verify_job(find_job(target))
    if as_json:
        say_json({"ok": not faults, "faults": faults})
    elif faults:
        more = [f"and {len(faults) - SHOWN_FAULTS:,} more, which --json lists"] * (len(faults) > SHOWN_FAULTS)
        say(f"{subject} has {counted(len(faults), 'fault')}:")
        say("\n".join(faults[:SHOWN_FAULTS] + more), 2)
    else:
        say(f"{subject} is sound: its events, files, checks, samples and statuses all agree.")
    raise Exit(1 if faults else 0)
