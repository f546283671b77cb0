"""The calls that give files: an order's, all of a job's as a zip, a step's table, and the plan."""

from typing import Annotated, Any, Literal

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from ninja import Query, Router
from pydantic import BeforeValidator, Field

from coordination.actions.screen import PATIENCE, catch_up
from coordination.actions.steering import find_job, find_order
from coordination.db import store
from coordination.errors import NotFound
from coordination.models import Step
from coordination.queries import drafts, inputs
from coordination.queries.steps import find_step
from coordination.results.outputs import ensure_results
from coordination.results.reports import Report
from dashboard.api.shapes import LAST_ROW, Reply
from dashboard.pages import downloads, plans
from dashboard.pages.rendering import links
from dashboard.pages.results.views import table_file

router = Router(tags=["Files"])
Ending = Literal["csv", "tsv", "xlsx", "jsonl"]
BYTES: dict[str, Any] = {
    "responses": {200: {"content": {"application/octet-stream": {"schema": {"format": "binary"}}}}}
}


class Wanted(Reply):
    unapproved: Annotated[bool, BeforeValidator(lambda value: True if value == "" else value)] = False


class File(Reply):
    path: str
    url: str | None = Field(description="Where its bytes are, from the server's root. Null if it is deleted.")


class Change(File):
    before_url: str | None = Field(description="The file that it replaces, if there was one.")
    executable: bool
    link: str = Field(description="Its target, if it is a symbolic link.")


class Files(Reply):
    attempt: int | None = Field(description="Null while no attempt has left an output.")
    inputs: list[File]
    output: list[Change]


class Plan(Reply):
    job: str
    text: str = Field(description="Only operators get the keys that may hold secrets.")
    steps: list[str]
    files: list[str] = Field(description="The paths in its source.")


def address(digest: str | None, path: str) -> str | None:
    return digest and links.download(digest, path, route="api:download_file")


@router.get("/jobs/{name}/files", response=Files)
def list_files(
    request: HttpRequest,
    name: str,
    order: str,
    attempt: int | None = Query(None, ge=1, le=LAST_ROW),  # type: ignore[type-arg]
) -> Report:
    """What an order reads, and what it wrote: in that attempt, or else as its result or last draft."""
    found = find_order(find_job(name), order)
    made = found.attempts.filter(number=attempt).first() if attempt else drafts.newest(found)
    if attempt and not made:
        raise NotFound(f"{found.key} has no attempt {attempt}.")
    reads = inputs.files_of(found, (made or found).bases)
    return {
        "attempt": made and made.number,
        "inputs": [{"path": path, "url": address(digest, path)} for path, digest in reads.items()],
        "output": [
            {
                "path": change.path,
                "url": address(change.after, change.path),
                "before_url": address(change.before, change.path),
                "executable": change.executable,
                "link": change.link,
            }
            for change in store.output(made.output if made else "").changes
        ],
    }


@router.get("/files/{token}/", openapi_extra=BYTES)
def download_file(request: HttpRequest, token: str) -> HttpResponseBase:
    """A file's bytes, at the `url` that another call gave."""
    return downloads.file(request, token)


@router.get("/jobs/{name}/results.zip", openapi_extra=BYTES)
def download_results(request: HttpRequest, name: str, wanted: Query[Wanted]) -> HttpResponseBase:
    """The approved outputs. With `unapproved`, also those that are only done. With none, it gives 409."""
    ensure_results(job := find_job(name), unapproved=wanted.unapproved)
    return downloads.zip_file(job, unapproved=wanted.unapproved)


@router.get("/jobs/{name}/steps/{step}/table.{ending}", openapi_extra=BYTES)
def download_table(
    request: HttpRequest, name: str, step: str, ending: Ending, wanted: Query[Wanted]
) -> HttpResponseBase:
    """A row for each order, approved or not. It takes the filters in the address of the results page.

    With `export`, it is the table of `wavecard export --table`, which also takes `unapproved`. With no
    results to put in it, that gives 409.
    """
    found = find_step(job := find_job(name), step, Step.WORK)
    catch_up(job, seconds=PATIENCE, eager=True)
    return table_file(found, ending, request.GET, unapproved=wanted.unapproved)


@router.get("/jobs/{name}/plan", response=Plan)
def show_plan(request: HttpRequest, name: str) -> Report:
    job = find_job(name)
    return {
        "job": job.name,
        "text": plans.text_for(request, job),
        "steps": [step.id for step in store.plan(job).steps],
        "files": sorted(store.source(job).tree),
    }
