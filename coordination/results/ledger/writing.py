"""Writes a job's ledger into a folder that holds nothing of anyone else's."""

import shutil
from pathlib import Path

from coordination.errors import BadInput, Refused
from coordination.models import Job
from coordination.results.ledger import database, folders, layout
from coordination.results.ledger.records import Ledger

PARTIAL = ".wavecard-partial"


def write_ledger(job: Job, folder: Path) -> Ledger:
    """Writes the job's ledger, and returns it. An earlier one is replaced only once the new one is whole."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot write a ledger to {folder}: {error.strerror}.") from error
    partial = folder / PARTIAL
    shutil.rmtree(partial, ignore_errors=True)
    ledger = database.load(job)
    if old := [path for path in folder.iterdir() if path.name not in folders.FOREIGN]:
        _ensure_replaceable(folder, ledger)
    try:
        for place, data in folders.files(ledger):
            (partial / place).parent.mkdir(parents=True, exist_ok=True)
            (partial / place).write_bytes(data)
        (partial / "old").mkdir()
        new = [path for path in partial.iterdir() if path.name != "old"]
        for path in old:
            path.rename(partial / "old" / path.name)
        for path in new:
            path.rename(folder / path.name)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return ledger


def _ensure_replaceable(folder: Path, ledger: Ledger) -> None:
    """Raises Refused unless the folder is an unchanged, earlier ledger of the same job."""
    advice = "Nothing was written. Name a new or empty folder."
    if not (folder / layout.HEADER).is_file():
        raise Refused(f"{folder} is not empty, and is not a ledger. {advice}")
    earlier = folders.Reader(folder)
    if faults := earlier.verify():
        raise Refused(f"The ledger in {folder} is not as it was written. {faults[0]} {advice}")
    if earlier.ledger and earlier.ledger.job.head not in {event.hash for event in ledger.events}:
        raise Refused(f"{folder} holds the ledger of another job, or of another history. {advice}")
