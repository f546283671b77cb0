"""Writes the plan for what the form was told, and recognises such a plan again."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

from ruamel.yaml.scalarstring import LiteralScalarString

from coordination.plans.spec import AgentSpec, EachSpec, Plan, TableOptions
from coordination.plans.writing import dump
from coordination.rules import cells
from dashboard.pages.builder import tasks

AGENT = "agent"
LAPSES = ["refusal", "chat", "loop"]
ENDINGS = {"md": "Markdown", "txt": "Plain text", "html": "HTML"}
KINDS: dict[str, tuple[str, dict[str, Any]]] = {  # each with its label and its JSON Schema
    "text": ("Text", {"type": "string"}),
    "number": ("Number", {"type": "number"}),
    "integer": ("Whole number", {"type": "integer"}),
    "boolean": ("Yes or no", {"type": "boolean"}),
    "date": ("Date", {"type": "string", "pattern": "^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])$"}),
    "choice": ("One of these", {"type": "string"}),
    "list": ("List of texts", {"type": "array", "items": {"type": "string"}}),
}


@dataclass(frozen=True)
class Column:
    """A column of the result."""

    name: str
    kind: str
    detail: str  # the values of a choice, or else a hint for the agent

    @property
    def choices(self) -> list[str]:
        """The values, split at semicolons or, if there are none, at commas."""
        values = self.detail.split(";" if ";" in self.detail else ",")
        return list(dict.fromkeys(filter(None, map(str.strip, values))))

    def schema(self, blanks: bool) -> dict[str, Any]:
        schema = deepcopy(KINDS[self.kind][1])  # YAML would write a shared value as an alias
        if self.kind == "choice":
            schema["enum"] = [*self.choices, *[None] * blanks]
        elif self.detail:
            schema["description"] = self.detail
        if blanks:
            schema["type"] = [schema["type"], "null"]
        elif self.kind == "text":
            schema["minLength"] = 1
        return schema

    @classmethod
    def of(cls, name: str, schema: dict[str, Any], blanks: bool) -> Self:
        values = [value for value in schema.get("enum", ()) if value is not None]
        separator = "; " if any("," in value for value in values) else ", "
        detail = separator.join(values) or schema.get("description", "")
        candidates = [cls(name, kind, detail) for kind in KINDS]
        return [column for column in candidates if column.schema(blanks) == schema][0]  # noqa: RUF015


@dataclass(frozen=True)
class Recipe:
    """The form's answers: a job of one step, over a table's rows or over every file."""

    name: str
    step: str
    rows: EachSpec | None
    references: list[str]  # files that go along with every row
    task: str  # a template
    columns: list[Column]
    ending: str  # of each result, if there are no columns
    same_names: bool  # a file with that ending does not get it twice
    blanks: bool
    screened: bool
    agent: AgentSpec
    pilot: int | None
    budget: float | None
    strict: bool

    def text(self) -> str:
        return dump(self._plan())

    def _plan(self) -> dict[str, Any]:
        each: dict[str, object] = {"file": {"files": "**"}}
        reads, stem = ["{{ file }}"], "{{ file }}"
        if self.same_names and not self.columns:
            stem = f"{{{{ file.removesuffix('.{self.ending}') }}}}"
        if self.rows:
            options = self.rows.model_dump(include=set(TableOptions.model_fields), exclude_none=True)
            each = {"row": {"rows": self.rows.rows, **options}}
            reads, stem = [tasks.literal(cells.escape(path)) for path in self.references], "{{ row._key }}"
        is_block = "\n" in self.task and self.task.replace("\n", "").isprintable()
        step = {
            "id": self.step,
            "each": each,
            "pilot": self.pilot,
            "task": LiteralScalarString(self.task) if is_block else self.task,
            "reads": reads,
            "writes": f"results/{stem}.{'json' if self.columns else self.ending}",
            "checks": self._checks(),
        }
        plan = {
            "name": self.name,
            "budget": self.budget,
            "sandbox": "strict" if self.strict else None,
            "agents": {AGENT: self.agent.model_dump(exclude_defaults=True)},
            "steps": [_given(step)],
        }
        return _given(plan)

    def _checks(self) -> list[dict[str, Any]]:
        if not self.columns:
            return [{"avoids": LAPSES}] if self.screened else []
        schema = {
            "type": "object",
            "properties": {column.name: column.schema(self.blanks) for column in self.columns},
            "required": [column.name for column in self.columns],
            "additionalProperties": False,
        }
        return [{"schema": schema}]

    @classmethod
    def of(cls, plan: Plan) -> Self | None:
        """Returns the recipe that writes exactly this plan, if there is one."""
        with suppress(LookupError, ValueError, TypeError, AttributeError):  # it has some other shape
            recipe = cls._read(plan)
            task = tasks.template(tasks.typed(recipe.task), tasks.columns_in(recipe.task))
            if Plan.model_validate(recipe._plan()) == plan and (
                task == recipe.task.removesuffix(tasks.WHOLE_ROW)
            ):
                return recipe
        return None

    @classmethod
    def _read(cls, plan: Plan) -> Self:
        (step,) = plan.steps
        rows = step.each.get("row")
        schema: Any = step.checks[0].schema_ if step.checks else None
        names = schema["required"] if schema else []  # a stored plan keeps the order only there
        blanks = all("null" in schema["properties"][name]["type"] for name in names)
        columns = [Column.of(name, schema["properties"][name], blanks) for name in names]
        ending = step.writes[0].rpartition(".")[2]
        return cls(
            name=plan.name or "",
            step=step.id,
            rows=rows if isinstance(rows, EachSpec) else None,
            references=[cells.show(tasks.typed(path)) for path in step.reads] if rows else [],
            task=step.task,
            columns=columns,
            ending=ending if ending in ENDINGS else "md",
            same_names="removesuffix" in step.writes[0],
            blanks=blanks,
            screened=bool(step.checks),
            agent=plan.agents[AGENT],
            pilot=step.pilot,
            budget=plan.budget,
            strict=plan.sandbox is not None,
        )


def _given(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value not in (None, [])}
