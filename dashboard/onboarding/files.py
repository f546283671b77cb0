"""Writes a plan file, never over another."""

import os
from pathlib import Path

from coordination.errors import BadInput, Refused


def check_free(path: Path) -> None:
    """Refuses a path where no new file can be written.

    Call it before any question is asked or any money spent.
    """
    if os.path.lexists(path):
        raise Refused(f"{path} exists, and was left alone. Name another file with --output.")
    if not path.parent.is_dir():
        raise BadInput(f"There is no folder {path.parent} to write {path.name} in.")
    if not os.access(path.parent, os.W_OK):
        raise Refused(f"You cannot write in {path.parent.resolve()}. Name another file with --output.")


def write_new(path: Path, text: str) -> None:
    with path.open("x", encoding="utf-8") as file:
        file.write(text)


def is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"
