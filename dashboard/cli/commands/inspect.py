"""The commands that only look."""

import json
from collections import Counter
from typing import Annotated

from typer import Argument

from coordination.actions import leases
from coordination.actions.screen import screen_for_cards
from coordination.actions.steering import find_job, find_order
from coordination.cards import scope
from coordination.models import Item, Job
from coordination.queries import capacity, heartbeats, queues
from coordination.results import alternatives, left_out, reports, sandbox
from coordination.review.tallies import Tally
from coordination.rules.alternatives import trial_step
from coordination.rules.text import counted, dollars, some, trimmed
from dashboard.cli.commands import check_tests
from dashboard.cli.options import JobName, Json, OrderId
from dashboard.cli.terminal import command, say, say_json, say_quoted, say_table
from dashboard.cli.wording import flags_line, spending, tally, to_answer, warn_without_worker

LOGGED = {"number", "outcome", "cause", "item", "answer", "note", "title", "verdict", "wave", "size", "why"}


def status(name: Annotated[str | None, Argument(metavar="[JOB]")] = None, as_json: Json = False) -> None:
    """Show how far a job is, or list the jobs."""
    if leases.overdue().exists():  # with no worker left, nobody else would take these back
        from workers.takeover import expire_unattended

        expire_unattended()
    if name is None:
        _list_jobs(as_json)
    elif as_json:
        say_json(reports.status(find_job(name)))
    else:
        _say_status(find_job(name))


def _list_jobs(as_json: bool) -> None:
    jobs = [reports.summary(job) for job in Job.objects.order_by("-changed_at")]
    if as_json:
        say_json({"jobs": jobs})
    elif jobs:
        say_table([(job["job"], job["state"], tally(job["counts"])) for job in jobs])
    else:
        say("No jobs yet. Try `wavecard demo`, or write a plan with `wavecard init`.")


def _say_status(job: Job) -> None:
    report = reports.status(job)
    say(f"{job}: {report['state']}. {spending(job)}".strip())
    for wave in sorted({order["wave"] for order in report["orders"]}):
        orders = [order for order in report["orders"] if order["wave"] == wave]
        approved = sum(order["approved"] for order in orders)
        say(f"Wave {wave}: {tally(Counter(order['status'] for order in orders))}; {approved:,} approved", 2)
    for agent in report["agents"]:
        passed = f"{agent['passed']:,} of {counted(agent['attempts'], 'attempt')} passed"
        work = f"{agent['share']:.0%} of the outputs; {passed}; "
        cost = dollars(None if agent["unpriced"] and not agent["spent"] else agent["spent"])
        say(f"Agent {agent['name']}: {work if agent['attempts'] else ''}cost {cost}", 2)
    if report["state"] == "running" and (notice := capacity.of_job(job).notice):
        say(notice)
    if waiting := to_answer(job):
        say(waiting)
    if report["state"] == "running" and (full := heartbeats.full_disk(heartbeats.serving(job))):
        say(f"{full} Finished work is kept, and the job goes on once there is room.")
    else:
        warn_without_worker(job)


def card(name: JobName, as_json: Json = False) -> None:
    """Show the items that wait for an answer."""
    from workers.check_tests import try_due

    job = find_job(name)
    screen_for_cards(job)
    try_due(job.pk)
    if as_json:
        say_json(reports.cards(job))
        return
    waves = job.waves.filter(items__state__in=Item.PENDING).distinct()
    for wave in waves:
        say(f"{job}, {wave}")
        for batch in reports.open_batches(wave):
            sample = Tally.of(batch)
            keys = some([each.key + " (sent back)" * (not each.current) for each in sample.samples], 10)
            say(f"Sample of a batch of {batch.size:,} (seed {batch.seed}): {keys}\n{sample}", 2)
        for item in wave.items.pending():
            _say_item(item)
        say()
    if waves and job.orders.unapproved().exists():
        say(f"To read the outputs first: {command('export', job, 'DIR', '--unapproved')}")
    if not waves:
        say(f"Nothing waits for an answer: {job} is {reports.state(job)}.")


def _say_item(item: Item) -> None:
    say(f"\nItem {item.pk}, {item.kind}{' (later)' * (item.state == Item.State.LATER)}: {item.title}", 2)
    if item.kind == Item.Kind.COMPARE:
        _say_alternatives(item)
    else:
        say(some(item.orders), 4)
    if item.kind != Item.Kind.CONFIRM or item.facts.get("again"):
        say_quoted(item.detail, 1200)
    for task in reports.tasks(item):
        say(f"{task['id']}, on {some(task['files'], 20) or 'no file'}:", 4)
        say_quoted(task["task"], 1200)
    if line := left_out.of_item(item):
        say(line, 4)
    for line in sandbox.of_item(item):
        say(line, 4)
    if line := flags_line(item):
        say(line, 4)
    check_tests.say_line(item)
    say(f"Yes: {item.advice}", 4)
    if stop := item.effects.get("stop"):
        say(f"Stop: {stop.text}", 4)
    if agents := scope.other_agents(item):
        say(f"With another agent: wavecard answer {item.pk} retry --agent {'|'.join(agents)}", 4)
        for agent in item.job.agents.filter(name__in=agents).order_by("name"):
            if warning := queues.nobody_runs(item.job, agent):
                say(warning, 6)
    others = item.answers if item.kind == Item.Kind.COMPARE else item.answers[1:]
    say(f"wavecard answer {item.pk} {'|'.join(['yes', 'later', *others])}", 4)


def _say_alternatives(item: Item) -> None:
    found = alternatives.of_item(item)
    rows = [
        (
            each["name"],
            ", ".join(each["agents"]),
            f"{each['passed']} of {len(each['orders'])}",
            str(each["passed_at_once"]),
            "?" if each["unscreened"] else str(each["flagged"]),
            "" if each["seconds"] is None else f"{each['seconds']:.1f} s",
            dollars(each["rest_cost"]),
        )
        for each in found
    ]
    say_table(
        [("ALTERNATIVE", "AGENT", "PASSED", "AT FIRST TRY", "FLAGGED", "PER ORDER", "THE REST"), *rows], 4
    )
    if caution := alternatives.caution(found):
        say(caution, 4)
    listing = command("outputs", item.job, "--step", trial_step(item.topic, "NAME"))
    say(f"To see the outputs of one: {listing}", 4)
    for answer in (answer for answer, effect in item.effects.items() if effect.extent.undoes):
        say(f"{answer}: {item.effects[answer].text}", 4)


def show(name: JobName, key: OrderId, as_json: Json = False) -> None:
    """Show one order's whole history."""
    order = reports.order(find_order(find_job(name), key))
    if as_json:
        say_json(order)
        return
    say(f"{order['id']}: {order['status']}{', approved' * order['approved']}")
    say(order["task"], 2)
    if order["waits_for"]:
        say(f"It waits for {'; '.join(order['waits_for'])}.")
    for attempt in order["attempts"]:
        more = "more than " if attempt["cost_partial"] and attempt["cost"] is not None else ""
        cost = f", cost {more}{dollars(attempt['cost'])}" if attempt["cost"] != 0 or more else ""
        by = f", by {who}" if (who := attempt["author"] or attempt["agent"]) else ""
        say(f"\nAttempt {attempt['number']} (round {attempt['round']}): {attempt['outcome']}{by}{cost}")
        sections = {
            "Reason": attempt["reason"],
            "Checks": ", ".join(
                f"{c['kind']} {'passed' if c['passed'] else 'failed'}" for c in attempt["checks"]
            ),
            "Output": some([c["path"] + " (deleted)" * (not c["after"]) for c in attempt["output"]], 20),
            "Not kept": left_out.describe(attempt["left_out"]),
            "Sandbox": "\n".join(attempt["sandbox"]),
            "Log": trimmed(attempt["log"], 2000),
        }
        for title, text in sections.items():
            if text:
                say(f"{title}:", 2)
                say(text, 4)


def log(name: JobName, as_json: Json = False) -> None:
    """Print a job's events."""
    for event in find_job(name).events.iterator():
        if as_json:
            say_json(event.line())
        else:
            facts = {key: value for key, value in event.data.items() if key in LOGGED and value}
            told = " ".join(
                f"{key}={json.dumps(value, ensure_ascii=False)[:200]}" for key, value in facts.items()
            )
            parts = [f"{event.seq:>5} {event.at:%Y-%m-%d %H:%M:%S}", event.kind, event.order, told]
            say("  ".join(filter(None, [*parts, f"({event.actor})"])))
