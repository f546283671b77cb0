"""The calls that list a job's outputs, and answer their flags."""

from typing import Any, Literal, Self

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import Field, model_validator

from coordination.actions import answers, flags
from coordination.actions.screen import PATIENCE, catch_up
from coordination.actions.steering import find_job
from coordination.queries import summaries
from coordination.queries.steps import find_step
from coordination.results import listing, reports
from coordination.results.reports import Report
from coordination.review.summaries import check_for
from coordination.rules.text import storable
from dashboard.accounts import roles
from dashboard.api import shapes
from dashboard.api.auth import Token
from dashboard.pages.presenters.chosen import Chosen

router = Router(tags=["Outputs and flags"])


class Filters(shapes.Paging):
    step: str | None = None
    flagged: bool = False
    search: str = Field("", description="Text inside the output, in any case.")


class Flag(shapes.Reply):
    kind: str
    why: str


class Output(shapes.Reply):
    id: str
    step: str
    status: str
    approved: bool
    fields: dict[str, Any]
    flags: list[Flag]


class Outputs(shapes.Page):
    job: str
    outputs: list[Output]
    unscreened: int = Field(description="Outputs that a filter may have missed. Ask again until it is 0.")


class FlagsCommand(shapes.Action):
    action: Literal["fine", "redo"]
    outputs: list[int] | None = Field(None, min_length=1, description="As a group of flags gives them.")
    orders: list[str] | None = Field(None, min_length=1, description="Or else: their present outputs.")
    note: str = ""
    agent: shapes.OtherAgent = None

    @model_validator(mode="after")
    def _is_clear(self) -> Self:
        if (self.outputs is None) == (self.orders is None):
            raise ValueError("give either outputs or orders")
        if not all(0 < pk < 2**63 for pk in self.outputs or ()):
            raise ValueError("outputs holds a number that no output has")
        if (self.note or self.agent) and self.action == "fine":
            raise ValueError(f"{'a note' if self.note else 'an agent'} goes with redo")
        return self


@router.get("/jobs/{name}/outputs", response=Outputs)
def list_outputs(request: HttpRequest, name: str, filters: Query[Filters]) -> Report:
    """A page of the job's orders, each with its output's fields and flags."""
    job = find_job(name)
    orders = listing.of_step(job, filters.step)
    catch_up(job, seconds=PATIENCE, eager=True)
    unscreened = summaries.unscreened(orders).count()
    found = listing.matching(orders, flagged=filters.flagged, search=filters.search)
    ids = list(found.values_list("pk", flat=True))  # so that a search runs once
    page = list(listing.outputs(orders.filter(pk__in=ids[filters.rows()])))
    return {"job": job.name, "outputs": page, "next": filters.next(len(ids)), "unscreened": unscreened}


@router.get("/jobs/{name}/check-for-flag", auth=Token("reviewer"))
def suggest_check(request: HttpRequest, name: str, step: str, kind: str) -> Report:
    """For reviewers and operators. A `check` that only the outputs with this kind of flag fail, or null."""
    found = find_step(job := find_job(name), step)
    catch_up(job, seconds=PATIENCE, eager=True)
    return {"check": check_for(found, storable(kind))}


@router.post("/jobs/{name}/flags", response=shapes.Steered, auth=Token("reviewer"))
def answer_flags(request: HttpRequest, name: str, command: FlagsCommand) -> Report:
    """For reviewers and operators, but only an operator may redo an approved output."""
    job, actor = find_job(name), request.user.get_username()
    ids = command.outputs or flags.outputs_named(job, command.orders or ())
    if command.action == "redo":
        roles.demand(request, Chosen(job, ids).redo_role)
    if command.dry_run:
        orders, fine = flags.orders_of(job, ids), command.action == "fine"
        effect = flags.fine_effect(job, orders) if fine else flags.redo_effect(job, orders, command.agent)
        return reports.summary(job) | {"effect": reports.effect(effect)}
    if command.action == "fine":
        decision = flags.mark_fine(job, ids, actor, command.extent)
    else:
        decision = flags.redo(job, ids, actor, command.note, command.extent, agent=command.agent)
    return reports.summary(job) | {"effect": {"text": answers.report(decision)}}
