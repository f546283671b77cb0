"""Finds the job that an upload is for, and what was last uploaded for it."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from coordination.models import Job
from coordination.plans.errors import PlanError
from coordination.plans.expanding.planned_orders import role
from coordination.plans.spec import Plan
from coordination.plans.writing import as_yaml
from coordination.queries.job_names import free_job_name
from coordination.queries.kept_checks import written_plan
from coordination.queries.versions import NONE, version
from coordination.rules.files import digest
from dashboard.upload_folders import PLAN, Folder, Listing
from dashboard.uploads.scratch import read

NAMELESS = "plan"


@dataclass(frozen=True)
class Target:
    """The name that an upload is for, with its job as it stood before any of its files were read."""

    name: str
    job: Job | None = None
    version: int = NONE

    @classmethod
    def named(cls, name: str) -> Self:
        Folder.named(name)  # refuses what cannot be a name
        seen = version(Job.objects.filter(name=name).first())
        return cls(name, Job.objects.filter(name=name).first(), seen)  # read again, so that it is no older

    @classmethod
    def unnamed(cls) -> Self:
        return cls(free_job_name(NAMELESS))

    def files(self) -> dict[str, bytes]:
        """Returns the files that were last uploaded for the job, without its plan."""
        if not self.job or not (folder := Folder.of(self.job)):
            return {}
        return folder.contents(
            {path: name for path, name in folder.listing(self.job).items() if path != PLAN}
        )


def plan_text(job: Job) -> str:
    """Returns the job's plan as it was uploaded or, where that text is not at hand, as it is stored."""
    folder = Folder.of(job)
    text = ((folder and folder.read(PLAN)) or b"").decode(errors="replace")
    with suppress(PlanError):
        if text and read(text) == written_plan(job):
            return text
    return as_yaml(written_plan(job))


def find_target(
    plan_text: str, name: str | None, files: Mapping[str, bytes], keep: Collection[str] = ()
) -> Target:
    """Returns what a program's upload is for. With no name at all, only the same work finds its job again.

    `files` are those that would take the place of the job's.
    """
    if name:
        return Target.named(name)
    plan = read(plan_text)
    if plan.name:
        return Target.named(plan.name)
    job = _continued_job(plan, files, keep)
    return Target.named(job.name) if job else Target.unnamed()


def _continued_job(plan: Plan, files: Mapping[str, bytes], keep: Collection[str]) -> Job | None:
    """Returns the nameless upload's job that this one continues: the most alike, and then the newest.

    Its every step is in this plan, unchanged or to be kept, and its files are related to these.
    """

    def work(plan: Plan) -> dict[str, object]:
        return {s.id: s.id in keep or (s.dump(), role(plan.agents[s.agent or ""])) for s in plan.steps}

    planned = work(plan)
    sent = {path: digest(data) for path, data in files.items() if path != PLAN}
    likeness = {}
    for job in Job.objects.filter(name__regex=rf"^{NAMELESS}(-[0-9]+)?$").order_by("-pk"):
        earlier, folder = written_plan(job), Folder.of(job)
        if folder and earlier.name is None and work(earlier).items() <= planned.items():
            had = {path: name for path, name in folder.listing(job).items() if path != PLAN}
            if _related(had, sent):
                likeness[job] = (len(earlier.steps), len(had.items() & sent.items()))
    return max(likeness, key=likeness.__getitem__, default=None)


def _related(before: Listing, after: Listing) -> bool:
    """Returns whether no path is swapped for another, or fewer than stay."""
    swapped = min(len(before.keys() - after.keys()), len(after.keys() - before.keys()))
    return not swapped or swapped < len(before.keys() & after.keys())


def discard(job: Job) -> None:
    if folder := Folder.of(job):
        folder.delete()
