"""Composes the brief: the text that an attempt starts from. The agent needs no other memory."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

from coordination.rules.cells import show
from coordination.rules.patterns import forbidden_by
from coordination.rules.text import elided, exact, some, trimmed

NEWEST_REASON = 6000  # characters
OLDER_REASON = 1000
LISTED_PATHS = 100
SECTIONS = 32_000  # all of them together
AVOIDED = {
    "refusal": "is not a refusal",
    "chat": "has no chat before or after the work",
    "elision": "has no remark in place of a part",
    "loop": "does not repeat itself",
    "copy": "is not a copy of {source}",
}


class Section(NamedTuple):
    """A part that only some jobs have, and the tools that go with it."""

    title: str
    text: str
    tools: Sequence[str] = ()


class BriefParts(NamedTuple):
    """A brief in pieces, with what is the same for all the orders of its step first."""

    role: str
    shared_task: str  # the task's first lines, in which its template has no variable
    own_task: str
    rest: str
    is_one_of_many: bool

    @property
    def task(self) -> str:
        return self.shared_task + self.own_task


@dataclass(frozen=True)
class Brief:
    key: str
    task: str
    writes: Sequence[str]
    reads: Sequence[str] = ()
    checks: Sequence[Mapping[str, Any]] = ()
    instructions: str = ""
    failures: Sequence[tuple[int, str]] = ()  # an attempt's number and its reason, newest first
    reopened: str = ""  # why this round was opened
    notes: Sequence[str] = ()  # from people, newest first
    missing: Sequence[str] = ()  # skipped orders of the steps that it needs
    draft: str = ""  # the digest of the last output that was not kept
    carried: Sequence[str] = ()  # outputs that are in its workbench already, as if it had written them
    sections: Sequence[Section] = ()
    tools: Collection[str] | None = None  # those that it is told about; None is all
    manual: str = ""  # how this kind of agent calls them

    @property
    def reason(self) -> str:
        """Why the order runs again, short enough for an environment variable."""
        failure = self.failures[0][1] if self.failures else ""
        parts = [trimmed(failure, NEWEST_REASON), self.reopened, *self.notes[:3]]
        return "\n\n".join(trimmed(part, NEWEST_REASON + 100) for part in parts if part)

    @property
    def text(self) -> str:
        return "\n\n".join(self._sections()) + "\n"

    def in_parts(self, template: str | None) -> BriefParts:
        """Returns the brief in pieces. `template` is the task of a step with many orders."""
        task = self.task.strip()
        lines = zip(task.splitlines(True), (template or "").strip().splitlines(True), strict=False)
        shared = "".join(line for line, _ in takewhile(lambda pair: pair[0] == pair[1], lines))
        rest = "\n\n".join([*self._history(), f"# Order {self.key}", *self._terms()]) + "\n"
        return BriefParts(self._role(), shared, task[len(shared) :], rest, template is not None)

    def _sections(self) -> Iterator[str]:
        yield from self._history()
        if self.instructions:
            yield self._role()
        yield f"# Order {self.key}\n\n{self.task.strip()}"
        yield from self._terms()

    def _role(self) -> str:
        return f"# Your role\n\n{self.instructions.strip()}" if self.instructions else ""

    def _history(self) -> Iterator[str]:
        if self.failures:
            yield "# Why earlier attempts failed"
            for age, (number, reason) in enumerate(self.failures):
                yield f"Attempt {number}:\n{trimmed(reason, OLDER_REASON if age else NEWEST_REASON)}"
        if self.reopened:
            yield f"# Why this order runs again\n\n{trimmed(self.reopened, NEWEST_REASON)}"
        if self.notes:
            yield "# Notes from the person in charge"
            yield from self.notes
        if self.draft:
            yield "The files of the last draft are in $WAVECARD_SCRATCH/draft/, under their own paths."

    def _terms(self) -> Iterator[str]:
        if self.reads:
            yield f"# Read\n\n{_paths(self.reads)}"
        if self.missing:
            yield f"These orders were skipped, so their files are missing: {some(self.missing, 20)}."
        if self.writes:
            yield "# Write\n\nChange only these paths. Any other change fails the attempt."
            yield _paths(self.writes)
        else:
            yield "# Write\n\nChange no file. Any change fails the attempt."
        if self.checks:
            yield "# What counts as done\n\n" + "\n".join(f"- {describe(check)}" for check in self.checks)
        yield from _fitting(self.sections)
        if self.manual:
            yield self.manual.strip()


def _fitting(sections: Sequence[Section]) -> Iterator[str]:
    """Yields the sections that fit the size limit, and then a line that names the rest."""
    room, left_out = SECTIONS, []
    for section in sections:
        text = trimmed(section.text, SECTIONS // 4)
        if len(text) > room:
            left_out.append(section.title)
        else:
            room -= len(text)
            yield f"# {section.title}\n\n{text}"
    if left_out:
        yield f"Left out, to keep this brief short: {some(left_out, 20)}."


def _paths(patterns: Sequence[str]) -> str:
    lines = [f"- {show(pattern)}" for pattern in patterns[:LISTED_PATHS]]
    if len(patterns) > LISTED_PATHS:
        lines.append(f"- and {len(patterns) - LISTED_PATHS:,} more")
    return "\n".join(lines)


def describe(check: Mapping[str, Any]) -> str:
    """Describes one check in a sentence."""
    subject = show(check["file"]) if check.get("file") else "Each file"
    if command := check.get("run"):
        return f"This command exits 0: {command}"
    if (schema := check.get("schema")) is not None:
        return (
            f"{subject} is JSON that fits the schema {schema if isinstance(schema, str) else _json(schema)}"
        )
    if texts := check.get("contains"):
        return f"{subject} contains {', '.join(map(_json, texts))}"
    if texts := check.get("absent"):
        return f"{subject} does not contain {', '.join(map(_json, texts))}"
    if pattern := check.get("matches"):
        if forbidden := forbidden_by(pattern):
            return f"{subject} has nothing that matches the regular expression {forbidden}"
        return f"{subject} matches the regular expression {pattern}"
    if words := check.get("words"):
        return f"{subject} has {_bounds(words)} words"
    return _describe_comparison(check)


def _describe_comparison(check: Mapping[str, Any]) -> str:
    source = show(check.get("input", "its input"))
    if "input_text" in check:
        source = f"the text {_json(elided(check['input_text'], 80))}"
    demands = []
    if ratio := check.get("length_ratio"):
        demands.append(f"is {_bounds(ratio)} times as long as {source}")
    if parts := check.get("keeps"):
        demands.append(f"keeps the {', '.join(parts).replace('-', ' ')} of {source}")
    demands += [AVOIDED[lapse].format(source=source) for lapse in check.get("avoids", ())]
    return f"{show(check.get('file', 'The output'))} {'; '.join(demands)}"


def _bounds(bounds: Mapping[str, float]) -> str:
    ends = {"at least": bounds.get("min"), "at most": bounds.get("max")}
    return " and ".join(f"{end} {exact(number)}" for end, number in ends.items() if number is not None)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
