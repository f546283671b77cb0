"""Checks that a job's statuses, samples and history follow from its evidence."""

import os
from pathlib import Path

from coordination.models import Job
from coordination.results.ledger import database, folders, layout, verifier


def verify_job(job: Job) -> list[str]:
    """Returns the faults of a job in the database. It reads one moment, so the job may be running."""
    ledger = database.load(job)
    return list(verifier.find(ledger, layout.contents(ledger)))


def verify_folder(folder: Path) -> list[str]:
    """Returns the faults of a ledger's folder, without touching a database."""
    return folders.Reader(folder).verify()


def is_ledger(folder: Path) -> bool:
    """Returns whether the folder is a ledger, even one that has lost its header."""
    return any(os.path.exists(folder / name) for name in (layout.HEADER, "events.jsonl"))
