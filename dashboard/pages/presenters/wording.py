"""How the pages name answers, items and lengths of time."""

from datetime import timedelta
from typing import NamedTuple

from coordination.models import Item


class Answer(NamedTuple):
    verb: str
    past: str
    effect: str = ""


ANSWERS = {
    "accept": Answer("Accept", "accepted", "Approves the outputs as they are, and releases what needs them."),
    "redo": Answer("Redo", "sent back", "Runs the orders again, with your note in their briefs."),
    "retry": Answer("Retry", "retried", "Runs the orders again, with fresh attempts."),
    "skip": Answer("Skip", "skipped", "Goes on without these orders. What needs one of them is skipped too."),
    "waive": Answer("Waive", "waived", "Approves the last drafts, although they failed their checks."),
    "reply": Answer("Reply", "replied", "Sends your note as the answer."),
    "repair": Answer("Repair", "sent for repair", "Issues one order to mend what fails."),
    "keep-earlier": Answer(
        "Keep the earlier", "kept the earlier", "Leaves the job's files, and skips the order."
    ),
    "keep-later": Answer(
        "Keep the later", "kept the later", "Checks the order's version, which replaces the other."
    ),
    "confirm": Answer("Run once", "confirmed", "Runs the orders once."),
    "raise": Answer("Raise the budget", "raised the budget", "Raises the budget by the sum stated."),
    "stop": Answer("Stop", "stopped", "Cancels the orders that this holds up. What is done is kept."),
    "cancel": Answer("Cancel", "cancelled"),
    "later": Answer("Later", "put off"),
}

SUBJECTS = {"accept": "Outputs", "failure": "Failure", "wave-check": "Wave check"}


def answer(name: str) -> Answer:
    return ANSWERS.get(name) or Answer(name.capitalize(), name)


def verb(name: str) -> str:
    return answer(name).verb


def past(name: str) -> str:
    return answer(name).past


def subject(kind: str) -> str:
    return SUBJECTS.get(kind, kind.capitalize())


def gone(item: Item) -> str:
    """Why an item can no longer be answered."""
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
