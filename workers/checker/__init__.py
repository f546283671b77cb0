"""Checks an output: the self-check in an agent's workbench, and the re-check on a clean tree."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, Self

from coordination.models import Order
from coordination.plans.spec import CheckSpec
from coordination.rules.cells import Cell, show
from coordination.rules.decoding import NotText, decode
from coordination.rules.files import Change, Read, Tree, digest
from coordination.rules.outcomes import STRAYED, UNSTORABLE, Verdict
from coordination.rules.text import elided, some
from workers.checker import commands, comparisons, texts
from workers.checker.subject import Failure, Subject, listed
from workers.processes.runner import Exit
from workers.workbench import Draft, Workbench

Shell = Callable[[str], tuple[Exit, str]]  # runs a command in the workbench; its output comes masked

REASON = 16_000  # characters
FAILURES_PER_CHECK = 10
SMALL = 16_000  # bytes
NO_BYTES = digest(b"")
NOT_TEXT = "The output is not text"


@dataclass(frozen=True)
class Terms:
    """What counts as done."""

    cell: Cell
    checks: Sequence[CheckSpec] = ()
    guarded: Sequence[str] = ()  # the files that the checks name
    allow_unchanged: bool = False
    partial: bool = False  # more is to come, so no file need be there yet
    reads: Sequence[str] = ()  # these three give the input that a check compares with
    variables: Mapping[str, Any] = field(default_factory=dict)
    task: str = ""

    @classmethod
    def of(cls, order: Order) -> Self:
        checks = [_parsed(json.dumps(check)) for check in order.checks]
        return cls(
            order.cell,
            checks,
            order.guarded,
            order.allow_unchanged,
            reads=order.reads,
            variables=order.variables,
            task=order.task,
        )


@lru_cache(maxsize=256)
def _parsed(check: str) -> CheckSpec:
    """Returns the check that this JSON spells. Orders share most, and a schema is slow to validate."""
    return CheckSpec.model_validate(json.loads(check))


def check(bench: Workbench, draft: Draft, terms: Terms, shell: Shell) -> Verdict:
    """Reports every failure, under the cause of the first. The draft may have been laid, or not.

    Only `run` checks look at the folder. All else is judged from stored bytes.
    """
    subject = Subject(bench.tree, draft.changes, terms.cell, bench.cache.read)
    return _judge(subject, draft, terms, partial(_check_command, bench, draft, subject, shell))


def check_built_in(tree: Tree, changes: Sequence[Change], terms: Terms, read: Read) -> Verdict:
    """Like `check`, but passes over the commands, and so needs no workbench."""
    subject = Subject(tree, changes, terms.cell, read)
    return _judge(subject, Draft(tuple(changes)), terms, lambda command, guarded: [])


def _judge(
    subject: Subject, draft: Draft, terms: Terms, run: Callable[[str, Sequence[str]], list[Failure]]
) -> Verdict:
    guarded = [path for path in terms.guarded if subject.before(path) and not terms.cell.names(path)]
    failures = [*_check_cell(draft, subject, guarded), *_check_presence(draft, subject, terms)]
    for spec in terms.checks:
        if spec.compares:
            failures += _compare(spec, subject, terms, already_failed=bool(failures))
        elif spec.run is None:
            failures += _check_files(spec, subject, already_failed=bool(failures))
        elif spec.file is not None and not subject.files(spec.file):
            failures += _check_nothing(spec, subject)
        else:
            failures += run(spec.run, guarded)
    failures = [failure for failure in failures if failure.broken] or failures
    if not failures:
        return Verdict(passed=True)
    reasons = dict.fromkeys(failure.reason for failure in failures)
    share = max(REASON // len(reasons), 400)
    reason = elided("\n\n".join(elided(each, share) for each in reasons), REASON)
    # JSON can spell a NUL and half a surrogate pair, and no database can store them.
    reason = reason.encode(errors="backslashreplace").decode().replace("\0", "\\0")
    return Verdict(False, reason, failures[0].cause, failures[0].broken)


def _check_cell(draft: Draft, subject: Subject, guarded: Sequence[str]) -> Iterator[Failure]:
    if draft.strays:
        cell = [show(pattern) for pattern in subject.cell.patterns]
        allowed = f"It may write only:{listed(cell)}" if cell else "It may write nothing."
        reason = f"The order changed files outside its cell:{listed(draft.strays)}\n{allowed}"
        yield Failure(STRAYED, reason)
    if draft.problems:
        reason = f"The output cannot be handed in:{listed(draft.problems)}"
        yield Failure(UNSTORABLE, reason)
    if touched := [path for path in guarded if path in subject.changes]:
        reason = f"The checks use these files, so they must stay as they were:{listed(touched)}"
        yield Failure("Changed a file that its checks use", reason)


def _check_presence(draft: Draft, subject: Subject, terms: Terms) -> Iterator[Failure]:
    if terms.partial or (terms.allow_unchanged and not draft.changes):
        return
    hollow = all(change.before is None and change.after == NO_BYTES for change in draft.changes)
    if hollow and not terms.allow_unchanged and not draft.problems:
        what = "holds only empty files" if draft.changes else "is empty: no file in the cell was changed"
        cell = [show(pattern) for pattern in terms.cell.patterns]
        ignored = f"\nThese are ignored, so they do not count:{listed(draft.left_out)}" * bool(draft.left_out)
        yield Failure("Wrote nothing", f"The output {what}. The order is to write:{listed(cell)}{ignored}")
    elif missing := [
        path for path in terms.cell.literals if not subject.after(path) and not subject.before(path)
    ]:
        yield Failure("Left out a file", f"These files must exist, and do not:{listed(missing)}")


def _check_files(spec: CheckSpec, subject: Subject, *, already_failed: bool) -> list[Failure]:
    """Runs a check that reads the output's files, which it takes from their stored bytes."""
    schema = None
    if spec.schema_ is not None:
        from workers.checker.schemas import Schema  # jsonschema is slow to import

        schema = Schema(spec.schema_, subject)
        if faults := list(schema.faults()):
            return faults
    paths = subject.files(spec.file)
    if not paths:
        return [] if already_failed else list(_check_nothing(spec, subject))
    failures: list[Failure] = []
    for number, path in enumerate(paths, 1):
        try:
            text = _text(subject.content(path))
        except NotText as error:
            failures.append(Failure(NOT_TEXT, f"A check cannot read {path}. {error}"))
        else:
            failures += texts.check_text(spec, path, text)
            failures += schema.check(path, text) if schema else ()
        slow = failures and failures[-1] == texts.too_slow(path)
        if (slow or len(failures) >= FAILURES_PER_CHECK) and number < len(paths):
            return [*failures, Failure("", f"That check stopped with {len(paths) - number:,} files to go.")]
    return failures


def _text(data: bytes) -> str:
    """Returns a file's text. Each check reads it, twice, and finding its encoding costs more than most."""
    return (_decode_small if len(data) <= SMALL else decode)(data).text


_decode_small = lru_cache(maxsize=256)(decode)
_preloading = threading.Lock()


def preload() -> None:
    """Has chardet load its tables. Slots whose first outputs come together would each do that."""
    with _preloading:
        _decode_small(b'{"a": "text"}')


def _compare(spec: CheckSpec, subject: Subject, terms: Terms, *, already_failed: bool) -> list[Failure]:
    """Runs a check that holds the output's text files, taken together, against its input."""
    if not subject.changes:  # whether that will do is for `allow_unchanged` to say
        return []
    if not (paths := subject.files(spec.file)):
        return [] if already_failed else list(_check_nothing(spec, subject))
    case = comparisons.case_of(spec, subject, terms.reads, terms.variables, terms.task)
    if not case.outputs:
        return [Failure(NOT_TEXT, f"A check cannot read {some(paths)}. This is not text.")]
    return list(comparisons.compare(spec, case))


def _check_nothing(spec: CheckSpec, subject: Subject) -> Iterator[Failure]:
    """Fails a check that has no file to read.

    Deleting a file, or not writing it, is no way to pass a check on what it must hold.
    """
    demands = spec.absent is None
    if demands and spec.file is not None:
        yield Failure("Left out a file", f"A check reads {show(spec.file)}, and there is no such file.")
    elif demands and subject.changes:
        yield Failure("Left out a file", "A check reads the output, and that only deletes files.")


def _check_command(
    bench: Workbench, draft: Draft, subject: Subject, shell: Shell, command: str, guarded: Sequence[str]
) -> list[Failure]:
    try:
        for path in guarded:  # for each command: the one before may have run the output's code
            try:
                bench.put(path, subject.before(path))
            except (NotADirectoryError, IsADirectoryError, PermissionError) as error:
                reason = f"A check uses {path}, and that cannot be put back: {error.strerror}."
                return [Failure("Changed a file that its checks use", reason)]
        ended, output = shell(command)
    finally:
        for path in subject.changes.keys() & guarded:  # the agent may still be at work on these
            with suppress(OSError):
                bench.put(path, subject.after(path))
    failures = commands.judge(command, ended, output, subject, guarded, bench.path)
    # What the check lacks may be something that a stray write took away.
    return [failure for failure in failures if not (failure.broken and draft.strays and not ended.missing)]
