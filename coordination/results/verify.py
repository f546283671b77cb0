"""Whether a job's statuses, samples and history follow from its evidence. Each gives the faults."""

import os
from pathlib import Path

from coordination.models import Job
from coordination.results.ledger import database, folders, layout, verifier


def verify_job(job: Job) -> list[str]:
    """It reads one moment of the job, which may be running."""
    ledger = database.load(job)
    return list(verifier.find(ledger, layout.contents(ledger)))


def verify_folder(folder: Path) -> list[str]:
    """It touches no database."""
    return folders.Reader(folder).verify()


def is_ledger(folder: Path) -> bool:
    """Also one that has lost its header."""
    return any(os.path.exists(folder / name) for name in (layout.HEADER, "events.jsonl"))
