"""Turns an agent CLI's events into a log, a cost, and perhaps an early ending."""

import json
import re
from collections.abc import Callable
from typing import Any

from coordination.plans.prices import Tokens, price
from coordination.rules.limits import MB
from coordination.rules.outcomes import Ending, Outcome, Usage
from workers.agents import journal, outcomes, refusals
from workers.agents.base import Assignment
from workers.processes.runner import Stop

EVENT_BYTES = 16 * MB
# Left alone, a CLI retries a refusal for minutes. Before its first answer it gets only a little room; after
# that the wait is the worker's, which holds no slot for it. Later it may wait on, to keep its paid turns.
RETRIES = 2
RETRY_SECONDS = 10

STATUS = re.compile(r'(?:status|API Error|"code")\W{1,3}([45]\d\d)\b', re.IGNORECASE)


class Transcript:
    def __init__(
        self, assignment: Assignment, read: Callable[[Any, "Transcript"], None], sign_in: str
    ) -> None:
        self.until = Stop()  # set once there is no point in letting the CLI go on
        self.ending: Ending | None = None
        self.complaint = ""  # what it said on giving up
        self.unfinished = ""  # why its last reply was not whole, if it was not
        self.started = False  # it has printed an event
        self.worked = False  # a model has answered
        self.refused = False  # the provider has turned a request down
        self.delegated = False  # it has started a subagent whose requests it does not print
        self.uncounted = False  # what that cost could not be found out
        self.resets_in: float | None = None  # seconds, where the provider has said so
        self._assignment = assignment
        self._log = assignment.log
        self._read, self._sign_in = read, sign_in
        self._line = bytearray()
        self._streaming = False  # the log ends in the middle of a line
        self._retries, self._waited = 0, 0.0  # since its last progress
        self._spent: dict[str, Usage] = {}

    def feed(self, chunk: bytes) -> None:
        *whole, rest = chunk.split(b"\n")
        for end in whole:
            line, self._line = self._line + end, bytearray()
            self._take(line)
        if len(self._line) < EVENT_BYTES:
            self._line += rest

    def _take(self, line: bytearray) -> None:
        try:
            event = json.loads(line)
            self.started |= "type" in event
            self._read(event, self)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            self.note(line.decode(errors="replace"))  # plain text, or an event in a shape that is new to us

    def note(self, text: str) -> None:
        journal.result(self._log, text, failed=True)

    def say(self, text: str) -> None:
        self._progress()
        journal.say(self._log, text)

    def stream(self, piece: str) -> None:
        self._progress()
        self._streaming = True
        self._log.write(piece.encode(errors="replace"))

    def call(self, tool: str, arguments: object) -> None:
        self._progress()
        if self._streaming:
            self._log.write("\n")
            self._streaming = False
        journal.call(self._log, tool, arguments)

    def result(self, content: Any, failed: bool = False) -> None:
        if isinstance(content, list):
            content = "\n".join(block.get("text", "") for block in content)
        journal.result(self._log, content or "", failed)

    def _progress(self) -> None:
        self.worked, self._retries, self._waited = True, 0, 0.0

    def spend(
        self,
        key: str,
        tokens: Tokens,
        dollars: float | None = None,
        model: str | None = None,
        *,
        summed: bool = False,
    ) -> None:
        """Counts the cost of one request or, `summed`, of many. A later report under its key replaces it."""
        spec = self._assignment.spec
        if (spec.prices or dollars is None) and tokens != Tokens():
            dollars = price(spec, tokens, model, summed=summed)
        self._count(self._spent.get(key, Usage()), -1)
        self._spent[key] = Usage(dollars, tokens.input, tokens.output)
        self._count(self._spent[key], 1)
        if ending := outcomes.over_limit(self._assignment):
            self._end(ending)

    def settle(self, tokens: Tokens, dollars: float) -> None:
        """Counts the CLI's own total, in place of all that it reported on the way."""
        while self._spent:
            self._count(self._spent.popitem()[1], -1)
        self.spend("total", tokens, dollars)

    @property
    def unpriced(self) -> bool:
        """Whether some of the tokens that it has counted have no price."""
        return any(part.dollars is None and part.input_tokens for part in self._spent.values())

    def _count(self, part: Usage, sign: int) -> None:
        dollars = None if part.dollars is None else sign * part.dollars
        self._assignment.usage.add(dollars, sign * part.input_tokens, sign * part.output_tokens)

    def retrying(self, message: str, status: int | None = None, delay: float = 0) -> None:
        """Notes a refused request that the CLI will send again, and ends a CLI that would wait long."""
        self.note(message)
        self._retries += 1
        self._waited += delay or RETRY_SECONDS
        if self._retries <= RETRIES and delay <= RETRY_SECONDS:
            return
        wait = delay if delay > RETRY_SECONDS else None  # a short one is the CLI's own backoff
        ending = self.refusal(message, status, wait)
        if ending and not (ending.outcome == refusals.WAIT and self._can_wait(delay)):
            self._end(ending)

    def _can_wait(self, delay: float) -> bool:
        """Returns whether it has turns to lose, and time to spare: a timeout would count as its failure."""
        left = self._assignment.stop.remaining()
        has_time = left is None or left > 2 * max(delay, RETRY_SECONDS)
        return self.worked and has_time and self._waited <= refusals.PATIENCE

    def fail(self, message: str, status: int | None = None, retry_after: float | None = None) -> None:
        """Notes that the CLI has given up, and is about to exit."""
        self.note(message)
        self.complaint = message = self._log.mask(message)[: outcomes.TAIL]
        failure = Ending(Outcome.FAILED, f"The agent gave up: {message}", "The agent gave up")
        self.conclude(self.refusal(message, status, retry_after) or failure)

    def passed(self, limit: str, message: str) -> None:
        """Notes that the CLI stopped at one of its limits."""
        self.note(message)
        self.conclude(Ending(Outcome.FAILED, f"The agent passed {limit}: {message}", f"Passed {limit}"))

    def refusal(self, message: str, status: int | None, retry_after: float | None = None) -> Ending | None:
        """Returns an ending if the message is about the provider.

        Not every CLI gives the status as a number.
        """
        if status is None and (stated := STATUS.search(message)):
            status = int(stated[1])
        ending = refusals.judge(status, self._log.mask(message), self._sign_in, self.resets_in or retry_after)
        self.refused |= ending is not None
        return ending

    def conclude(self, ending: Ending) -> None:
        """Sets the ending, unless there is one already."""
        self.ending = self.ending or ending

    def _end(self, ending: Ending) -> None:
        self.conclude(ending)
        self.until.set(ending.cause)
