"""The routes that find the outputs which share a fault."""

from dataclasses import replace
from typing import Any, Literal

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from coordination.actions import answers, flags, searching
from coordination.actions.steering import find_job
from coordination.errors import Refused
from coordination.queries.steps import find_step
from coordination.results import reports
from coordination.results.reports import Report
from coordination.review.searches import Search
from dashboard.accounts.roles import demand
from dashboard.api import kept_checks, shapes
from dashboard.api.auth import Token
from dashboard.pages.find_others import role_for
from dashboard.pages.presenters.chosen import Chosen

router = Router(tags=["Outputs and flags"])


class SearchTerms(BaseModel):
    step: str
    by: Literal["text", "pattern", "command", "question"] = "text"
    text: str = Field(description="A command matches where it exits with any code but 0.")
    absent: bool = Field(False, description="Matches the outputs that lack the text or pattern.")
    agent: str = Field("", description="Who is asked the question. By default, the reviewer.")
    like: str = Field("", description="The id of the order with the faulty output.")


class SearchAction(shapes.Action, SearchTerms):
    action: Literal["try", "all", "stop", "redo", "keep"]
    note: str = Field("", description="For redo. By default, the note on the faulty output.")
    yes: bool = Field(False, description="For keep: agrees to redo what fails, and to pay for readings.")


class Hit(shapes.Reply):
    id: str
    output: int
    why: str


class NextAction(shapes.Effect):
    action: str


class Found(shapes.Reply):
    job: str
    step: str
    text: str
    outputs: int
    answered: int
    under_way: int = Field(description="Ask again until it is 0.")
    matches: list[Hit]
    unknown: list[Hit]
    finds_like: bool | None
    judged: int = Field(description="Outputs with both a person's verdict and the question's answer.")
    agreed: int
    check: dict[str, Any] = Field(description="What `keep` would keep.")
    next: NextAction | None = Field(description="What can be started, and its price.")


class Searched(Found):
    effect: shapes.Effect


@router.get("/jobs/{name}/find", response=Found)
def show_search(request: HttpRequest, name: str, terms: Query[SearchTerms]) -> Report:
    """Looks for a text or a pattern, or says how a command or a question stands. It starts nothing."""
    return searching.report(_search(name, terms))


@router.post("/jobs/{name}/find", response=Searched, auth=Token("reviewer"))
def act_on_search(request: HttpRequest, name: str, sent: SearchAction) -> Report:
    """For reviewers. A command takes an operator, and so does redoing an approved output."""
    search = _search(name, sent)
    effect = _act(request, search, sent)
    return searching.report(replace(search)) | {"effect": effect}


def _search(name: str, terms: SearchTerms) -> Search:
    step = find_step(find_job(name), terms.step)
    query = searching.read_query(step, terms.by, terms.text, absent=terms.absent, agent=terms.agent)
    return Search(step, query, searching.faulty_output(step, terms.like) if terms.like else None)


def _act(request: HttpRequest, search: Search, sent: SearchAction) -> Any:
    job, actor, trial = search.step.job, request.user.get_username(), sent.action == "try"
    if sent.action == "redo":
        ids, note = searching.redoing(search, sent.note)
        demand(request, Chosen(job, ids).redo_role)
        if sent.dry_run:
            return reports.effect(flags.redo_effect(job, flags.orders_of(job, ids)))
        return {"text": answers.report(flags.redo(job, ids, actor, note, sent.extent))}
    demand(request, role_for(search.query))
    if sent.action == "keep":
        same = sent.model_dump(include={"step", "yes", "dry_run", "shown"})
        check = kept_checks.NewCheck(check=searching.check_of(search), **same)
        return kept_checks.keep_check(request, job.name, check)["effect"]
    if sent.action == "stop":
        return {"text": searching.stop(search, actor, dry_run=sent.dry_run)}
    if not sent.dry_run:
        return {"text": searching.start(search, actor, trial=trial, shown=sent.extent).report}
    if (effect := searching.effect_of(search, trial=trial)).refused:
        raise Refused(effect.text)
    return reports.effect(effect)
