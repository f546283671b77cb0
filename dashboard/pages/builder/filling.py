"""Fills in the form: with what is set already, or from a job's plan."""

from collections.abc import Mapping
from dataclasses import astuple
from typing import Any

from django.http import QueryDict

from coordination.db import store
from coordination.models import Job
from coordination.plans.spec import Plan
from coordination.rules.text import exact
from dashboard.pages.builder import agents, tasks
from dashboard.pages.builder.forms import AS_THEY_ARE, ColumnForm
from dashboard.pages.builder.inputs import EACH_FILE
from dashboard.pages.builder.recipes import AGENT, Recipe
from dashboard.pages.builder.wording import OPTIONS

RECENT = 10  # jobs


def first_fields() -> QueryDict:
    """Returns the fields of an empty form."""
    answers: dict[str, object] = {"task": "", "shape": "table", "ending": "md", "pilot": 5, "budget": 5}
    answers["agent"] = next((offer.value for offer in agents.offers()), None)
    return _as_sent(answers | _last_local_model() | dict.fromkeys(["blanks", "screened", "strict"], True))


def _last_local_model() -> dict[str, Any]:
    """Returns the answers that name the local model of a recent job, if one had any."""
    specs = (store.plan(job).agents.get(AGENT) for job in Job.objects.order_by("-pk")[:RECENT])
    return next(filter(None, (agents.answers_for(spec) for spec in specs if spec and spec.base_url)), {})


def fields_of(plan: Plan, *, same_files: bool) -> QueryDict | None:
    """Returns the fields that give this plan, or None if the form cannot say all of it."""
    if not (recipe := Recipe.of(plan)) or not (agent := agents.answers_for(recipe.agent)):
        return None
    answers: dict[str, Any] = agent | {name: getattr(recipe, name) for name in ("pilot", *AS_THEY_ARE)}
    answers |= {"task": tasks.typed(recipe.task), "shape": "table" if recipe.columns else "files"}
    if same_files:
        options = recipe.rows.model_dump(include=set(OPTIONS)) if recipe.rows else {}
        answers |= options | {"source": recipe.rows.rows if recipe.rows else EACH_FILE}
        answers |= {"key": options.get("key") or ""}
        answers |= {"delimiter": "tab"} if options.get("delimiter") == "\t" else {}
    fields = _as_sent(answers)
    for column in recipe.columns:
        fields.update(dict(zip(ColumnForm.base_fields, astuple(column), strict=True)))
    return fields


def _as_sent(answers: Mapping[str, object]) -> QueryDict:
    fields = QueryDict(mutable=True)
    for name, value in answers.items():
        if value is not None and value is not False:
            fields[name] = exact(value) if isinstance(value, float) else str(value)
    return fields
