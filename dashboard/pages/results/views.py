"""Shows a step's results as a table, one of its rows beside its input, and the table as a download."""

import tempfile
from contextlib import ExitStack

from django.contrib import messages
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, QueryDict
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from coordination.errors import Refused
from coordination.models import Step
from coordination.queries.flags import GROUP_KINDS
from coordination.results import sheets, table_rows, tables
from coordination.results.outputs import ensure_results
from dashboard.pages.presenters.chosen import Chosen
from dashboard.pages.presenters.work import Work
from dashboard.pages.results.rows import passages, read_rows
from dashboard.pages.results.selection import Selection
from dashboard.pages.results.table import Table, page_of

TABS = 12
LARGE = 5000  # orders. Past this, a redo's cost takes too long to work out for every row that is opened.


def _find(name: str, step: str) -> Step:
    steps = Step.objects.select_related("job", "wave").filter(kind__in=Step.WORK)
    return get_object_or_404(steps, job__name=name, name=step)


@require_safe
@never_cache
def results(request: HttpRequest, name: str, step: str) -> HttpResponse:
    found = _find(name, step)
    job, selection = found.job, Selection(found, request.GET)
    steps = job.steps.filter(kind=Step.Kind.PLAN, current=True).order_by("position")
    context = {
        "job": job,
        "step": found,
        "steps": steps.filter(position__gt=found.position - TABS // 2)[:TABS],
        "coverage": selection.coverage,
        "selection": selection,
        "table": Table(selection, request.GET.get("page"), count_all=request.GET.get("count") == "all"),
        "chosen": Chosen(job, selection.matches.attempt_ids, selection.note),
    }
    return render(request, "results/table.html", context)


@require_safe
@never_cache
def row(request: HttpRequest, name: str, step: str, pk: int) -> HttpResponse:
    found = _find(name, step)
    order = get_object_or_404(found.orders.select_related("latest"), pk=pk)
    selection, (row,) = Selection(found, request.GET), read_rows([pk])
    ids, text = selection.sorted_ids(), selection.filters.get("q")
    place = ids.index(pk) if pk in ids else -1  # a row that no longer matches stands before the first

    def address(place: int) -> str:
        known = 0 <= place < len(ids)
        return reverse("result", args=[name, step, ids[place]]) + selection.query() if known else ""

    page = str(page_of(place))
    kinds = [GROUP_KINDS[flag["kind"]] for flag in row.flags or () if flag["kind"] in GROUP_KINDS]
    note = "" if row.marked_fine else " ".join(kind.note for kind in kinds)
    context = {
        "job": found.job,
        "step": found,
        "selection": selection,
        "row": row,
        "number": place + 1,
        "count": len(ids),
        "previous": address(place - 1),
        "following": address(place + 1),
        "table": f"{reverse('results', args=[name, step])}{selection.query({'page': page})}#row-{pk}",
        "passage": text and passages([row], text)[0],
        "work": Work(order, order.latest if row.attempt_id else None),
        "ask_first": selection.of_step[LARGE:].exists(),
        "chosen": row.attempt_id and Chosen(found.job, [row.attempt_id], note),
    }
    return render(request, "results/row.html", context)


@require_safe
def download(request: HttpRequest, name: str, step: str, ending: str) -> HttpResponseBase:
    if f".{ending}" not in sheets.ENDINGS:
        raise Http404("There is no such format.")
    found = _find(name, step)
    try:
        return table_file(found, ending, request.GET)
    except Refused as error:
        messages.error(request, str(error))
        return redirect(reverse("results", args=[name, step]) + Selection(found, request.GET).query())


def table_file(step: Step, ending: str, query: QueryDict, *, unapproved: bool = False) -> FileResponse:
    """Returns the rows that a query selects or, with `export`, what `wavecard export --table` writes."""
    with ExitStack() as stack:
        spool = stack.enter_context(tempfile.TemporaryFile())
        if "export" in query:
            ensure_results(step.job, unapproved=unapproved)
            tables.write_table(step, f".{ending}", spool, unapproved=unapproved)
        else:
            results = table_rows.read_in_order(Selection(step, query).sorted_ids())
            tables.write_orders(step, results, f".{ending}", spool)
        stack.pop_all()  # the response closes it
    spool.seek(0)
    stem = "-".join(dict.fromkeys([step.job.name, step.name]))
    return FileResponse(spool, as_attachment=True, filename=f"{stem}.{ending}")
