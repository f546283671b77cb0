"""Puts a tally into words for someone who knows no statistics."""

import math
from typing import TYPE_CHECKING

from coordination.rules.findings import Mark
from coordination.rules.text import counted

if TYPE_CHECKING:
    from coordination.review.verdicts import Tally

WEAK = 0.2  # a bound above this share of the outputs is said to show little


def statement(tally: "Tally") -> str:
    """Says who read how much, what that shows about the rest, and what is still needed."""
    parts = (_reading, _bound, _uncounted, _agreement, _tolerance)
    return " ".join(filter(None, (part(tally) for part in parts)))


def caveat(tally: "Tally") -> str:
    if not any(sample.stands for sample in tally.judged):
        return " unread"
    if tally.tolerance is not None and not tally.shown:
        state = "ruled out" if tally.ruled_out else "not shown yet"
        return f", although the tolerance of {percent(tally.tolerance)} is {state}"
    return "" if tally.read_by_people else " on the reviewer's reading alone"


def percent(share: float) -> str:
    return f"{share * 100:g}%"


def _reading(tally: "Tally") -> str:
    if not tally.read:
        return "Nobody has read any of these outputs yet."
    readers = {"a person": tally.read_by_people, "the reviewing agent": tally.read_by_model}
    who = " and ".join(f"{name} read {count:,}" for name, count in readers.items() if count)
    found = counted(tally.defects, "defect") if tally.defects else "no defect"
    return f"Of {counted(tally.size, 'output')}, {who}, and found {found}."


def _bound(tally: "Tally") -> str:
    findings, rest, bound = tally.findings, tally.rest, tally.bound
    if not tally.read or not rest:
        return ""
    whose = "by the agent's reading, " * tally.rests_on_model
    left = " that are left" * (rest < tally.size)
    if findings.complete:
        bad = f"{bound:,} {'is' if bound == 1 else 'are'} bad" if bound else "none is bad"
        return f"Nothing{' that is left' * bool(left)} is unread: {whose}{bad}."
    could = f"{whose}as many as {bound:,} of the {rest:,}{left} ({_rounded_up(bound / rest)}) could be bad"
    if bound > WEAK * rest and not tally.shown:
        return f"That is no assurance: {could}."
    if not bound:
        return f"So {whose}it is unlikely that any of the {rest:,}{left} is bad (95% confidence)."
    return f"So {could}, but more is unlikely (95% confidence)."


def _rounded_up(share: float) -> str:
    steps = 100 if share >= 0.1 else 1000
    return percent(math.ceil(round(share * steps, 9)) / steps)


def _uncounted(tally: "Tally") -> str:
    """Explains why the bound rests on fewer outputs than were read, or on more defects than were found."""
    findings = tally.findings
    if not tally.read or findings.complete:
        return ""
    said = []
    singled_out = findings.ranked[: findings.counted].count(Mark.SINGLED_OUT)
    if (read := findings.counted - singled_out) < (
        tally.read_by_model if tally.rests_on_model else tally.read_by_people
    ):
        said.append(f"Only what was read in the order of the random draw counts towards that: {read:,}.")
    if singled_out:
        said.append(f"It takes as bad {counted(singled_out, 'output')} sent back from the sample unjudged.")
    return " ".join(said)


def _agreement(tally: "Tally") -> str:
    if not tally.compared:
        return ""
    return f"Where both read, they agreed on {tally.agreed:,} of {tally.compared:,}."


def _tolerance(tally: "Tally") -> str:
    if tally.tolerance is None or not tally.rest:
        return ""
    tolerance = percent(tally.tolerance)
    if tally.shown:
        return f"That is within the tolerance of {tolerance}."
    if tally.ruled_out:
        return f"The tolerance is ruled out: very likely, more than {tolerance} of this batch was bad."
    more = f"{tally.to_read:,}{' more' * bool(tally.read)}"
    needed = f"To show that at most {tolerance} are bad, {more} must be read and found fine."
    if short := tally.findings.to_draw:
        return f"{needed} The sample has reached its max, so {short:,} of them must be drawn first."
    return needed
