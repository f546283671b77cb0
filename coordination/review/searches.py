"""Finds the outputs of a step that have one kind of fault.

A text or a pattern is looked for on the spot. A command or a question gets an order for each output, and
those orders are all that is stored. Their answers reach no output, no sample and no tally.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from coordination.db.events import WAVECARD, record_event
from coordination.models import Attempt, Sample, Step
from coordination.models.orders import OrderQuerySet
from coordination.orders import transitions
from coordination.queries import cases, summaries
from coordination.review.reviewers import VERDICT_FILE
from coordination.rules.outcomes import CANNOT_START, Outcome
from coordination.rules.searches import Answer, Matcher, Query, Way
from coordination.rules.status import DROPPED, Status
from coordination.rules.text import counted, storable, trimmed

TRIAL = 20  # outputs, at most
UNJUDGED_TRIAL = 3  # enough to learn the price
WHY = 600  # characters


class Hit(NamedTuple):
    attempt_id: int
    order_id: int
    key: str
    why: str


@dataclass
class Search:
    """A search as it stands at one moment."""

    step: Step
    query: Query
    like: Attempt | None = None  # the faulty output that it starts from

    @property
    def name(self) -> str:
        return f"{self.step}:{self.query.id}"

    @cached_property
    def own_step(self) -> Step | None:
        """The step of its orders, once it has had any."""
        return self.step.job.steps.filter(name=f"{Step.Kind.SEARCH}:{self.name}").first()

    @property
    def orders(self) -> OrderQuerySet:
        orders = self.step.job.orders
        return orders.filter(step=self.own_step) if self.own_step else orders.none()

    @cached_property
    def outputs(self) -> dict[int, tuple[int, str, str]]:
        """The step's present outputs by attempt, each as its order, that order's id, and its digest."""
        orders = summaries.with_output(self.step).order_by("position")
        return {row[0]: row[1:] for row in orders.values_list("latest", "pk", "key", "latest__output")}

    @cached_property
    def answers(self) -> dict[int, Answer]:
        """By attempt. It may hold outputs that were sent back, and lacks those that were not looked at."""
        if self.query.runs_as_orders:
            return self._answers_of_orders()
        digests = {pk: output for pk, (_, _, output) in self.outputs.items()}
        digests |= {self.like.pk: self.like.output} if self.like else {}
        found = Matcher(self.query).answers(cases.texts_of(list(digests.values())))
        return dict(zip(digests, found, strict=True))

    @cached_property
    def under_way(self) -> set[int]:
        """The outputs whose orders have not ended."""
        return set(self.orders.under_way().values_list("subject", flat=True))

    @cached_property
    def matches(self) -> list[Hit]:
        return self._hits(True)

    @cached_property
    def unknown(self) -> list[Hit]:
        return self._hits(None)

    @property
    def answered(self) -> int:
        return len(self.outputs.keys() & self.answers.keys())

    @cached_property
    def judged(self) -> dict[int, bool]:
        """Whether a person found a defect, for each output that one has judged. The newest is first."""
        samples = Sample.objects.filter(attempt__order__step=self.step).exclude(verdict="").order_by("-pk")
        return {
            pk: verdict == Sample.Verdict.DEFECT for pk, verdict in samples.values_list("attempt", "verdict")
        }

    @property
    def trial(self) -> list[int]:
        """The outputs that a question is tried on first."""
        defects = [pk for pk, defect in self.judged.items() if defect]
        fine = [pk for pk, defect in self.judged.items() if not defect]
        chosen = [*self._liked, *defects[: TRIAL // 2], *fine, *defects]
        return list(dict.fromkeys(chosen))[:TRIAL] or list(self.outputs)[:UNJUDGED_TRIAL]

    @property
    def untried(self) -> bool:
        return self.query.by == Way.QUESTION and not self.answers

    @property
    def note(self) -> str:
        return note_on(self.like) if self.like else ""

    def unasked(self, *, trial: bool) -> list[int]:
        """Returns the outputs that need an order. A command is free, so it gets another go at the unknown."""
        free = self.query.by == Way.COMMAND
        settled = {pk for pk, answer in self.answers.items() if answer.matches is not None or not free}
        wanted = self.trial if trial else dict.fromkeys([*self._liked, *self.outputs])
        return [pk for pk in wanted if pk not in settled and pk not in self.under_way]

    @property
    def finds_like(self) -> Answer | None:
        return self.answers.get(self.like.pk) if self.like else None

    @cached_property
    def compared(self) -> dict[int, bool]:
        """Whether the question's answer was the person's verdict, for each output that has both."""
        both = self.judged.keys() & self.answers.keys() if self.query.by == Way.QUESTION else ()
        return {pk: self.answers[pk].matches == self.judged[pk] for pk in both}

    @property
    def sentence(self) -> str:
        """Says how many match, and claims nothing of the outputs without an answer."""
        total, answered, count = len(self.outputs), self.answered, len(self.matches)
        if not answered:
            return "" if total else f"{self.step} has no output to look at."
        said = f"{count:,} of {counted(total, 'output')} {'matches' if count == 1 else 'match'}."
        if answered < total:
            so_far = {0: "No match", 1: "1 match"}.get(count, f"{count:,} matches")
            said = f"{so_far} so far, with {answered:,} of {counted(total, 'output')} looked at."
        if self._could_not_start:
            stopped = "The command could not start, so the search stopped."
            return f"{stopped} {said}" if answered > len(self.unknown) else stopped
        return said + f" For {len(self.unknown):,} the answer is unknown." * bool(self.unknown)

    @property
    def like_sentence(self) -> str:
        if not (answer := self.finds_like):
            return ""
        if answer.matches is None:
            return "It gave no readable answer for the output that you started from."
        return f"It {'finds' if answer.matches else 'does not find'} the output that you started from."

    @property
    def agreement_sentence(self) -> str:
        if not self.compared:
            return ""
        differing = [pk for pk, agreed in self.compared.items() if not agreed]
        said = [self.answers[pk].matches for pk in differing]
        agreed, total = len(self.compared) - len(differing), counted(len(self.compared), "judged output")
        return (
            f"It agreed with you on {agreed:,} of {total}."
            + f" It passed {counted(said.count(False), 'defect')}, perhaps of another kind." * (False in said)
            + f" It matched {said.count(True):,} that you found fine." * (True in said)
            + f" It gave no readable answer on {said.count(None):,}." * (None in said)
        )

    @property
    def _liked(self) -> list[int]:
        return [self.like.pk] if self.like else []

    @property
    def _could_not_start(self) -> bool:
        stuck = self.orders.filter(status=Status.STUCK, latest__cause=CANNOT_START)
        return not self.under_way and stuck.exists()

    def _hits(self, matches: bool | None) -> list[Hit]:
        return [
            Hit(pk, order_id, key, answer.why)
            for pk, (order_id, key, _) in self.outputs.items()
            if (answer := self.answers.get(pk)) and answer.matches is matches
        ]

    def _answers_of_orders(self) -> dict[int, Answer]:
        """Reads the orders that ended by themselves. Of two for one output, the later counts."""
        ended = self.orders.filter(status__in=[Status.DONE, Status.STUCK, Status.SUPERSEDED, *DROPPED])
        fields = ("outcome", "cause", "reason", "output")
        rows = ended.order_by("pk").values_list("subject", "status", *(f"latest__{name}" for name in fields))
        answers, written = {}, {}
        for pk, status, outcome, cause, reason, output in rows:
            if outcome == Outcome.DONE:
                answers[pk], written[pk] = Answer(False), output
            elif self.query.by == Way.COMMAND and outcome == Outcome.FAILED and cause.endswith("` failed"):
                answers[pk] = Answer(True, trimmed(f"It ended {reason.removeprefix(cause).strip()}", WHY))
            elif status == Status.STUCK:
                answers[pk] = Answer(None, trimmed(reason or cause, WHY))
        if self.query.by == Way.QUESTION:
            answers |= zip(written, map(_verdict, cases.texts_of(list(written.values()))), strict=True)
        return {pk: answer for pk, answer in answers.items() if pk not in self.under_way}


def stop_if_broken(attempt: Attempt) -> bool:
    """Withdraws the rest of a search whose command could not start, and returns whether there was any."""
    order = attempt.order
    if (order.step.kind, order.status, attempt.cause) != (Step.Kind.SEARCH, Status.STUCK, CANNOT_START):
        return False
    if not (order.subject and (rest := list(order.step.orders.under_way().light()))):
        return False
    searched, command = order.subject.order.step.name, order.checks[0]["run"]
    record_event(order.job, "search.stopped", actor=WAVECARD, step=searched, text=command)
    transitions.supersede(order.job, rest)
    return True


def _verdict(files: dict[str, str]) -> Answer:
    """Reads a verdict that has passed its schema."""
    fields = json.loads(files[VERDICT_FILE].removeprefix("\N{BYTE ORDER MARK}"))
    return Answer(fields["verdict"] == Sample.Verdict.DEFECT, storable(trimmed(fields["note"], WHY)))


def note_on(output: Attempt) -> str:
    """Returns what was said to be wrong with an output: in a verdict, or when it was sent back."""
    sample = Sample.objects.filter(attempt=output).first()
    if sample and sample.defect:
        return sample.note if sample.verdict == Sample.Verdict.DEFECT else sample.model_note
    later = output.order.decisions.filter(answer__in=["redo", "retry"], at__gt=output.started_at)
    decision = later.first() if output.order.latest_id != output.pk else None
    return decision.note if decision else ""


def earlier(step: Step, most: int = 10) -> list[Query]:
    """Returns the commands and questions that were started on the step, newest first."""
    events = step.job.events.filter(kind="search.started", data__step=step.name).order_by("-seq")
    started = events.values_list("data", flat=True)
    return list(dict.fromkeys(Query(Way(d["by"]), d["text"], agent=d["agent"]) for d in started))[:most]
