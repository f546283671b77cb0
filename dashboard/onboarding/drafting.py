"""Has an agent draft a plan. That is an ordinary job of one order, with validation as its check."""

import io
import json
import os
import secrets
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from coordination.actions import prepare_plan, steering
from coordination.db import store
from coordination.errors import Refused
from coordination.models import Job
from coordination.plans.formats.encodings import decode_plan
from coordination.plans.reading import PlanFile
from coordination.plans.spec import AgentSpec, Plan
from coordination.results import reports
from coordination.results.outputs import final_changes
from coordination.rules.outcomes import Outcome
from coordination.rules.text import counted, dollars
from dashboard.onboarding.choosing import as_yaml
from dashboard.onboarding.files import is_json
from workers.recheck import check_outputs

ORDER = "draft"
POLL = 0.1  # seconds

TASK = """\
Draft a Wavecard plan for the goal below, and write it to {file}, as {syntax}. First look at the files in
this folder, so that the plan fits them. Do none of the goal's work: a person reads your plan, and runs it.
Leave out `source`: it is this folder.

## The goal

{goal}

## The agents that work here

{agents}

{guide}"""


def draft_name(output: Path) -> str:
    return "plan.json" if is_json(output) else "plan.yaml"


def prepare(
    goal: str, agent: AgentSpec, offered: Iterable[AgentSpec], output: Path, budget: float | None
) -> prepare_plan.Submission:
    """Prepares the job that writes a plan, with the current folder as its source.

    `offered` are the agents for that plan to use, best first. One attempt may spend half of the budget,
    which leaves room for a retry.
    """
    name = draft_name(output)
    lines = dict.fromkeys(f"- `{as_yaml(spec)}`" for spec in offered)
    task = TASK.format(
        file=name,
        syntax="JSON" if is_json(output) else "YAML, with a short comment on each step",
        goal=goal,
        agents="\n".join(["Use the first, unless the goal says otherwise.", "", *lines])
        if lines
        else "No model was found, so use commands, unless the goal names an agent.",
        guide=Path(__file__).with_name("guide.md").read_text(encoding="utf-8"),
    )
    step = {
        "id": ORDER,
        "task": task.replace("{{", '{{ "{{" }}'),  # neither the goal nor the guide is a template
        "writes": name,
        "checks": [{"run": f"wavecard check-draft {name}"}],
    }
    drafter = agent.dump() | {"max_cost": budget and budget / 2}
    plan = Plan.model_validate(
        {
            "approve": "auto",
            "timeout": "15m",
            "budget": budget,
            "agents": {"drafter": drafter},
            "steps": [step],
        }
    )
    return prepare_plan.prepare(
        PlanFile(plan, Path.cwd() / name), f"drafting-{secrets.token_hex(3)}", check_outputs
    )


def wait(job: Job, interrupted: threading.Event, announce: Callable[[str], None]) -> None:
    """Waits until nothing moves without a person, and announces each attempt."""
    announced = 0
    while not interrupted.wait(POLL) and reports.state(job) == "running":
        for attempt in job.attempts.filter(number__gt=announced).order_by("number"):
            announce(f"Attempt {attempt.number} has started.")
            announced = attempt.number


def close(job: Job, actor: str) -> str:
    """Ends the job, so that nothing stays in the inbox. Returns why there is no plan, or ""."""
    item = job.items.pending().first()
    try:
        steering.steer_job(job, "cancel", actor)
    except Refused:  # it has finished
        return "" if final_changes(job) else "Its order was skipped."
    if item is None:
        return "It was stopped."
    if item.kind == item.Kind.QUESTION:
        return f"The agent asked a question. Put the answer in the goal:\n{item.detail}"
    if item.kind == item.Kind.FAILURE:
        failed = job.attempts.filter(outcome=Outcome.FAILED).count()
        return f"{counted(failed, 'attempt')} failed. {item.detail}"
    if item.kind == item.Kind.BUDGET:
        last = job.attempts.order_by("number").last()
        why = f" The last one failed: {last.reason}" if last else ""
        return f"A --budget of {dollars(job.budget)} leaves no room for another attempt.{why}"
    return item.detail


def drafted(job: Job, output: Path) -> str:
    """Returns the plan's text.

    It gets `sandbox: strict` if it has no sandbox. One that is kept elsewhere gets a `source` that leads back
    to the folder it is for.
    """
    text = decode_plan(store.read(final_changes(job)[draft_name(output)].after or "")).text
    home = output.parent.resolve()
    yaml, stream = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(sequence=4, offset=2)
    plan = json.loads(text) if is_json(output) else yaml.load(text)
    if plan.get("sandbox") and home == Path(job.origin):
        return text
    if not plan.get("sandbox"):
        plan.pop("sandbox", None)
        if is_json(output):
            plan = {"sandbox": "strict", **plan}
        else:
            plan.insert(int("name" in plan), "sandbox", "strict")
    if home != Path(job.origin):
        _lead_back(plan, Path(job.origin), home)
    if is_json(output):
        return json.dumps(plan, indent=2, ensure_ascii=False) + "\n"
    yaml.dump(plan, stream)
    return stream.getvalue()


def _lead_back(plan: dict[str, Any], origin: Path, home: Path) -> None:
    mapping, key = (plan["source"], "path") if isinstance(plan.get("source"), dict) else (plan, "source")
    mapping[key] = os.path.relpath(origin / os.path.expanduser(mapping.get(key) or "."), home)
