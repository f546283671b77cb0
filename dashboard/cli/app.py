"""The table of commands."""

import sys
from collections.abc import Callable
from importlib.metadata import version as version_of
from typing import Annotated

import typer

from coordination.maintenance.upgrades import ensure_migrated
from dashboard.cli.commands import (
    accounts,
    by_hand,
    check_tests,
    coding_agents,
    inspect,
    internal,
    judging,
    kept_checks,
    maintenance,
    onboarding,
    outputs,
    results,
    running,
    searching,
    steering,
    team,
)
from dashboard.cli.terminal import say

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

WITHOUT_DATABASE = ("_internal", "init", "verify", "doctor", "install-skill")


def _print_version(asked: bool) -> None:
    if asked:
        say(f"wavecard {version_of('wavecard')}")
        raise typer.Exit


@app.callback()
def wavecard(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Hand hundreds of tasks to AI agents, and stay in charge by answering one short card per wave."""
    only_help = sys.argv[2:] == ["--help"]
    if context.invoked_subcommand not in WITHOUT_DATABASE and not only_help:
        ensure_migrated()


def tool() -> None:
    """Call one of an attempt's tools, such as `wavecard tool check`."""


PANELS: dict[str, list[Callable[..., object]]] = {
    "Start": [onboarding.demo, onboarding.init, onboarding.plan, onboarding.doctor],
    "Run": [running.run, running.submit, running.serve, running.worker],
    "Look": [inspect.status, inspect.card, outputs.outputs, inspect.show, inspect.log],
    "Read": [judging.sample, judging.verdict, judging.draw, searching.find],
    "Steer": [
        steering.answer,
        outputs.flags,
        steering.pause,
        steering.resume,
        steering.cancel,
        steering.retry,
        steering.set_,
        check_tests.test_checks,
    ],
    "Kept checks": [kept_checks.keep_check, kept_checks.kept_checks, kept_checks.remove_check],
    "Teams": [team.record, team.send],
    "Results": [
        results.export,
        results.report,
        by_hand.take,
        by_hand.hand_in,
        results.ledger,
        results.verify,
    ],
    "Upkeep": [maintenance.backup, maintenance.restore, maintenance.delete, running.login],
    "For agents": [coding_agents.install_skill, coding_agents.mcp, tool],  # `main` runs `tool`
}
for panel, commands in PANELS.items():
    for function in commands:
        app.command(function.__name__.strip("_").replace("_", "-"), rich_help_panel=panel)(function)
app.add_typer(team.lesson, name="lesson", rich_help_panel="Teams")
app.add_typer(accounts.app, name="user", rich_help_panel="Upkeep")
app.add_typer(internal.app, name="_internal", hidden=True)
