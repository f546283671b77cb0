"""Runs the checks that hold an output against its input. They use the rules of the flags."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from coordination.documents import is_background, read_inputs
from coordination.plans.spec import CheckSpec, LengthRatio
from coordination.rules import links
from coordination.rules.inputs import as_texts, has_row, own_reads
from coordination.rules.text import elided, some
from coordination.screening import Case
from coordination.screening.parts import lost
from coordination.screening.signs import SIGNS
from workers.checker.subject import Failure, Subject, listed

NO_INPUT = Failure(
    "A check has no input to compare with",
    "A check compares the output with its input, and this order has no input that is text. "
    "Name one in the plan, with the check's `input` or `input_text`.",
)
LAPSES = {  # each with its cause, and what its reason says of the file
    "refusal": ("The output is a refusal", "refuses the task"),
    "chat": ("The output has chat around the work", "must hold only the work, and has chat"),
    "elision": ("The output leaves a part out", "has a remark in place of a part"),
    "loop": ("The output loops", "repeats itself"),
    "copy": ("The output is its input, unchanged", "is the input, left as it was"),
}


def case_of(
    spec: CheckSpec, subject: Subject, reads: Sequence[str], variables: Mapping[str, Any], task: str
) -> Case:
    """Returns the files that the check tests, with the input that it names or else the order's own."""
    paths = subject.files(spec.file)
    outputs = as_texts((path, subject.content(path)) for path in paths)
    if spec.input_text is not None:
        return Case(outputs, {"input_text": spec.input_text})
    own = [*own_reads(reads, subject.given), *(paths if spec.file else sorted(subject.changes))]
    wanted = subject.given(spec.input) if spec.input else own
    files = [(path, subject.read(name)) for path, name in links.followed(wanted, subject.before).items()]
    if spec.input:
        return Case(outputs, read_inputs(files).texts)
    given = read_inputs((path, data) for path, data in files if not is_background(path, len(data)))
    return Case(outputs, given.texts, variables, task, scans=given.scans)


def compare(spec: CheckSpec, case: Case) -> Iterator[Failure]:
    name = some(case.outputs)
    if spec.needs_input and case.own_scan and not case.source:
        reason = (
            f"A check compares the output with {case.own_scan}, which is a scan or an image, with no text."
        )
        yield Failure(NO_INPUT.cause, reason)
        return
    if spec.needs_input and not (case.inputs or has_row(case.variables)):
        yield NO_INPUT
        return
    for lapse in spec.avoids or ():
        if words := SIGNS[lapse](case.source, case.output):
            cause, fault = LAPSES[lapse]
            yield Failure(cause, f"{name} {fault}: `{elided(words, 300)}`")
    if spec.length_ratio and case.source:
        yield from _check_length(spec.length_ratio, name, case)
    for part in spec.keeps or ():
        if gone := [f"`{elided(each, 300)}`" for each in lost(part, case.source, case.output)]:
            what = part.replace("-", " ")
            reason = f"{name} must keep the {what} of its input, and lacks {len(gone):,}:{listed(gone)}"
            yield Failure(f"The output lost {what}", reason)


def _check_length(bounds: LengthRatio, name: str, case: Case) -> Iterator[Failure]:
    length, given = len(case.output), len(case.source)
    found = f"{name} has {length:,} characters, {length / given:.2f} times the {given:,} of its input"
    if bounds.min is not None and length / given < bounds.min:
        yield Failure("Too short for its input", f"{found}, and needs at least {bounds.min:g} times.")
    if bounds.max is not None and length / given > bounds.max:
        yield Failure("Too long for its input", f"{found}, and may have at most {bounds.max:g} times.")
