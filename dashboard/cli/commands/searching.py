"""The command that finds the outputs which share a fault."""

import json
from dataclasses import replace
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from coordination.actions import answers, flags, searching
from coordination.actions.steering import find_job
from coordination.errors import BadInput
from coordination.queries.steps import find_step
from coordination.review.searches import Search
from coordination.rules.searches import Way
from coordination.rules.text import counted, elided
from dashboard.accounts.links import owner_name
from dashboard.cli.commands.kept_checks import keep_check
from dashboard.cli.options import DryRun, JobName, Json, Note, Yes
from dashboard.cli.terminal import say, say_json, say_table
from dashboard.cli.wording import warn_without_worker


class Action(StrEnum):
    TRY = "try"
    ALL = "all"
    STOP = "stop"
    REDO = "redo"
    KEEP = "keep"


def find(
    name: JobName,
    step: Annotated[str, Argument(metavar="STEP")],
    text: Annotated[str, Argument(metavar="TEXT", help="The text, pattern, command or question.")],
    by: Annotated[Way, Option(help="A command matches where it exits with any code but 0.")] = Way.TEXT,
    absent: Annotated[bool, Option("--absent", help="Find those that lack the text or pattern.")] = False,
    agent: Annotated[str, Option(metavar="NAME", help="Who is asked the question.")] = "",
    like: Annotated[str, Option(metavar="ORDER", help="The order with the faulty output.")] = "",
    do: Annotated[
        Action | None, Option(help="Try a question, run on all, stop, redo the matches, or keep as a check.")
    ] = None,
    note: Note = "",
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Find the outputs of a step that share a fault, and redo them or keep the search as a check."""
    found = find_step(find_job(name), step)
    query = searching.read_query(found, by, text, absent=absent, agent=agent)
    search = Search(found, query, searching.faulty_output(found, like) if like else None)
    if note and do != Action.REDO:
        raise BadInput("--note goes with --do redo.")
    if do == Action.KEEP:
        if as_json:
            raise BadInput("--json does not go with --do keep. See `wavecard kept-checks --json`.")
        keep_check(name, step, json.dumps(searching.check_of(search)), yes, dry_run)
        return
    effect = _act(search, do, note, dry_run) if do else ""
    if as_json:
        say_json(searching.report(replace(search)) | ({"effect": {"text": effect}} if do else {}))
        return
    if do:
        say(effect)
    else:
        _say_search(search)
    if search.under_way or (do and not dry_run):
        warn_without_worker(found.job)


def _act(search: Search, action: Action, note: str, dry_run: bool) -> str:
    job, trial = search.step.job, action == Action.TRY
    if action == Action.STOP:
        return searching.stop(search, owner_name(), dry_run=dry_run)
    if action == Action.REDO:
        ids, note = searching.redoing(search, note)
        if dry_run:
            return flags.redo_effect(job, flags.orders_of(job, ids)).text
        return answers.report(flags.redo(job, ids, owner_name(), note))
    if dry_run:
        return searching.effect_of(search, trial=trial).text
    return searching.start(search, owner_name(), trial=trial).report


def _say_search(search: Search) -> None:
    report = searching.report(search)
    say(report["text"] or "No output has been looked at yet.")
    for heading, hits in (("MATCH", search.matches), ("UNKNOWN", search.unknown)):
        if hits:
            say_table([(heading, "WHY"), *((h.key, elided(" ".join(h.why.split()), 200)) for h in hits)])
    if search.under_way:
        say(f"It is running, with {counted(len(search.under_way), 'output')} to go. To end it: --do stop")
    elif action := report["next"]:
        say(f"With --do {action['action']}: {action['text']}")
