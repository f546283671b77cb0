"""The commands that look after the database."""

import sys
from pathlib import Path
from typing import Annotated

from django.template.defaultfilters import filesizeformat
from typer import Argument, Option

from coordination.actions.steering import find_job
from coordination.errors import BadInput, Refused
from coordination.models import Job
from coordination.rules.text import counted
from dashboard.cli.options import JobName
from dashboard.cli.terminal import agrees, say

Target = Annotated[
    str | None, Argument(metavar="[FILE]", help="A new file, or a folder. Default: `backups` in the home.")
]


def backup(target: Target = None) -> None:
    """Write every job and account to one file, while the work goes on."""
    from coordination.maintenance.backups import back_up

    if target and target.endswith("/") and not Path(target).is_dir():
        raise BadInput(f"There is no folder {target}. Make it first.")
    say(str(back_up(Path(target) if target else None)))


def restore(file: Annotated[Path, Argument(metavar="FILE", show_default=False)]) -> None:
    """Fill an empty database from a backup, which may come from either kind of database."""
    from coordination.maintenance import backups
    from dashboard.upload_folders import adopt_jobs

    backups.restore(file)
    adopt_jobs()
    say(f"Restored {counted(Job.objects.count(), 'job')}.")


def delete(name: JobName, yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False) -> None:
    """Delete a job with its outputs and history, for good. Your own folders are not touched."""
    from coordination.maintenance import deleting
    from dashboard import uploads
    from workers.takeover import expire_unattended
    from workers.workdir import uncache

    job = find_job(name)
    if not yes and sys.stdin.isatty() and not agrees(f"Delete {job}, with its outputs and history?"):
        raise Refused("Nothing was deleted.")
    expire_unattended()  # a worker that died, or that a backup remembers, is not at work
    freed = deleting.delete(job)
    uncache(freed.digests)
    uploads.discard(job)
    files = counted(len(freed.digests), "stored file")
    say(f"Deleted {name}. That freed {files}, {filesizeformat(freed.size)}.")
