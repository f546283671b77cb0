"""Submits a plan and its files, as a program sends them."""

from coordination.actions.plan_diff import PlanDiff
from coordination.actions.submit import preview
from coordination.queries.versions import ChangedMeanwhile
from coordination.results import reports
from coordination.results.reports import Report
from dashboard import uploads
from dashboard.api import shapes
from workers.price_range import price_range

RENAMED = (
    "This plan has no name, and another one has the job `plan`, so it became {0}. To change it, name {0}."
)
CONTINUED = (
    "This plan has no name, so it changed the job {0}, which keeps results that were made with other files. "
    "For a job of its own, give it a name."
)


def submit_upload(sent: shapes.Upload, actor: str) -> Report:
    """Submits the upload. A program has seen no version, so one that came in between is built on."""
    while True:
        upload = _prepare(sent)
        try:
            job, changes = uploads.start(upload, actor, agreed=sent.yes, keep=sent.keep, shown=sent.extent)
        except ChangedMeanwhile:
            continue
        warnings = [*upload.warnings, *changes.drops()]
        if not (sent.name or upload.file.plan.name):
            if not upload.job and job.name != uploads.NAMELESS:
                warnings.append(RENAMED.format(job.name))
            elif upload.job and changes.kept and any(upload.file_changes.values()):
                warnings.append(CONTINUED.format(job.name))
        report = reports.summary(job) | {"warnings": warnings}
        return report | {"changes": _changes(upload, changes)} if upload.job else report


def preview_upload(sent: shapes.Upload) -> Report:
    """Says what submitting the upload would do, and stores nothing."""
    upload = _prepare(sent)
    changes = preview(upload, sent.keep)
    effect = reports.effect(changes.effect)
    return {
        "job": upload.name,
        "warnings": upload.warnings,
        "changes": _changes(upload, changes),
        "effect": effect,
        "estimate": price_range(upload, changes).report(),
    }


def _prepare(sent: shapes.Upload) -> uploads.Upload:
    files = sent.contents()
    plan_only = sent.model_fields_set.isdisjoint({"files", "files_base64"})
    adds = plan_only if sent.keep_files is None else sent.keep_files
    target = uploads.find_target(sent.plan, sent.name, {} if adds else files, sent.keep)
    return uploads.prepare(sent.plan, target.files() | files if adds else files, target)


def _changes(upload: uploads.Upload, changes: PlanDiff) -> Report:
    return {
        "text": str(changes),
        "redone": changes.redone,
        "new": changes.new,
        "kept": changes.kept,
        "restored": changes.restored,
        "dropped": changes.dropped,
        "withdrawn": changes.withdrawn,
        "cost": changes.total_cost,
        "files": upload.file_changes,
        "recheck": changes.recheck.report(),
    }
