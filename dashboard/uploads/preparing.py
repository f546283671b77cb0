"""Makes a submission of an upload, which writes the job's folder once it is accepted."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from coordination.actions.plan_diff import PlanDiff
from coordination.actions.prepare_plan import Submission
from coordination.actions.submit import submit
from coordination.db import store
from coordination.errors import Refused
from coordination.models import Job
from coordination.plans import withheld
from coordination.plans.reading import PlanFile, read_plan
from coordination.rules import links
from coordination.rules.effects import Extent
from coordination.rules.files import digest
from coordination.rules.text import quote, some
from dashboard.upload_folders import PLAN, Folder, Link, Listing
from dashboard.uploads.scratch import encode_plan, scratch_folder
from dashboard.uploads.targets import Target, find_target
from workers import validate_plan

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


def prepare(plan_text: str, files: Mapping[str, bytes], target: Target | str | None) -> Upload:
    """Reads an upload that holds all of a job's files. `plan_text` wins over a file named plan.yaml."""
    if not isinstance(target, Target):
        target = find_target(plan_text, target, files)
    name, job, folder = target.name, target.job, Folder.named(target.name)
    refused = dict(_refused_links(files))
    files = {path: data for path, data in files.items() if path not in refused} | {
        PLAN: encode_plan(plan_text)
    }
    with scratch_folder(files) as scratch:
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


def _refuse_if_cancelled(job: Job | None) -> None:
    if job and job.cancelled:
        raise Refused(f"{job} was cancelled. To start again, give it another name.")


def _keep_inside(file: PlanFile) -> None:
    # git looks for its repository in every folder above.
    if file.plan.source.git or not file.source.is_relative_to(file.folder):
        raise file.error(("source",), "The source must be the uploaded files, or a folder among them.")
