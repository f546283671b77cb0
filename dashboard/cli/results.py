"""The commands that take a job's files out, or bring a person's work in."""

from typing import Annotated

from typer import Option

from coordination.errors import Refused
from coordination.jobs.steering import find_job
from coordination.results import exports
from coordination.rules.words import counted
from dashboard.accounts.links import owner_name
from dashboard.cli.options import Folder, JobName
from dashboard.cli.terminal import say

Unapproved = Annotated[bool, Option("--unapproved", help="Add the outputs that are done but not approved.")]


def export(name: JobName, folder: Folder, unapproved: Unapproved = False) -> None:
    """Write a job's approved outputs into a folder."""
    job = find_job(name)
    result = exports.export(job, folder, owner_name(), unapproved=unapproved)
    more = {"deleted": result.deleted, "already up to date": result.unchanged}
    rest = "".join(f", {len(paths):,} {what}" for what, paths in more.items() if paths)
    say(f"{counted(len(result.written), 'file')} written to {folder}{rest}.")
    if not unapproved and (waiting := job.orders.unapproved().count()):
        say(f"Left out: {counted(waiting, 'output')} not approved yet. --unapproved adds them.")
    if result.left:
        lines = [f"  {path}: {why}" for path, why in result.left.items()]
        raise Refused("\n".join([f"{counted(len(lines), 'file')} left untouched:", *lines]))
