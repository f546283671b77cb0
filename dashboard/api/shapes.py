"""Defines what the API takes and gives. Its replies are built in `coordination.results.reports`."""

from base64 import b64decode
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field

from coordination.cards.scope import NoteFor
from coordination.errors import BadInput
from coordination.rules.effects import Extent

MOST_ROWS = 10_000
LAST_ROW = 2**31 - 1

# pydantic's own type skips what is not base64, which would damage a file without a word.
Base64 = Annotated[bytes, AfterValidator(lambda text: b64decode(b"".join(text.split()), validate=True))]
OtherAgent = Annotated[str | None, Field(description="Runs them again with this one of the plan's agents.")]


class Request(BaseModel, extra="forbid"):
    """Refuses unknown keys, so that a misspelt `orders` cannot turn an answer for some into one for all."""


class Reply(BaseModel, extra="allow"):
    """Readers must expect new keys and new values."""


class Paging(BaseModel):
    limit: int = Field(1000, ge=1, le=MOST_ROWS)
    offset: int = Field(0, ge=0, le=LAST_ROW)

    def rows(self) -> slice:
        return slice(self.offset, self.offset + self.limit)

    def next(self, total: int) -> int | None:
        return end if (end := self.offset + self.limit) < total else None


class Action(Request):
    dry_run: bool = Field(False, description="Only says what it would do.")
    shown: str | None = Field(
        None, description="An effect's `shown`. The action is refused if it would do more."
    )

    @property
    def extent(self) -> Extent | None:
        return None if self.shown is None else Extent.parse(self.shown)


class Contents(Request):
    files: dict[str, str] = Field({}, description="Text files, by path.")
    files_base64: dict[str, Base64] = Field({}, description="Other files.")

    def contents(self) -> dict[str, bytes]:
        if twice := self.files.keys() & self.files_base64.keys():
            raise BadInput(f"{min(twice)!r} is in both files and files_base64.")
        texts = {path: text.encode(errors="surrogatepass") for path, text in self.files.items()}
        return texts | self.files_base64


class Upload(Action, Contents):
    plan: str = Field(description="The plan file's text, as YAML or JSON.")
    keep_files: bool | None = Field(
        None,
        description="Adds these files to the job's own. By default, only if neither key for files is sent.",
    )
    name: str | None = Field(None, description="Overrides the plan's name.")
    yes: bool = Field(False, description="Agrees to redo the orders that changed.")
    keep: list[str] = Field([], description="Steps whose results are kept although they changed.")


class Answer(Action):
    answer: str = Field(description="yes, later, or one of the item's answers.")
    note: str = ""
    orders: list[str] | None = Field(None, min_length=1, description="Limits the answer to these.")
    note_for: NoteFor | None = Field(
        None, description="`step` also gives the note to the rest of their step."
    )
    agent: OtherAgent = None


class JobCommand(Action):
    action: Literal["pause", "resume", "cancel"]


class OrdersCommand(Action):
    action: Literal["retry", "skip", "cancel"]
    orders: list[str] = Field(min_length=1, max_length=MOST_ROWS)
    note: str = ""
    agent: OtherAgent = None


class Limits(Request):
    slots: int | None = None
    budget: float | None = Field(None, description="US dollars.")


class Job(Reply):
    job: str
    state: str = Field(description="running, waiting, paused, finished or cancelled.")
    spent: float = Field(description="US dollars.")
    unpriced: int = Field(description="Attempts whose cost is unknown.")
    budget: float | None
    slots: int
    usable_slots: int = Field(description="Fewer than `slots` if its workers or its agents have fewer.")
    slots_notice: str = Field(description="Names that limit, and any queue that no worker serves.")
    counts: dict[str, int] = Field(description="Of its orders, by status.")


class Recheck(Reply):
    text: str = Field(description="As in: 121 still pass; 3 fail; redo them for $0.15.")
    passed: int
    failed: dict[str, str] = Field(description="The reason, by the id of each order that is redone.")
    cost: float | None = Field(description="Projected, for redoing those.")
    restored: list[str] = Field(description="The ids of orders whose failed draft passes.")
    pending: int = Field(description="Outputs that the workers will check.")
    waived: int = Field(description="Waived outputs, which are not checked.")
    spared: int = Field(description="Outputs of `confirm` steps, on which no command is run.")
    readings: int = Field(description="Outputs that a changed review reads.")
    readings_cost: float | None


class Changes(Reply):
    text: str
    redone: dict[str, list[str]] = Field(description="The ids of orders, by what changed.")
    new: int
    kept: int
    restored: list[str] = Field(description="The ids of orders that get an earlier result back.")
    dropped: list[str] = Field(description="The ids of results that the plan no longer has.")
    withdrawn: list[str] = Field(description="The same, of orders without a result.")
    cost: float | None = Field(description="Projected, for the redone and new orders.")
    files: dict[str, list[str]] = Field(description="The paths that are added, changed and removed.")
    recheck: Recheck = Field(description="What changed checks make of the stored outputs.")


class Effect(Reply):
    text: str = Field(description="Which orders, what starts, what it costs and what is undone.")
    shown: str | None = Field(None, description="Send it back with the action, to bind that to this text.")


class Steered(Job):
    effect: Effect


class Submitted(Job):
    warnings: list[str]
    changes: Changes | None = Field(None, description="Only for a job that existed.")


class Estimate(Reply):
    text: str
    cost: list[float] | None = Field(description="The low and the high end, without the `unpriced` steps.")
    tokens: dict[str, dict[str, list[int]]] = Field(description="By step: both ends of `input` and `output`.")
    unpriced: list[str] = Field(description="The steps that need a pilot, or `prices`.")


class Preview(Reply):
    job: str
    warnings: list[str]
    changes: Changes
    effect: Effect
    estimate: Estimate | None = Field(description="Only where no attempt has shown the price yet.")


class Page(Reply):
    next: int | None = Field(description="The offset of the next page, if there is one.")


class Jobs(Page):
    jobs: list[Job]


class OrderRow(Reply):
    id: str
    wave: int
    status: str
    approved: bool
    attempts: int = Field(description="Used in its current round.")


class AgentShare(Reply):
    name: str
    outputs: int = Field(description="The job's present results that it made.")
    share: float = Field(description="Of all those that agents made.")
    attempts: int = Field(description="At the job's orders, that passed or failed.")
    passed: int
    spent: float = Field(description="US dollars, with its readings.")
    unpriced: int


class Status(Page, Job):
    agents: list[AgentShare] = Field(description="Empty for a job with one agent.")
    orders: list[OrderRow]


class Attempt(Reply):
    number: int
    agent: str | None
    outcome: str
    reason: str
    brief: str
    log: str
    left_out: list[str] = Field(description="The paths that ignore rules kept out of its output.")
    refused_hosts: list[str] = Field(description="The hosts that a strict sandbox kept it from.")
    sandbox: list[str] = Field(description="Sentences on those, and on what of the sandbox was not enforced.")


class Order(Reply):
    id: str
    status: str
    task: str
    attempts: list[Attempt]


class FlagExample(Reply):
    id: str
    why: str


class FlagGroup(Reply):
    kind: str
    title: str
    count: int
    orders: list[str] = Field(description="The worst first.")
    outputs: list[int] = Field(description="Send them with an answer to flags, to bind it to these outputs.")
    examples: list[FlagExample]


class CheckTest(Reply):
    step: str
    text: str
    damage: list[dict[str, str | None]] = Field(
        description="Each `kind` that was tried. `stopped_by` is built-in, command, reviewer or null."
    )
    untried: list[str] = Field(description="What else might stop the damage that got through.")
    offers: list[dict[str, Any]] = Field(description="Each `check` to add, and the damage that it `stops`.")


class Alternative(Reply):
    name: str
    answer: str = Field(description="The answer that picks it.")
    recommended: bool
    agents: list[str]
    task: str
    orders: list[str] = Field(description="The ids that the pilot's orders have under it.")
    passed: int
    passed_at_once: int
    flagged: int
    unscreened: int
    seconds: float | None = Field(description="For one order, with its retries.")
    rest_cost: float | None = Field(description="Projected, for what picking it starts.")
    redoes: int = Field(description="Results that picking it would redo.")


class Item(Reply):
    id: int
    kind: str
    state: str = Field(description="open or later.")
    orders: list[str]
    recommendation: str = Field(description="The answer that yes stands for.")
    answers: list[str]
    title: str
    advice: str = Field(description="What yes starts and costs.")
    left_out: str = Field(description="A sentence, if ignore rules kept anything out of its outputs.")
    sandbox: list[str] = Field(description="Sentences on what a strict sandbox refused, or did not enforce.")
    effects: dict[str, Effect] = Field(description="What each answer would do.")
    flags: list[FlagGroup] = Field(description="Of an accept or pilot item: at most five, the worst first.")
    unscreened: int = Field(description="Its outputs that `flags` does not cover yet.")
    check_tests: list[CheckTest] = Field(description="For each step whose pilot or first batch this is.")
    alternatives: list[Alternative] = Field(description="Of a compare item.")


class Sample(Reply):
    seed: str
    orders: list[str] = Field(description="In rank order.")


class Card(Reply):
    wave: int
    samples: list[Sample]
    items: list[Item]


class Cards(Reply):
    job: str
    cards: list[Card]


class Waiting(Reply):
    id: int
    job: str
    wave: int
    kind: str
    state: str = Field(description="open or later.")
    title: str


class Inbox(Page):
    items: list[Waiting]


class Decision(Reply):
    item: int
    answer: str = Field(description="Yes is recorded as the answer that it stood for.")
    actor: str
    effect: Effect


class Event(Reply):
    seq: int
    at: str
    kind: str
    order: str | None
    actor: str
    data: dict[str, Any]


class Events(Reply):
    events: list[Event]
    last: int = Field(description="The seq of the job's newest event.")
