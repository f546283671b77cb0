"""Says what a search for faulty outputs looks for, and which check would keep such outputs out."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple, dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from coordination.errors import BadInput
from coordination.rules.files import canonical, digest
from coordination.rules.patterns import compile_pattern, forbidding, searched_for
from coordination.rules.text import elided, quote

LONGEST = 2000  # characters
SECONDS_PER_FILE, SECONDS_IN_ALL = 1, 10  # of matching a pattern
AROUND = 60  # characters on each side of a match

Span = tuple[int, int]


class Way(StrEnum):
    TEXT = "text"
    PATTERN = "pattern"
    COMMAND = "command"
    QUESTION = "question"


class Answer(NamedTuple):
    matches: bool | None  # None is unknown
    why: str = ""


@dataclass(frozen=True)
class Query:
    by: Way
    text: str
    absent: bool = False  # an output matches if it lacks the text or pattern
    agent: str = ""  # who is asked the question

    @property
    def id(self) -> str:
        return digest(canonical(astuple(self)))[:12]

    @property
    def runs_as_orders(self) -> bool:
        return self.by in (Way.COMMAND, Way.QUESTION)

    @property
    def check(self) -> dict[str, Any]:
        """The check, or the review question, that fails exactly the outputs which match."""
        if self.by == Way.COMMAND:
            return {"run": self.text}
        if self.by == Way.QUESTION:
            return {"review": {"agent": self.agent, "ask": f"{self.text} If so, that is a defect."}}
        text = self.text.replace("{{", '{{ "{{" }}')
        if self.by == Way.TEXT:
            return {"contains" if self.absent else "absent": [text]}
        return {"matches": text if self.absent else forbidding(text)}


class Matcher:
    """Looks for a text or a pattern as its check would: in each file, and in the case given."""

    def __init__(self, query: Query) -> None:
        self.query, self._spent = query, 0.0
        try:
            self._pattern = compile_pattern(query.text, by_line=True) if query.by == Way.PATTERN else None
        except ValueError as error:
            raise BadInput(f"{error}.") from None

    def answers(self, outputs: Iterable[Mapping[str, str]]) -> Iterator[Answer]:
        """Yields an answer for each output, which is given as its text files by path."""
        for files in outputs:
            found = filter(None, (self._reason(path, text) for path, text in files.items()))
            why = next(found, "")
            yield Answer(bool(why), why) if files else Answer(None, "It has no text file.")

    def _reason(self, path: str, text: str) -> str:
        text = searched_for(self.query.text, text)
        span = self._find(text)
        if self.query.absent:
            return "" if span else f"{path} lacks {quote(self.query.text)}."
        if not span:
            return ""
        start, end = max(span[0] - AROUND, 0), span[1] + AROUND
        passage = "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))
        line = text.count("\n", 0, span[0]) + 1
        return f"{path}, line {line:,}: {elided(passage, 300)}"

    def _find(self, text: str) -> Span | None:
        if self._pattern is None:
            at = text.find(self.query.text)
            return None if at < 0 else (at, at + len(self.query.text))
        began, left = time.thread_time(), max(SECONDS_IN_ALL - self._spent, 0)
        try:
            found = self._pattern.search(text, timeout=min(SECONDS_PER_FILE, left), concurrent=True)
        except TimeoutError:
            raise BadInput(
                f"{quote(self.query.text)} takes too long to match. Avoid nested repeats, as in (a+)+."
            ) from None
        self._spent += time.thread_time() - began
        return found.span() if found else None
