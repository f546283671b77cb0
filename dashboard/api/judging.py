"""The calls that list a job's samples, draw more of one, and record a verdict."""

from typing import Literal

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from coordination.actions import answers, judging, steering
from coordination.cards.scope import NoteFor
from coordination.results import reports, samples
from coordination.results.reports import Report
from dashboard.api.auth import Token
from dashboard.api.shapes import Action, Effect, Reply

router = Router(tags=["Samples"])


class Verdict(Action):
    order: str
    verdict: Literal["fine", "defect"]
    note: str = Field("", description="A defect needs one.")
    note_for: NoteFor = Field(NoteFor.ORDERS, description="`step` also gives it to the rest of the step.")
    attempt: int | None = Field(
        None, description="The number of the attempt that was read. A newer gives 409."
    )


class Draw(Action):
    size: int = Field(ge=1, description="How large the sample is to be.")


class Done(Reply):
    effect: Effect


class SampledOutput(Reply):
    id: str
    drawn: bool
    sent_back: bool
    verdict: str | None
    model_verdict: str | None


class BatchSample(Reply):
    batch: int
    statement: str
    rest: int = Field(description="The batch's outputs that were not sent back.")
    bound: int = Field(description="The most of those that are bad, with 95% confidence.")
    to_read: int = Field(description="How many more must be read and found fine to show the tolerance.")
    outputs: list[SampledOutput] = Field(
        description="Those drawn, in rank order, and then others with a verdict."
    )


class Samples(Reply):
    job: str
    samples: list[BatchSample]


@router.get("/jobs/{name}/samples", response=Samples)
def list_samples(request: HttpRequest, name: str) -> Report:
    """The sample of each batch that has an output up for approval."""
    return samples.report(steering.find_job(name))


@router.post("/jobs/{name}/verdict", response=Done, auth=Token("reviewer"))
def give_verdict(request: HttpRequest, name: str, given: Verdict) -> Report:
    """For reviewers and operators. Any done output can be judged. A defect sends its order back."""
    output = judging.output_of(steering.find_order(steering.find_job(name), given.order), given.attempt)
    effect = judging.verdict_effect(output.pk, given.verdict)
    if given.dry_run:
        return {"effect": reports.effect(effect)}
    actor = request.user.get_username()
    decision = judging.judge(
        output.pk, given.verdict, actor, given.note, note_for=given.note_for, shown=given.extent
    )
    return {"effect": {"text": answers.report(decision) if decision else effect.report}}


@router.post("/batches/{batch}/draw", response=Done, auth=Token("reviewer"))
def draw_more(request: HttpRequest, batch: int, given: Draw) -> Report:
    """For reviewers and operators. The plan's reviewer, if there is one, reads what is drawn."""
    if given.dry_run:
        return {"effect": reports.effect(judging.draw_effect(judging.find_batch(batch), given.size))}
    effect = judging.draw_more(batch, given.size, request.user.get_username(), shown=given.extent)
    return {"effect": {"text": effect.report}}
