"""Reads a file into a validated plan that still knows its lines."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from coordination.plans.errors import BadLine, Location, Mistake, PlanError, Problem
from coordination.plans.formats.documents import TOO_LARGE, Node, parse
from coordination.plans.formats.encodings import SAVE_THE_PLAN, decode_plan
from coordination.plans.spec import Plan
from coordination.plans.spec.values import name_from
from coordination.rules import files, limits
from coordination.rules.text import quote

MOST_PROBLEMS = 20
EXPECTED = {
    "string_type": "a text (one that holds ': ' needs quotes)",
    "list_type": "a list",
    "dict_type": "a mapping of names to values",
    "model_type": "a mapping of keys to values",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "float_parsing": "a number, such as 2.50",
    "float_type": "a number, such as 2.50",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
}


@dataclass(frozen=True)
class PlanFile:
    """A plan and where it came from. A stored plan has no `document`, and its errors have no line."""

    plan: Plan
    path: Path
    document: Node | None = field(default=None, repr=False, compare=False)
    warnings: list[str] = field(default_factory=list, compare=False)
    plain: bool = False  # its job's source is read as 0.1.0 did

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def name(self) -> str:
        return self.plan.name or name_from(self.path.stem)

    @property
    def digest(self) -> str:
        return files.digest(files.canonical(self.plan.dump()))

    @property
    def source(self) -> Path:
        given = self.plan.source.git or self.plan.source.path or "."
        return Path(os.path.realpath(self.folder / os.path.expanduser(given)))

    def error(self, location: Location, cause: str) -> PlanError:
        line = self.document.line_of(location) if self.document else None
        return PlanError(Problem(str(self.path), line, cause))

    @contextmanager
    def placing_mistakes(self) -> Iterator[None]:
        """Turns a Mistake from within into a PlanError with the file and the line."""
        try:
            yield
        except Mistake as mistake:
            raise self.error(mistake.location, str(mistake)) from None


def read_plan(path: Path) -> PlanFile:
    path = Path(os.path.realpath(path.parent), path.name)
    try:
        with path.open("rb") as stream:
            data = stream.read(limits.PLAN_BYTES + 1)
        if len(data) > limits.PLAN_BYTES:
            raise BadLine(TOO_LARGE, data.count(b"\n") + 1)
        decoded = decode_plan(data)
        document = parse(decoded.text, is_json=path.suffix.lower() == ".json")
    except OSError as error:
        raise PlanError(Problem(str(path), None, f"The plan cannot be read: {error.strerror}.")) from None
    except BadLine as error:
        raise PlanError(Problem(str(path), error.line, str(error))) from None
    warnings = [] if decoded.sure else [f"{path.name}: {decoded.doubt} {SAVE_THE_PLAN}"]
    try:
        return PlanFile(Plan.model_validate(document.data()), path, document, warnings)
    except ValidationError as error:
        found = map(explain, error.errors(include_url=False)[:MOST_PROBLEMS])
        problems = [Problem(str(path), document.line_of(location), cause) for location, cause in found]
        raise PlanError(*sorted(problems, key=lambda problem: problem.line or 0)) from None


def explain(error: ErrorDetails) -> tuple[Location, str]:
    """Returns the location of one of pydantic's errors, and its cause in plain words."""
    location = error["loc"]
    keys = [part for part in location if isinstance(part, str) and not part.startswith("[")]
    subject = keys[-1] if keys else "The plan"
    match error["type"]:
        case "value_error":
            cause = error["ctx"]["error"]
            if isinstance(cause, Mistake):
                return (*location, *cause.location), str(cause)
            return location, f"{subject}: {cause}"
        case "missing":
            return location, f"The key {subject!r} is missing, or has no value."
        case "too_short" | "string_too_short":
            return location, f"{subject} must not be empty."
    if location and isinstance(location[-1], int):
        subject = f"Each entry of {subject}"
    wanted = EXPECTED.get(error["type"]) or error["msg"].removeprefix("Input should be ")
    found = f", not {quote(error['input'])}" if isinstance(error["input"], str) else ""
    return location, f"{subject} must be {wanted}{found}."
