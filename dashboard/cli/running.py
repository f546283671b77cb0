"""The commands that submit plans, and that start workers and the dashboard."""

import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

from django.conf import settings
from typer import Argument, Exit, Option

from coordination.errors import BadInput, Refused
from coordination.gate import PLAN
from coordination.line import roster
from coordination.models import Job
from coordination.rules.words import counted
from dashboard import environment
from dashboard.accounts.links import owner_name, sign_in_link
from dashboard.cli import following
from dashboard.cli.options import Json, Keep, Name, NoBrowser, PlanPath, Port, UntilIdle, Yes
from dashboard.cli.terminal import agrees, complain, say, say_json
from dashboard.monitoring import checks

if TYPE_CHECKING:
    from coordination.jobs.submission import Submission

DryRun = Annotated[bool, Option("--dry-run", help="Print the waves and briefs, and store nothing.")]
Checks = Annotated[bool, Option("--checks", help="With --dry-run: try the checks on the untouched source.")]
Slots = Annotated[
    int | None, Option(min=1, max=10_000, help="Attempts at once. Default: WAVECARD_SLOTS, or 16.")
]


def run(
    plan: PlanPath,
    until_idle: UntilIdle = False,
    dry_run: DryRun = False,
    checks: Checks = False,
    yes: Yes = False,
    keep: Keep = None,
    name: Name = None,
    port: Port = None,
    no_browser: NoBrowser = False,
    as_json: Json = False,
) -> None:
    """Submit or resume a plan's job, and follow it until it is finished."""
    from dashboard.cli.previews import say_preview, say_trials

    if as_json and not dry_run:
        raise BadInput("--json goes with --dry-run. For a job's progress, use `wavecard status JOB --json`.")
    if checks and not dry_run:
        raise BadInput("--checks goes with --dry-run.")
    submission = prepared(plan, name)
    if checks:
        raise Exit(say_trials(submission, as_json=as_json))
    if dry_run:
        say_json(submission.report()) if as_json else say_preview(submission)
        return
    job = submitted(submission, yes, keep or [])
    del submission  # every order is in it, and the run may be long
    raise Exit(attend(job, port, until_idle=until_idle, browser=not no_browser))


def attend(job: Job, port: int | None, *, until_idle: bool, browser: bool, stay: bool = False) -> int:
    """Follows a job to its exit code. Embedded, this process is also its worker and its dashboard."""
    with following.signals() as interrupted, ExitStack() as stack:
        serving = settings.WAVECARD_EMBEDDED and not job.cancelled and (stay or not job.finished_at)
        if serving:
            from dashboard.server import Dashboard
            from workers.embedded import running_worker
            from workers.site import sandboxed

            warn_without_sandbox(sandboxed())
            dashboard = stack.enter_context(Dashboard(port))
            warn_of_other_port(port, dashboard.port)
            following.invite(dashboard.url, job, browser=browser and not until_idle)
            stack.enter_context(running_worker(_slots(job), job.pk))
        code = following.follow(job, interrupted, until_idle=until_idle)
        if code == 0 and stay:
            say("The dashboard stays open until you press Ctrl-C.")
            interrupted.wait()
        elif code == 0 and serving and not until_idle and job.decisions.exclude(actor=PLAN).exists():
            interrupted.wait(following.LAST_POLL)  # the last yes may have come from a page
        return code


def _slots(job: Job) -> int:
    slots: int = settings.WAVECARD_SLOTS
    return slots if environment.setting("SLOTS") else max(slots, job.slots)


def submit(plan: PlanPath, yes: Yes = False, keep: Keep = None, name: Name = None) -> None:
    """Submit a plan, and return."""
    job = submitted(prepared(plan, name), yes, keep or [])
    if job.cancelled:
        raise Refused(following.was_cancelled(job))
    say(f"{job}: {counted(job.orders.current().count(), 'order')}.")
    if not job.finished_at and not roster.serves(job):
        starts = "serve" if settings.WAVECARD_EMBEDDED else "worker"
        say(f"No worker is running. Start one with `wavecard {starts}`.")


def prepared(plan: PlanPath, name: str | None) -> "Submission":
    from workers.intake import prepare

    submission = prepare(plan, name)
    for warning in submission.warnings:
        complain(f"Warning: {warning}")
    return submission


def submitted(submission: "Submission", agreed: bool, keep: list[str]) -> Job:
    from coordination.jobs.submit import NeedsConsent, submit

    try:
        return submit(submission, owner_name(), keep=keep)
    except NeedsConsent as consent:
        if not agreed and not sys.stdin.isatty():
            raise
        say(str(consent.revision))
    if not agreed and not agrees("Redo them?"):
        raise Refused("Nothing was changed.")
    return submit(submission, owner_name(), agreed=True, keep=keep)


def serve(
    port: Port = None,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    no_browser: NoBrowser = False,
) -> None:
    """Serve the dashboard. Embedded, also work on every job."""
    from dashboard.server import Dashboard
    from workers.embedded import running_worker

    checks.warn()
    with following.signals() as interrupted, ExitStack() as stack:
        if settings.WAVECARD_EMBEDDED:
            warn_without_sandbox(stack.enter_context(running_worker(settings.WAVECARD_SLOTS)).site.sandboxed)
        dashboard = stack.enter_context(Dashboard(port, host))
        warn_of_other_port(port, dashboard.port)
        if settings.WAVECARD_EMBEDDED:
            following.invite(dashboard.url, None, browser=not no_browser)
        else:  # a server's output ends up in logs, which is no place for a sign-in link
            say(f"Dashboard: {dashboard.url}\nFor a sign-in link, run `wavecard login`.")
        interrupted.wait()


def worker(slots: Slots = None) -> None:
    """Run a Celery worker. A first signal lets its attempts finish, and a second releases them."""
    from workers.embedded import running_worker

    checks.warn()
    with following.signals() as interrupted, running_worker(slots or settings.WAVECARD_SLOTS) as working:
        warn_without_sandbox(working.site.sandboxed)
        say(f"Worker {working.site.name} is ready, with {counted(working.slots, 'slot')}.")
        interrupted.wait()
        interrupted.clear()
        working.drain()
        if working.runs:
            say(f"Waiting for {counted(len(working.runs), 'attempt')}. Signal again to release them.")
        while not working.wait(0.1) and not interrupted.is_set():
            pass


def login(username: Annotated[str | None, Argument(metavar="[USER]")] = None) -> None:
    """Print a sign-in link for the dashboard."""
    from dashboard.server import address

    if not (url := settings.WAVECARD_URL or address()):
        raise Refused("No dashboard is running. Start one with `wavecard serve`.")
    say(sign_in_link(url, username))


def warn_of_other_port(asked: int | None, port: int) -> None:
    if asked and asked != port:
        complain(
            f"Warning: the dashboard is on port {port}. "
            f"Either {asked} is in use, or another wavecard command already serves the dashboard."
        )


def warn_without_sandbox(sandboxed: bool) -> None:
    if not sandboxed and settings.WAVECARD_SANDBOX != "off":
        complain("Warning: this system has no sandbox, so agents can read and write whatever you can.")
