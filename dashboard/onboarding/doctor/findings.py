"""What `doctor` reports."""

from dataclasses import dataclass
from enum import StrEnum


class State(StrEnum):
    OK = "ok"
    ABSENT = "absent"  # and nothing asks for it
    WARNING = "warning"
    BROKEN = "broken"


@dataclass(frozen=True)
class Finding:
    topic: str
    name: str
    state: State
    detail: str
