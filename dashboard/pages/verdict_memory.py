"""Remembers a preview's verdicts for the press that follows it, so that slow checks run once.

A preview always runs them afresh. If they are forgotten, or another process gets the press, so does that.
"""

from django.core.cache import cache

from coordination.actions.prepare_plan import Submission
from coordination.rules.files import canonical, digest

SECONDS = 3600


def remember(submission: Submission) -> None:
    if submission.verdicts:
        cache.set(_key(submission), submission.verdicts, SECONDS)


def recall(submission: Submission) -> None:
    submission.verdicts.update(cache.get(_key(submission), {}))


def _key(submission: Submission) -> str:
    plan, source = map(digest, submission.encoded)
    return f"verdicts:{digest(canonical([submission.name, submission.version, plan, source]))}"
