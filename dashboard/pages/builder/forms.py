"""Asks for a job's task, result, agent and limits, and makes a recipe of the answers."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import PurePosixPath

from django import forms
from django.conf import settings
from django.http import QueryDict

from coordination.db import store
from coordination.errors import BadInput
from coordination.models import Job
from coordination.plans.spec import AgentSpec
from coordination.plans.spec.values import NAME_LENGTH, fold, name_from
from coordination.queries.job_names import free_job_name
from coordination.rules.text import quote, suggest
from dashboard.onboarding.doctor import State
from dashboard.pages.builder import agents, tasks
from dashboard.pages.builder.recipes import ENDINGS, KINDS, Column, Recipe
from dashboard.pages.builder.table_form import TableForm
from workers.agents import priced

SHAPES = [("table", "A table"), ("files", "One file each")]
AS_THEY_ARE = ("ending", "blanks", "screened", "budget", "strict")  # in the form as in a recipe
MOST = 1_000_000  # dollars, or orders in a pilot


def _dollars(label: str, help_text: str = "") -> forms.FloatField:
    return forms.FloatField(label=label, help_text=help_text, required=False, min_value=0, max_value=MOST)


class ColumnForm(forms.Form):
    """One column of the result. The page repeats these fields under the same names."""

    column = forms.CharField(label="Column", required=False, max_length=200)
    kind = forms.ChoiceField(label="Type", choices=[(kind, label) for kind, (label, _) in KINDS.items()])
    detail = forms.CharField(label="Hint, or the choices", required=False)

    @property
    def value(self) -> Column:
        return Column(*map(self.cleaned_data.__getitem__, self.fields))

    def clean(self) -> None:
        if self.errors:
            return
        if self.value.detail and not self.value.name:
            self.add_error("column", f"Name the column for {quote(self.value.detail)}.")
        elif self.value.name and self.value.kind == "choice" and len(self.value.choices) < 2:
            self.add_error("detail", f"List the choices of {quote(self.value.name)}, with commas between.")


class JobForm(forms.Form):
    task = forms.CharField(
        error_messages={"required": "Write the task."},
        widget=forms.Textarea({"rows": 5, "dir": "auto", "aria-labelledby": "task-title"}),
    )
    shape = forms.ChoiceField(choices=SHAPES, widget=forms.RadioSelect)
    ending = forms.ChoiceField(label="Kind of file", choices=list(ENDINGS.items()))
    blanks = forms.BooleanField(label="Allow a blank where the answer is not known", required=False)
    screened = forms.BooleanField(label="Retry refusals, small talk and repetition", required=False)
    agent = forms.CharField(error_messages={"required": "Choose an agent."})
    local_model = forms.CharField(label="Model", required=False)
    address = forms.CharField(
        label="Address",
        help_text="Ollama's is http://localhost:11434/v1",
        required=False,
        widget=forms.TextInput({"list": "servers"}),
    )
    model = forms.CharField(
        label="Provider and model", required=False, widget=forms.TextInput({"placeholder": "openai:NAME"})
    )
    price_in = _dollars("$ for a million tokens in")
    price_out = _dollars("$ for a million tokens out")
    pilot = forms.IntegerField(
        label="Pilot: try this many",
        help_text="The rest waits for your yes.",
        required=False,
        min_value=0,
        max_value=MOST,
    )
    budget = _dollars("Budget, in US dollars", "To go past it takes your yes.")
    name = forms.CharField(label="Name of the job", required=False)
    strict = forms.BooleanField(
        label="Strict sandbox: keep the agent from my other files and the network", required=False
    )

    def __init__(self, data: QueryDict, files: Mapping[str, bytes], job: Job | None) -> None:
        super().__init__(data, use_required_attribute=False)
        self.paths, self.job, self.offers = sorted(files), job, agents.offers()
        self.unoffered = agents.unoffered()
        self.table = TableForm(data, files)
        self.reading = self.table.reading
        rows = zip(*map(data.getlist, ColumnForm.base_fields), strict=False)
        answers = [dict(zip(ColumnForm.base_fields, row, strict=True)) for row in rows] or [{"kind": "text"}]
        self.columns = [ColumnForm(each, auto_id=False, use_required_attribute=False) for each in answers]
        self.fields["name"].widget.attrs["placeholder"] = self.free_name

    @cached_property
    def free_name(self) -> str:
        """A name that no job has, after the table or the folder."""
        first = PurePosixPath(self.table.source_path if self.reading else next(iter(self.paths), "job"))
        stem = name_from(first.stem if self.reading or len(first.parts) == 1 else first.parts[0])
        return free_job_name(stem[: NAME_LENGTH - 10])

    @property
    def noun(self) -> str:
        return "row" if self.reading else "file"

    @property
    def references(self) -> list[str]:
        return [path for path in self.paths if path != self.table.source_path] if self.reading else []

    @property
    def strays(self) -> list[str]:
        """A sentence for each text in brackets that is no column."""
        columns = self.reading.columns if self.reading else []
        found = tasks.strays(self.data["task"], columns) if columns else []
        return [
            f"[{name}] is no column, so it is sent as typed.{suggest(name, columns)}" for name in found[:5]
        ]

    @property
    def to_do(self) -> list[tuple[str, str]]:
        """What keeps the job from starting, each with the id of its place on the page."""
        found = [("files", text) for text in self.non_field_errors()]
        for field in [*self.table, *self]:
            named = "" if field.name in ("task", "shape", "agent") else f"{field.label}: "
            found += [(field.auto_id, f"{named}{text}") for text in field.errors]
        return [(place, str(text)) for place, text in found]

    def clean_name(self) -> str:
        if self.job:
            return self.job.name
        typed = self.cleaned_data["name"]
        if typed and Job.objects.filter(name=name_from(typed)).exists():
            raise forms.ValidationError("Another job has this name.")
        return name_from(typed) if typed else self.free_name

    def clean(self) -> None:
        if not self.paths:
            self.add_error(None, "Add a spreadsheet, or some documents.")
        elif self.table.errors or (self.reading and not self.reading.table):
            self.add_error(None, "The table cannot be read yet.")
        if self.cleaned_data.get("shape") == "table":
            for mistake in self._mistakes_in_columns():
                self.add_error("shape", mistake)
        if not self.errors.keys() & agents.FIELDS:
            try:
                self.cleaned_data["agent"] = self._agent()
            except BadInput as error:
                self.add_error("agent", str(error))

    def _mistakes_in_columns(self) -> Iterator[str]:
        yield from (str(text) for form in self.columns for texts in form.errors.values() for text in texts)
        names = [name for form in self.columns if (name := form.data.get("column", "").strip())]
        folded = list(map(fold, names))
        if not names:
            yield "Name a column of the result."
        for index, name in enumerate(names):
            if fold(name) in folded[:index]:
                yield f"Two columns are called {quote(name)}."

    def _agent(self) -> AgentSpec:
        spec = agents.chosen(self.cleaned_data)
        state, detail = agents.examine(spec)
        if state == State.BROKEN and settings.WAVECARD_EMBEDDED:  # otherwise the workers have the keys
            raise BadInput(detail)
        if self.cleaned_data.get("budget") is not None and not priced(spec):
            raise BadInput("This agent's price is not known. Give it, or empty the budget.")
        return spec

    def recipe(self) -> Recipe:
        answers, reading = self.cleaned_data, self.reading
        columns = [form.value for form in self.columns] if answers["shape"] == "table" else []
        step = answers["name"] if reading else "files"  # a file's path has the name in it already
        stems = {path.removesuffix(f".{answers['ending']}") for path in self.paths}
        return Recipe(
            step=store.plan(self.job).steps[0].id if self.job else step,  # its orders are named after it
            rows=reading.each if reading else None,
            references=self.references,
            task=tasks.template(answers["task"].replace("\r\n", "\n"), reading.columns if reading else []),
            columns=[column for column in columns if column.name],
            same_names=len(stems) == len(self.paths),  # or two results would share one
            pilot=answers["pilot"] or None,
            **{name: answers[name] for name in ("name", "agent", *AS_THEY_ARE)},
        )
