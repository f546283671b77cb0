"""Names answers, items and lengths of time for the pages."""

import re
from datetime import timedelta
from typing import NamedTuple

from coordination.models import Item
from coordination.rules.alternatives import picked_by


class Answer(NamedTuple):
    verb: str
    past: str


ANSWERS = {
    "accept": Answer("Accept", "accepted"),
    "redo": Answer("Redo", "sent back"),
    "retry": Answer("Retry", "retried"),
    "skip": Answer("Skip", "skipped"),
    "waive": Answer("Waive", "waived"),
    "reply": Answer("Reply", "replied"),
    "repair": Answer("Repair", "sent for repair"),
    "keep-earlier": Answer("Keep the earlier", "kept the earlier"),
    "keep-later": Answer("Keep the later", "kept the later"),
    "confirm": Answer("Run once", "confirmed"),
    "raise": Answer("Raise the budget", "raised the budget"),
    "stop": Answer("Stop", "stopped"),
    "cancel": Answer("Cancel", "cancelled"),
    "fine": Answer("These are fine", "marked as fine"),
    "later": Answer("Later", "put off"),
}

SUBJECTS = {"accept": "Outputs", "failure": "Failure", "wave-check": "Wave check"}


def answer(name: str) -> Answer:
    if alternative := picked_by(name):
        return Answer(f"Pick {alternative}", f"picked {alternative}")
    return ANSWERS.get(name) or Answer(name.capitalize(), name)


def verb(name: str) -> str:
    return answer(name).verb


def past(name: str) -> str:
    return answer(name).past


def subject(kind: str) -> str:
    return SUBJECTS.get(kind, kind.capitalize())


def short_title(item: Item) -> str:
    """Returns an item's title for a list, without the names of its checks."""
    return re.sub(r"(?<=checks) \([^()]*\)", "", item.title) if item.batch_id else item.title


def gone(item: Item) -> str:
    """Says why an item can no longer be answered."""
    if decision := item.decisions.exclude(answer="later").first():
        return f"{decision.actor} has already answered: {past(decision.answer)}."
    why = "its job was cancelled" if item.job.cancelled else "what it showed has changed"
    return f"The item was withdrawn, because {why}."


def duration(length: timedelta) -> str:
    seconds = length.total_seconds()
    if seconds < 59.5:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min"
