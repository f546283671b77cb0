"""The records of a ledger. They are the same whether they come from the database or from a folder."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", defer_build=True)


class Step(Record):
    name: str
    kind: str
    wave: int
    current: bool
    needs: list[str]
    attempts: int
    piloting: bool
    deferred: bool
    issued_from: list[str] | None
    problem: str


class Job(Record):
    format: Literal[1, 2]
    name: str
    plan: str
    source: str
    seed: str
    paused: bool
    cancelled: bool
    spent: float
    seq: int
    head: str
    steps: list[Step]


class Order(Record):
    id: str
    serial: int  # an id can pass to another order when the plan changes, and this cannot
    step: str
    status: str
    approved: bool
    task: str
    variables: dict[str, Any]
    needs: list[str]
    reads: list[str]
    writes: list[str]
    checks: list[dict[str, Any]]
    guarded: list[str]
    allow_unchanged: bool
    confirm: bool
    digest: str
    position: int
    pilot: bool
    parent: int | None
    round: int
    dropped_by: int | None
    confirmed: bool
    superseded: bool
    shared: bool
    turn: int | None
    latest: int | None


class Attempt(Record):
    id: int
    order: int
    number: int
    round: int
    by: str
    outcome: str
    reason: str
    cost: float | None
    score: float | None
    bases: list[str]
    brief: str
    log: str
    output: str
    approval: int | None
    marked_fine: int | None = None  # format 1 has none
    agent: str | None = None  # nor this
    cost_partial: bool = False  # nor this


class Check(Record):
    attempt: int
    kind: str
    passed: bool
    reason: str
    order_digest: str
    output: str


class Batch(Record):
    id: int
    wave: int
    seed: str
    drawn: int
    members: dict[str, list[int | str]]  # per order: its attempt, and its step if that has `each`


class Sample(Record):
    batch: int | None  # none, if a person judged it without its being drawn
    order: str
    attempt: int
    verdict: str
    note: str
    reader: str
    model_verdict: str
    model_note: str
    model_reader: str


class Item(Record):
    id: int
    kind: str
    wave: int
    state: str
    title: str
    detail: str
    recommendation: str
    advice: str
    orders: list[str]


class Decision(Record):
    id: int
    item: int | None
    answer: str
    note: str
    actor: str
    read: int | None


class Note(Record):
    """A message, a note or a skill."""

    id: int
    kind: str
    topic: str
    author: str
    to: str
    body: str
    paths: list[str]


class Event(Record):
    seq: int
    at: str
    kind: str
    order: str | None
    actor: str
    data: dict[str, Any]
    hash: str


# Given digests by their place in the folder, the bytes that are kept for each place. It skips the missing.
Fetch = Callable[[Mapping[str, str]], Iterator[tuple[str, bytes]]]


@dataclass(frozen=True)
class Ledger:
    job: Job
    orders: list[Order]
    attempts: list[Attempt]
    checks: list[Check]
    batches: list[Batch]
    samples: list[Sample]
    items: list[Item]
    decisions: list[Decision]
    notes: list[Note]
    events: list[Event]
    fetch: Fetch
