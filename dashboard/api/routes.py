from django.http import HttpRequest
from ninja import Query, Router

from coordination.actions import answers, steering
from coordination.actions.screen import screen_for_cards
from coordination.cards.forecast import Forecast
from coordination.db import store
from coordination.errors import BadInput
from coordination.models import Item, Job
from coordination.queries import workers
from coordination.results import reports
from coordination.results.reports import Report
from dashboard.api import shapes, submitting
from dashboard.api.auth import Token
from workers import check_tests
from workers.validate_plan import why_no_budget

router = Router(tags=["Jobs and cards"])


@router.get("/jobs", response=shapes.Jobs)
def list_jobs(request: HttpRequest, paging: Query[shapes.Paging]) -> Report:
    """Oldest first."""
    jobs = Job.objects.order_by("pk")
    return {"jobs": list(map(reports.summary, jobs[paging.rows()])), "next": paging.next(jobs.count())}


@router.post("/jobs", response=shapes.Submitted | shapes.Preview, exclude_unset=True, auth=Token("operator"))
def submit_plan(request: HttpRequest, upload: shapes.Upload) -> Report:
    """Makes a job, or brings the job of that name up to date. For operators."""
    if upload.dry_run:
        return submitting.preview_upload(upload)
    return submitting.submit_upload(upload, request.user.get_username())


@router.get("/jobs/{name}", response=shapes.Status)
def job_status(request: HttpRequest, name: str, paging: Query[shapes.Paging]) -> Report:
    """The job, and a page of its orders."""
    status = reports.status(steering.find_job(name), paging.rows())
    return status | {"next": paging.next(status["counts"].total())}


@router.get("/jobs/{name}/order", response=shapes.Order)
def show_order(request: HttpRequest, name: str, id: str) -> Report:
    """One order, with every attempt."""
    return reports.order(steering.find_order(steering.find_job(name), id))


@router.get("/jobs/{name}/cards", response=shapes.Cards)
def list_cards(request: HttpRequest, name: str) -> Report:
    """The items that are open, or put off until later."""
    screen_for_cards(job := steering.find_job(name))
    check_tests.try_due(job.pk)
    return reports.cards(job)


@router.get("/items", response=shapes.Inbox)
def list_items(request: HttpRequest, paging: Query[shapes.Paging]) -> Report:
    """What waits for a person, in every job. The job's cards have each item in full."""
    items = Item.objects.pending().order_by("wave_id", "pk")
    rows = items.values_list("pk", "job__name", "wave__number", "kind", "state", "title")[paging.rows()]
    listed = [dict(zip(shapes.Waiting.model_fields, row, strict=True)) for row in rows]
    return {"items": listed, "next": paging.next(items.count())}


@router.post("/items/{item}/answer", response=shapes.Decision, auth=Token("reviewer"))
def answer_item(request: HttpRequest, item: int, given: shapes.Answer) -> Report:
    """For reviewers and operators. An item that was answered, withdrawn or has grown meanwhile gives 409."""
    actor, orders = request.user.get_username(), given.orders or ()
    if given.dry_run:
        chosen, effect = answers.preview(item, given.answer, orders, given.agent)
        return {"item": item, "answer": chosen, "actor": actor, "effect": reports.effect(effect)}
    decision = answers.answer(
        item,
        given.answer,
        actor,
        given.note,
        orders,
        note_for=given.note_for,
        shown=given.extent,
        agent=given.agent,
    )
    return {
        "item": item,
        "answer": decision.answer,
        "actor": actor,
        "effect": {"text": answers.report(decision)},
    }


@router.get("/jobs/{name}/events", response=shapes.Events)
def list_events(
    request: HttpRequest,
    name: str,
    after: int = Query(0, ge=0, le=shapes.LAST_ROW),  # type: ignore[type-arg]
    limit: int = Query(1000, ge=1, le=shapes.MOST_ROWS),  # type: ignore[type-arg]
) -> Report:
    """The job's history, oldest first. To go on, pass the last `seq` that you have seen as `after`."""
    job = steering.find_job(name)
    events = job.events.filter(seq__gt=after, seq__lte=job.seq)[:limit]
    return {"events": [event.line() for event in events], "last": job.seq}


@router.post("/jobs/{name}/steer", response=shapes.Steered, auth=Token("operator"))
def steer_job(request: HttpRequest, name: str, command: shapes.JobCommand) -> Report:
    """For operators."""
    job = steering.find_job(name)
    if command.dry_run:
        return reports.summary(job) | {"effect": reports.effect(steering.job_effect(job, command.action))}
    effect = steering.steer_job(job, command.action, request.user.get_username(), command.extent)
    return reports.summary(job) | {"effect": {"text": effect.report}}


@router.post("/jobs/{name}/limits", response=shapes.Job, auth=Token("operator"))
def set_limits(request: HttpRequest, name: str, limits: shapes.Limits) -> Report:
    """For operators. A limit that is left out stays as it is."""
    job = steering.find_job(name)
    if limits.slots is None and limits.budget is None:
        raise BadInput("Give slots, a budget or both.")
    if limits.budget is not None and (why := why_no_budget(store.plan(job))):
        raise BadInput(why)
    steering.set_limits(job, request.user.get_username(), limits.slots, limits.budget)
    return reports.summary(job)


@router.post("/jobs/{name}/steer-orders", response=shapes.Steered, auth=Token("operator"))
def steer_orders(request: HttpRequest, name: str, command: shapes.OrdersCommand) -> Report:
    """For operators. If one order is refused, none is changed."""
    job, actor = steering.find_job(name), request.user.get_username()
    orders = [steering.find_order(job, key) for key in dict.fromkeys(command.orders)]
    if command.dry_run:
        effect = steering.orders_effect(Forecast(job), orders, command.action, command.agent)
        return reports.summary(job) | {"effect": reports.effect(effect)}
    decision = steering.steer_orders(
        job, orders, command.action, actor, command.note, command.extent, agent=command.agent
    )
    return reports.summary(job) | {"effect": {"text": answers.report(decision)}}


@router.get("/workers")
def list_workers(request: HttpRequest) -> Report:
    """Each worker's slots, how many are busy, and what holds it up."""
    return {"workers": [each.report() for each in workers.listed()]}
