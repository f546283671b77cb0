"""Turns a plan and files that came over HTTP into a submission.

They are read in a scratch folder. The job's own folder is not touched until the submission is accepted.
"""

import os
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Self

from coordination.actions.plan_diff import PlanDiff
from coordination.actions.prepare_plan import Submission
from coordination.actions.submit import submit
from coordination.db import store
from coordination.errors import BadInput, Refused
from coordination.models import Job
from coordination.plans import withheld
from coordination.plans.errors import PlanError, Problem
from coordination.plans.expanding.planned_orders import role
from coordination.plans.reading import PlanFile, read_plan
from coordination.plans.spec import Plan
from coordination.plans.writing import as_yaml
from coordination.queries.kept_checks import written_plan
from coordination.queries.versions import NONE, version
from coordination.rules import links, spellings
from coordination.rules.cells import check_path
from coordination.rules.effects import Extent
from coordination.rules.files import digest
from coordination.rules.text import quote, some
from dashboard.upload_folders import PLAN, Folder, Link, Listing, root, write
from workers import validate_plan

NAMELESS = "plan"
SPARED = "Written in the job's folder since the last upload, and so left as they are there: {}."
IN_SOURCE = "Only the copy that attempts start from follows the upload, for {}."


@dataclass(frozen=True, kw_only=True)
class Upload(Submission):
    job: Job | None  # that it changes
    files: Mapping[str, bytes]  # its plan among them
    before: Listing
    after: Listing
    spared: list[str]  # paths that it would replace or remove, had nobody else written to them

    @property
    def file_changes(self) -> dict[str, list[str]]:
        """The paths that are added, changed and removed. Those that are spared are none of these."""
        before, after = (listing.keys() - {PLAN, *self.spared} for listing in (self.before, self.after))
        return {
            "added": sorted(after - before),
            "changed": sorted(path for path in before & after if self.before[path] != self.after[path]),
            "removed": sorted(before - after),
        }

    def removed_files(self, job: Job) -> list[str]:
        return self.file_changes["removed"]

    def install(self) -> bool:
        folder = Folder(self.file.folder)
        try:
            if self.job is None:
                folder.set_aside()
            folder.install(self.before, self.after, self.files)
        except OSError as error:
            raise Refused(
                f"Not all files could be written: {error.strerror}. The plan was not submitted. Try again."
            ) from None
        return self.before != self.after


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
        """Returns the first of plan, plan-2 and so on that no job has."""
        taken = set(Job.objects.filter(name__startswith=NAMELESS).values_list("name", flat=True))
        names = chain([NAMELESS], (f"{NAMELESS}-{number}" for number in count(2)))
        return cls(next(name for name in names if name not in taken))

    def files(self) -> dict[str, bytes]:
        """Returns the files that were last uploaded for the job, without its plan."""
        if not self.job or not (folder := Folder.of(self.job)):
            return {}
        return folder.contents(
            {path: name for path, name in folder.listing(self.job).items() if path != PLAN}
        )


def prepare(plan_text: str, files: Mapping[str, bytes], target: Target | str | None) -> Upload:
    """Reads an upload that holds all of a job's files. `plan_text` wins over a file named plan.yaml."""
    if not isinstance(target, Target):
        target = find_target(plan_text, target, files)
    name, job, folder = target.name, target.job, Folder.named(target.name)
    refused = dict(_refused_links(files))
    files = {path: data for path, data in files.items() if path not in refused} | {PLAN: _encoded(plan_text)}
    with _scratch(files) as scratch:
        _keep_inside(read_plan(scratch / PLAN))
        prepared = validate_plan.prepare(scratch / PLAN, name)
        unseen = withheld.warnings(prepared.file, files.keys() - {PLAN}, prepared.source.tree)
    _refuse_if_cancelled(job)

    def moved(path: str) -> str:
        return path.replace(str(scratch), str(folder.path), 1)

    source = prepared.source
    before = folder.listing(job) if job and Folder.of(job) else {}
    after = {path: digest(data) for path, data in files.items()}
    contents = {after[path]: data for path, data in files.items()}
    spared = folder.spared(before, after) if before else []
    return Upload(
        name,
        replace(prepared.file, path=folder.path / PLAN),
        replace(source, folder=moved(source.folder), hidden=sorted(map(moved, source.hidden))),
        lambda wanted: contents[wanted] if wanted in contents else prepared.read(wanted),
        prepared.expansion,
        [
            *map(moved, prepared.warnings),
            *_links_warning(refused),
            *unseen,
            *_spared_warning(spared, prepared, job),
        ],
        target.version,
        checker=prepared.checker,
        written=prepared.written,
        kept=prepared.kept,
        kept_before=prepared.kept_before,
        picks=prepared.picks,
        picks_before=prepared.picks_before,
        job=job,
        files=files,
        before=before,
        after=after,
        spared=spared,
    )


def _refused_links(files: Mapping[str, bytes]) -> Iterator[tuple[str, ValueError]]:
    for path, data in files.items():
        try:
            if isinstance(data, Link):
                links.check_link(path, data.target)
        except ValueError as error:
            yield path, error


def _links_warning(refused: Mapping[str, ValueError]) -> Iterator[str]:
    if refused:
        named = (f"{quote(path)} ({why})" for path, why in refused.items())
        yield f"Symbolic links are left out: {some(named)}."


def _spared_warning(spared: list[str], prepared: Submission, job: Job | None) -> Iterator[str]:
    """Yields what becomes of the paths that were written in the job's folder, if there are any."""
    if not (job and spared):
        return
    inside = prepared.file.source.relative_to(prepared.file.folder)
    in_source = {(inside / path).as_posix() for path in [*prepared.source.tree, *store.source(job).tree]}
    copied = [quote(path) for path in spared if path in in_source]
    yield SPARED.format(some(map(quote, spared))) + (f" {IN_SOURCE.format(some(copied))}" if copied else "")


def start(
    upload: Upload,
    actor: str,
    *,
    agreed: bool,
    keep: Collection[str] = (),
    shown: Extent | None = None,
) -> tuple[Job, PlanDiff]:
    """Submits an upload, and returns its job and what was done."""
    done: list[PlanDiff] = []
    job = submit(upload, actor, agreed=agreed, keep=keep, shown=shown, report=done.append)
    _refuse_if_cancelled(job)
    return job, done[0]


def read(plan_text: str) -> Plan:
    """Reads a plan alone, without the files that it names."""
    with _scratch({PLAN: _encoded(plan_text)}) as scratch:
        return read_plan(scratch / PLAN).plan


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


def _refuse_if_cancelled(job: Job | None) -> None:
    if job and job.cancelled:
        raise Refused(f"{job} was cancelled. To start again, give it another name.")


def _encoded(plan_text: str) -> bytes:
    return plan_text.encode(errors="surrogatepass")


@contextmanager
def _scratch(files: Mapping[str, bytes]) -> Iterator[Path]:
    """Yields a folder of these files. No plan can guess its name, so a source cannot leave and return."""
    root().mkdir(exist_ok=True)
    spellings.ensure_distinct(files, root())
    with tempfile.TemporaryDirectory(dir=root(), prefix=".") as name, _relative_to(folder := Path(name)):
        for path, data in files.items():
            _write(folder, path, data)
        yield folder


def _write(folder: Path, path: str, data: bytes) -> None:
    try:
        check_path(path)
        if os.path.realpath(parent := (folder / path).parent) != str(parent):  # it lies behind a link
            raise NotADirectoryError
        write(folder / path, data)
    except (FileExistsError, NotADirectoryError):
        raise BadInput(f"{quote(path)} clashes with another uploaded file or folder.") from None
    except (ValueError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise BadInput(f"{quote(path)} cannot be uploaded: {cause}.") from None


def _keep_inside(file: PlanFile) -> None:
    # git looks for its repository in every folder above.
    if file.plan.source.git or not file.source.is_relative_to(file.folder):
        raise file.error(("source",), "The source must be the uploaded files, or a folder among them.")


@contextmanager
def _relative_to(folder: Path) -> Iterator[None]:
    """Rewrites a plan's errors to name files as the person who uploaded them knows them."""

    def plain(text: str) -> str:
        return text.replace(f"{folder}/", "").replace(str(folder), ".")

    try:
        yield
    except PlanError as error:
        raise PlanError(*(Problem(plain(p.file), p.line, plain(p.cause)) for p in error.problems)) from None
