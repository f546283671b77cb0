"""The command that tests a job's checks."""
# ruff: noqa: PT028 (a command is named after its function, and this one is no test)

import json
from typing import Annotated

from typer import Option

from coordination.actions.check_tests import effect_of, find_steps
from coordination.actions.steering import find_job
from coordination.models import Item
from coordination.results import check_tests as reports
from coordination.review.check_tests import Result
from coordination.rules.text import counted
from dashboard.accounts.links import owner_name
from dashboard.cli.options import JobName, Json
from dashboard.cli.terminal import command, say, say_json
from dashboard.cli.wording import warn_without_worker


def test_checks(
    name: JobName,
    step: Annotated[str | None, Option("--step", metavar="STEP", help="Default: every step.")] = None,
    everything: Annotated[
        bool, Option("--all", help="Also try the commands and the reviewer, who is paid.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Run the checks on damaged copies of passing outputs, and say what gets through."""
    from workers import check_tests

    job, results = find_job(name), []
    for each in find_steps(job, step):
        result = check_tests.try_built_in(each)
        if everything and (result.can_ask or (step and result.spec.confirm)):
            result, effect = check_tests.try_the_rest(each, owner_name())
            if not as_json:
                say(effect.report)
        results.append(result)
        if not as_json:
            _say_result(result)
    if as_json:
        say_json({"job": job.name, "check_tests": [reports.report(result) for result in results]})
    elif not results:
        say(f"{job} has no output that passed its checks, so there is nothing to damage.")
    elif everything and any(result.unread for result in results):
        warn_without_worker(job)


def _say_result(result: Result) -> None:
    step, words = result.step, {finding.damage: finding.words for finding in result.findings}
    say(result.sentence(named=True))
    for offer in result.offers:
        say(f"To stop {', '.join(words[damage] for damage in offer.stops)}, add to its checks:", 2)
        say(f"- {json.dumps(offer.check, ensure_ascii=False)}", 4)
    if result.can_ask:
        say(f"To try the rest: {command('test-checks', step.job, '--step', step, '--all')}", 2)
        say(effect_of(result).text, 4)


def say_line(item: Item) -> None:
    """Prints an item's line on what its checks let through, if they let anything through."""
    leaking = [t for t in reports.of_item(item) if not all(each["stopped_by"] for each in t["damage"])]
    if leaking:
        more = f" So do those of {counted(len(leaking) - 1, 'more step')}." * (len(leaking) > 1)
        say(f"{leaking[0]['text']}{more} See {command('test-checks', item.job)}", 4)
