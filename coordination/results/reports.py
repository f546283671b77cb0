"""Builds the JSON that the command line and the HTTP API share. Keys may be added, never changed."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from django.db.models import Count

from coordination.cards import scope
from coordination.db import store
from coordination.models import Attempt, Batch, Item, Job, Order, Wave
from coordination.queries import agent_shares, capacity, flags, inputs, progress, queues, waiting
from coordination.results import alternatives, check_tests, left_out, listing, sandbox
from coordination.rules.effects import Effect

Report = dict[str, Any]


def state(job: Job) -> str:
    active = _moves_by_itself(job)
    job.refresh_from_db(fields=["cancelled", "finished_at", "paused"])  # afterwards: it may just have ended
    if job.cancelled:
        return "cancelled"
    if job.finished_at:
        return "finished"
    if job.paused:
        return "paused"
    return "running" if active else "waiting"


def _moves_by_itself(job: Job) -> bool:
    """Returns whether the job can move without a person, which includes waiting to be screened."""
    row = Job.objects.filter(pk=job.pk).values_list("seq", "cards_due")
    before = row.get()  # it may pass from one kind of work to another between the looks
    active = before[1] or progress.first_active_wave(job) is not None
    awaited = store.plan(job).approve == "unflagged" and flags.awaited(job)
    return bool(active or awaited or row.get() != before)


def counts(job: Job) -> Counter[str]:
    """Counts the job's current orders by status."""
    orders = job.orders.current().counted(job)
    return Counter(dict(orders.values_list("status").annotate(Count("pk")).order_by()))


def summary(job: Job) -> Report:
    usable = capacity.of_job(job)
    return {
        "job": job.name,
        "state": state(job),
        "spent": float(job.spent),
        "unpriced": job.unpriced,
        "budget": None if job.budget is None else float(job.budget),
        "slots": job.slots,
        "usable_slots": usable.slots,
        "slots_notice": f"{queues.unserved_notice(job)} {usable.notice}".strip(),
        "counts": counts(job),
    }


def status(job: Job, rows: slice = slice(None)) -> Report:
    orders = job.orders.current().counted(job).order_by("position")
    values = orders.values_list("key", "step__wave__number", "status", "approved", "used")[rows]
    keys = ("id", "wave", "status", "approved", "attempts")
    return summary(job) | {
        "agents": list(map(asdict, agent_shares.of_job(job))),
        "orders": [dict(zip(keys, row, strict=True)) for row in values],
    }


def cards(job: Job) -> Report:
    waves = job.waves.filter(items__state__in=Item.PENDING).distinct()
    return {"job": job.name, "cards": [card(wave) for wave in waves]}


def open_batches(wave: Wave) -> list[Batch]:
    """Returns the wave's batches that have an output still up for approval."""
    up = wave.job.orders.unapproved().filter(step__wave=wave).values("latest__batch")
    return list(wave.batches.filter(pk__in=up).defer("members").prefetch_related("samples"))


def card(wave: Wave) -> Report:
    return {
        "wave": wave.number,
        "samples": [
            {"seed": batch.seed, "orders": [sample.key for sample in batch.samples.all()], "of": batch.size}
            for batch in open_batches(wave)
        ],
        "items": [item(each) for each in wave.items.pending()],
    }


def item(item: Item) -> Report:
    return {
        "id": item.pk,
        "kind": item.kind,
        "state": item.state,
        "orders": item.orders,
        "recommendation": item.recommendation,
        "answers": item.answers,
        "title": item.title,
        "detail": item.detail,
        "advice": item.advice,
        "left_out": left_out.of_item(item),
        "sandbox": sandbox.of_item(item),
        "effects": {answer: effect(each) for answer, each in item.effects.items()},
        "tasks": tasks(item),
        "alternatives": alternatives.of_item(item),
        **listing.flags_of(item),
        "check_tests": check_tests.of_item(item),
    }


def tasks(item: Item) -> list[Report]:
    """Returns what a confirm item would run, and on which files. Other items have no tasks."""
    orders = scope.orders_of(item) if item.kind == Item.Kind.CONFIRM else []
    return [{"id": o.key, "task": o.task, "files": list(inputs.files_of(o, o.bases))} for o in orders]


def effect(effect: Effect) -> Report:
    return {"text": effect.text, "shown": None if effect.refused else str(effect.extent)}


def order(order: Order) -> Report:
    return {
        "id": order.key,
        "status": order.status,
        "approved": order.approved,
        "wave": order.step.wave.number,
        "task": order.task,
        "waits_for": [cause.text for cause in waiting.causes(order)],
        "attempts": [
            attempt(each) for each in order.attempts.order_by("number").prefetch_related("checks", "agent")
        ],
    }


def attempt(attempt: Attempt) -> Report:
    return {
        "number": attempt.number,
        "round": attempt.round,
        "outcome": attempt.outcome,
        "reason": attempt.reason,
        "brief": store.text(attempt.brief),
        "log": store.text(attempt.log) or attempt.tail,
        "agent": attempt.agent.name if attempt.agent else None,
        "author": attempt.author or None,
        "cost": None if attempt.cost is None else float(attempt.cost),
        "cost_partial": attempt.cost_partial,
        "tokens": {"input": attempt.input_tokens, "output": attempt.output_tokens},
        "checks": [{"kind": c.kind, "passed": c.passed, "reason": c.reason} for c in attempt.checks.all()],
        "output": [change.dump() for change in store.output(attempt.output).changes],
        "left_out": attempt.left_out or [],
        "refused_hosts": attempt.refused_hosts or [],
        "sandbox": sandbox.of_attempt(attempt),
    }
