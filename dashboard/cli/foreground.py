"""Runs a command that stays in the foreground, with its signals, its worker and its dashboard."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from django.conf import settings
from django.urls import reverse

from coordination.db.events import PLAN
from coordination.errors import Refused
from coordination.models import Job
from coordination.queries import capacity
from dashboard import environment
from dashboard.accounts.links import open_in_browser, owner, sign_in_link
from dashboard.cli.reach import warn_of_system
from dashboard.cli.terminal import say, warn
from dashboard.cli.wording import link_terms
from dashboard.monitoring.checks import LOOPBACK

if TYPE_CHECKING:
    from workers.worker import Worker

WOULD_LOSE = (
    "Finished work is waiting for room on the disk. If you stop now, its agents run again next time. "
    "Free some space, or press Ctrl-C again to stop."
)
LAST_POLL = 3  # seconds, for an open page to learn that the job has finished


def run_in_foreground(
    job: Job,
    port: int | None,
    *,
    until_idle: bool,
    browser: bool,
    stay: bool = False,
    pilot_up_to: float | None = None,
) -> int:
    """Follows a job to its exit code. Embedded, this process is also its worker and its dashboard."""
    from dashboard.cli.watch import watch_job  # rich is slow to import

    with signals() as interrupted, ExitStack() as stack:
        serving = settings.WAVECARD_EMBEDDED and not job.cancelled and (stay or not job.finished_at)
        if serving:
            from dashboard.server import Dashboard
            from workers.workdir import sandboxed

            warn_of_system(sandboxed())
            dashboard = stack.enter_context(Dashboard(port))
            warn_of_other_port(port, dashboard.port)
            invite(dashboard.url, job, browser=browser and not until_idle)
            stack.enter_context(embedded_worker(job.pk))
        elif not settings.WAVECARD_EMBEDDED:
            from dashboard import notifications
            from dashboard.server import team_address

            stack.enter_context(notifications.sending(team_address))
        code = watch_job(job, interrupted, until_idle=until_idle, pilot_up_to=pilot_up_to)
        if code == 0 and stay:
            say("The dashboard stays open until you press Ctrl-C.")
            interrupted.wait()
        elif code == 0 and serving and not until_idle and job.decisions.exclude(actor=PLAN).exists():
            interrupted.wait(LAST_POLL)  # the last yes may have come from a page
        return code


@contextmanager
def embedded_worker(job_id: int | None = None) -> Iterator["Worker"]:
    """Runs this process's own worker. While finished work waits for room, a first Ctrl-C only warns."""
    from workers.embedded import running_worker

    def interrupt(*arguments: Any) -> None:
        if worker.workdir.room.waiting:
            signal.signal(signal.SIGINT, stop)
            threading.Thread(target=warn, args=[WOULD_LOSE]).start()  # this thread may be printing just now
        else:
            stop(*arguments)

    with running_worker(embedded_slots(), job_id) as worker:
        stop: Any = signal.signal(signal.SIGINT, interrupt)
        try:
            yield worker
        finally:
            signal.signal(signal.SIGINT, stop)


def embedded_slots() -> int:
    return settings.WAVECARD_SLOTS if environment.setting("SLOTS") else capacity.GROWING


@contextmanager
def signals() -> Iterator[threading.Event]:
    """Yields an event that Ctrl-C, a closed terminal and SIGTERM set.

    So they never strike in the middle of a change.
    """
    interrupted = threading.Event()

    def note(*_: object) -> None:
        threading.Thread(target=interrupted.set).start()  # this thread may hold the event's lock just now

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as nohup leaves it
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield interrupted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def invite(url: str, job: Job | None, *, browser: bool) -> None:
    """Prints the dashboard's address, as a sign-in link where that is safe, and may open a browser."""
    page = reverse("job", args=[job.name]) if job else ""
    try:
        user = owner()
    except Refused as refusal:  # the owner's account is disabled, and others can still sign in
        say(f"Dashboard: {url}\n{refusal}")
        return
    logged = sys.platform == "linux" and not sys.stdout.isatty()  # elsewhere, agents can read the key itself
    if logged and urlsplit(url).hostname not in LOOPBACK:  # a proxy would hide who opens the link
        say(f"Dashboard: {url}\nFor a sign-in link, run `wavecard login NAME`.")
    else:
        say(f"Dashboard: {sign_in_link(url, next=page, logged=logged)}\n{link_terms(user)}")
    if browser:
        open_in_browser(url, page)  # with a link of its own: a link works once


def warn_of_other_port(asked: int | None, port: int) -> None:
    if asked and asked != port:
        warn(
            f"the dashboard is on port {port}. "
            f"Either {asked} is in use, or another wavecard command already serves the dashboard."
        )
