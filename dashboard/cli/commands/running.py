"""The commands that submit plans, and that start workers and the dashboard."""

import math
from contextlib import ExitStack
from typing import Annotated

from django.conf import settings
from typer import Argument, Exit, Option

from coordination.errors import BadInput, Refused
from coordination.plans.spec.agents import DEFAULT_QUEUE
from coordination.plans.spec.values import check_name
from coordination.queries import capacity
from coordination.rules.text import counted
from dashboard.accounts import links, people
from dashboard.cli.foreground import (
    embedded_worker,
    invite,
    run_in_foreground,
    signals,
    warn_of_other_port,
)
from dashboard.cli.options import Json, Keep, Name, NoBrowser, PlanPath, Port, UntilIdle, Yes
from dashboard.cli.reach import refuse_unenforced, say_reach, warn_of_system
from dashboard.cli.submitting import prepared, submitted
from dashboard.cli.terminal import complain, say, say_json, warn
from dashboard.cli.wording import link_terms, warn_without_worker, was_cancelled
from workers import deploy_checks

DryRun = Annotated[bool, Option("--dry-run", help="Print the waves, briefs and price, and store nothing.")]
Checks = Annotated[bool, Option("--checks", help="With --dry-run: try the checks on the untouched source.")]
PilotUpTo = Annotated[
    float | None,
    Option(
        metavar="DOLLARS", help="Accept a pilot with no failure, flag or defect, if the rest is within this."
    ),
]
Slots = Annotated[
    int | None, Option(min=1, max=10_000, help="Attempts at once. Default: WAVECARD_SLOTS, or 16.")
]
Queues = Annotated[
    str, Option("--queues", "-Q", metavar="NAMES", help="The queues to serve, separated by commas.")
]


def run(
    plan: PlanPath,
    until_idle: UntilIdle = False,
    pilot_up_to: PilotUpTo = None,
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
    from dashboard.cli.previews import changes_report, say_changes, say_preview, say_trials

    if as_json and not dry_run:
        raise BadInput("--json goes with --dry-run. For a job's progress, use `wavecard status JOB --json`.")
    if checks and not dry_run:
        raise BadInput("--checks goes with --dry-run.")
    if pilot_up_to is not None and not 0 <= pilot_up_to < math.inf:
        raise BadInput("--pilot-up-to takes a sum of US dollars, such as 5 or 0.50.")
    submission = prepared(plan, name)
    if checks:
        raise Exit(say_trials(submission, as_json=as_json))
    if dry_run:
        if as_json:
            say_json(submission.report() | changes_report(submission, keep or []))
        else:
            say_preview(submission)
            say_changes(submission, keep or [])
        return
    refuse_unenforced(submission.file.plan)
    job = submitted(submission, yes, keep or [])
    say_reach(submission.file.plan)
    del submission  # every order is in it, and the run may be long
    raise Exit(
        run_in_foreground(job, port, until_idle=until_idle, browser=not no_browser, pilot_up_to=pilot_up_to)
    )


def submit(plan: PlanPath, yes: Yes = False, keep: Keep = None, name: Name = None) -> None:
    """Submit a plan, and return."""
    submission = prepared(plan, name)
    job = submitted(submission, yes, keep or [])
    if job.cancelled:
        raise Refused(was_cancelled(job))
    say(f"{job}: {counted(job.orders.current().counted(job).count(), 'order')}.")
    say_reach(submission.file.plan)
    if not job.finished_at and (notice := capacity.of_job(job).notice):
        warn(notice)
    warn_without_worker(job)


def serve(
    port: Port = None,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    no_browser: NoBrowser = False,
) -> None:
    """Serve the dashboard. Embedded, also work on every job."""
    from dashboard.server import Dashboard

    deploy_checks.warn()
    with signals() as interrupted, ExitStack() as stack:
        if settings.WAVECARD_EMBEDDED:
            warn_of_system(stack.enter_context(embedded_worker()).workdir.sandboxed, any_plan=True)
        dashboard = stack.enter_context(Dashboard(port, host))
        warn_of_other_port(port, dashboard.port)
        if settings.WAVECARD_URL:
            say(f"Listening on {host}, port {dashboard.port}.")
        if settings.WAVECARD_EMBEDDED:
            invite(dashboard.url, None, browser=not no_browser)
        else:  # a server's output ends up in logs, which is no place for a sign-in link
            say(f"Dashboard: {dashboard.url}\nFor a sign-in link, run `wavecard login NAME`.")
        interrupted.wait()


def worker(slots: Slots = None, queues: Queues = DEFAULT_QUEUE) -> None:
    """Run a Celery worker. A first signal lets its attempts finish, and a second releases them."""
    from workers.embedded import running_worker

    try:
        names = sorted({check_name(name.strip()) for name in queues.split(",")})
    except ValueError as error:
        raise BadInput(f"--queues: {error}") from None
    deploy_checks.warn()
    with signals() as interrupted, running_worker(slots or settings.WAVECARD_SLOTS, queues=names) as working:
        warn_of_system(working.workdir.sandboxed, any_plan=True)
        say(f"Worker {working.workdir.name} is ready, with {counted(working.slots, 'slot')}.")
        if names != [DEFAULT_QUEUE]:
            say(f"Its queues: {', '.join(names)}.")
        interrupted.wait()
        interrupted.clear()
        working.drain()
        if working.runs:
            say(f"Waiting for {counted(len(working.runs), 'attempt')}. Signal again to release them.")
        while not working.wait(0.1) and not interrupted.is_set():
            pass


def login(username: Annotated[str | None, Argument(metavar="[USER]")] = None) -> None:
    """Print a sign-in link for an account. Without one, it is for the operator named after you."""
    from dashboard import server_address
    from dashboard.server import address

    if not (url := settings.WAVECARD_URL or address()):
        if settings.WAVECARD_EMBEDDED or not (entry := server_address.look_up()):
            raise Refused("No dashboard is running. Start one with `wavecard serve`.")
        if not entry.shares_our_key:
            raise Refused(
                f"The dashboard at {entry.url} has another secret key, so it would refuse a link from here. "
                "Set the same WAVECARD_SECRET_KEY on both machines, or run this where it runs."
            )
        url = entry.url
    user = links.owner() if username is None else people.active(username)
    say(links.sign_in_link(url, user.username))
    others = " For anyone else, run `wavecard login NAME`." if username is None else ""
    complain(f"{link_terms(user)}{others}")  # scripts take standard output for the link
