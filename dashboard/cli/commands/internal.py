"""The commands that the `wavecard` package and the operator's tools start. They are not public."""

import json
import os
import secrets
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db.models import Q
from django.utils import timezone
from typer import Typer

from coordination.actions.steering import find_job
from coordination.db import database
from coordination.errors import Refused
from coordination.maintenance.upgrades import ensure_migrated
from coordination.models import Job
from dashboard.accounts import links, tokens
from dashboard.cli.foreground import embedded_worker, signals
from dashboard.cli.reach import refuse_unenforced, say_reach, warn_of_system
from dashboard.cli.submitting import prepared, submitted
from dashboard.cli.terminal import say_json, warn
from dashboard.cli.wording import was_cancelled

app = Typer()

LINGER = timedelta(hours=1)


@app.command()
def serve() -> None:
    """Serves the dashboard without a worker, and prints its address and a token that ends with it."""
    from dashboard.server import Dashboard

    ensure_migrated()
    with _while_wanted() as ended, Dashboard(None) as dashboard:
        user, name = links.owner(), f"python-{secrets.token_hex(4)}"
        token = tokens.make(user, name)
        try:
            say_json({"url": dashboard.url, "token": token})
            database.release()
            ended.wait()
        finally:
            user.tokens.filter(name=name).delete()


@app.command()
def work(name: str) -> None:
    """Works on one job, unless there is a broker, whose workers do."""
    with _while_wanted() as ended, ExitStack() as stack:
        if settings.WAVECARD_EMBEDDED:
            warn_of_system(stack.enter_context(embedded_worker(find_job(name).pk)).workdir.sandboxed)
        database.release()
        ended.wait()


@app.command()
def attend(name: str) -> None:
    """Works on one job and serves the dashboard, with no caller, until the job has been over for an hour."""
    from dashboard.server import Dashboard

    job = find_job(name)
    with signals() as interrupted, Dashboard(None), embedded_worker(job.pk):
        database.release()
        while not interrupted.wait(LINGER.total_seconds()):
            wanted = Q(finished_at=None, cancelled=False) | Q(changed_at__gt=timezone.now() - LINGER)
            if not Job.objects.filter(wanted, pk=job.pk).exists():
                break


@app.command()
def submit() -> None:
    """Submits a plan file where it lies, and prints its job or, as the API would, a call for consent."""
    from coordination.actions.submit import NeedsConsent

    ensure_migrated()
    request = json.load(sys.stdin)
    try:
        with redirect_stdout(sys.stderr):
            submission = prepared(Path(request["plan"]), request["name"])
            refuse_unenforced(submission.file.plan)
            job = submitted(submission, request["yes"], request["keep"])
            if job.cancelled:
                raise Refused(was_cancelled(job))
            say_reach(submission.file.plan)
    except NeedsConsent as error:
        say_json({"detail": str(error), "redone": error.revision.redone})
    else:
        say_json({"job": job.name})


@app.command()
def pack() -> None:
    """Prints a plan, its source and its rows as an upload for the API."""
    from dashboard.cli import packing

    request = json.load(sys.stdin, parse_constant=lambda word: None if word == "NaN" else word)
    upload, warnings = packing.pack(request["plan"], request["rows"], request["name"])
    warn(*warnings)
    say_json(upload)


@contextmanager
def _while_wanted() -> Iterator[threading.Event]:
    """Yields an event that is set by a signal, or by the end of the input: the caller has gone."""
    with signals() as ended:

        def listen() -> None:
            os.read(0, 1)  # not through sys.stdin, whose lock would be held while Python exits
            ended.set()

        threading.Thread(target=listen, daemon=True).start()
        yield ended
