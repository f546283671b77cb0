"""Words a job's events as sentences."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from coordination.models import Event, Job
from coordination.rules.text import dollars, exact
from coordination.team.messages import EVERYONE
from dashboard.pages.presenters.wording import past

SENTENCES = {
    "job.submitted": "{actor} submitted the plan",
    "job.uploaded": "{actor} uploaded other files",
    "job.paused": "{actor} paused the job",
    "job.resumed": "{actor} resumed the job",
    "job.cancelled": "{actor} cancelled the job",
    "job.finished": "The job finished",
    "job.exported": "{actor} exported to {to}",
    "orders.issued": "Orders were issued: {new:,} new, {kept:,} kept",
    "orders.amended": "Orders took on the checks of the changed plan: {count:,}",
    "outputs.rechecked": "Stored outputs passed the changed checks: {count:,}",
    "attempt.turned-down": "Its stored output failed a second look",
    "attempt.restored": "Its draft passed the changed checks",
    "check.kept": "{actor} kept a check on {step}: {text}",
    "check.removed": "A check is no longer kept on {step}: {text}",
    "orders.assigned": "{actor} gave orders to {agent}: {count:,}",
    "orders.confirmed": "{actor} confirmed a run",
    "order.issued": "Issued",
    "order.reopened": "Round {round} was opened",
    "order.skipped": "Skipped by {actor}",
    "order.cancelled": "Cancelled by {actor}",
    "order.superseded": "Superseded",
    "attempt.started": "Attempt {number} started",
    "attempt.ended": "An attempt ended: {outcome}",
    "attempt.refused": "A late hand-in was refused",
    "attempt.reviewed": "Reviewed by {actor}: {outcome}",
    "batch.frozen": "Wave {wave} put up outputs for approval: {size:,}",
    "sample.drawn": "A sample was drawn",
    "sample.read": "Read by {actor}: {verdict}",
    "tolerance.shown": "The tolerance was shown: at most {bound:,} of {rest:,} are bad",
    "sample.counted": "People had read {read_by_people} of the sample",
    "flags.marked": "{actor} marked flagged outputs as fine",
    "checks.tested": "{actor} had the commands or the reviewer of {step} tried on damaged copies",
    "search.started": "{actor} searched {step} by a {by}: {text}",
    "search.stopped": "{actor} stopped a search of {step}: {text}",
    "alternative.picked": "{actor} picked {name} for {step}",
    "item.issued": "Asked: {title}",
    "item.withdrawn": "An item was withdrawn",
    "outputs.approved": "{actor} approved outputs",
    "agent.paused": "The agent {agent} was paused",
    "agent.narrowed": "The agent {agent} met a rate limit, and was narrowed to {slots} at once",
    "agent.resumed": "The agent {agent} is back",
    "record.written": "{actor} wrote version {version} of {record}",
    "record.refused": "A write to {record} by {actor} was refused",
    "message.sent": "{actor} sent a message to {to}",
    "note.added": "A note was added on {topic}",
    "skill.added": "The skill {topic} was written",
    "lesson.kept": "{actor} kept a lesson on {topic}",
    "step.stopped": "The step {step} was stopped",
    "step.resumed": "The step {step} goes on",
}
BY_AN_ORDER = ("message.sent", "record.written")  # the line starts with that order's id already


@dataclass(frozen=True)
class Line:
    event: Event
    sentence: str
    remark: str
    order: int | None


def lines(job: Job, events: Iterable[Event]) -> list[Line]:
    events = list(events)
    named = job.orders.filter(key__in={event.order for event in events}).order_by("-superseded", "pk")
    orders = dict(named.values_list("key", "pk"))
    return [Line(event, _sentence(event), _remark(event), orders.get(event.order)) for event in events]


def _sentence(event: Event) -> str:
    data = event.data
    actor = "It" if event.actor == event.order and event.kind in BY_AN_ORDER else event.actor
    if event.kind == "decision":
        return f"{event.actor} decided: {past(data['answer'])}"
    if event.kind == "message.sent" and data["to"] == EVERYONE:
        return f"{actor} sent a message to everyone"
    if event.kind == "attempt.ended" and data.get("score") is not None:
        return f"An evaluation scored {exact(data['score'])}"
    if event.kind in ("attempt.started", "order.reopened") and data.get("agent"):
        return f"{SENTENCES[event.kind].format_map(data)}, for {data['agent']}"
    if event.kind == "job.set":
        slots = [f"slots to {data['slots']}"] if "slots" in data else []
        budget = [f"the budget to {dollars(data['budget'])}"] if data.get("budget") is not None else []
        return f"{event.actor} set {' and '.join(slots + budget)}"
    sentence = SENTENCES.get(event.kind, "{kind}, by {actor}")
    return sentence.format_map(defaultdict(str, data | {"actor": actor, "kind": event.kind}))


def _remark(event: Event) -> str:
    return str(next(filter(None, map(event.data.get, ["note", "cause", "why", "effect"])), ""))
