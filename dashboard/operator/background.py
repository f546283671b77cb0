"""Keeps a job's worker and dashboard running in a process that outlives whoever started it."""

import subprocess
import sys
import time

from django.conf import settings

from coordination.errors import Refused
from coordination.models import Job
from coordination.queries import heartbeats
from dashboard import server

LOG = "background.log"
PATIENCE = 50  # seconds; some clients give a tool a minute


def dashboard() -> str:
    """Returns the dashboard's address, or "" if none is running."""
    return server.address() or ("" if settings.WAVECARD_EMBEDDED else server.team_address())


def ensure_running(job: Job) -> None:
    """Starts a worker for this job alone, with the dashboard, unless both run. A team has its own."""
    if not settings.WAVECARD_EMBEDDED or _is_running(job):
        return
    command = [sys.executable, "-P", "-m", "dashboard.cli", "_internal", "attend", "--", job.name]
    log = settings.WAVECARD_HOME / LOG
    with log.open("a") as file:
        # The shell ends at once, so a client that kills its server's descendants does not find this one.
        subprocess.run(
            ["sh", "-c", '"$@" &', "sh", *command],
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            start_new_session=True,
            check=True,
        )
    deadline = time.monotonic() + PATIENCE
    while not _is_running(job):
        if time.monotonic() > deadline:
            raise Refused(f"{job} is submitted, but its worker has not started yet. See {log}.")
        time.sleep(0.2)


def _is_running(job: Job) -> bool:
    return bool(dashboard()) and heartbeats.serves(job)
