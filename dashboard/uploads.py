"""Turns a plan and files that came over HTTP into a submission."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from filelock import FileLock

from coordination.errors import BadInput
from coordination.jobs.submission import Submission
from coordination.models import Job
from coordination.plans.errors import PlanError, Problem
from coordination.plans.reading import PlanFile, read_plan
from coordination.plans.spec.values import check_name
from coordination.rules.cells import check_path
from coordination.rules.files import digest
from coordination.rules.words import quote
from workers import intake

PLAN = "plan.yaml"


def stage(plan_text: str, files: Mapping[str, bytes], name: str | None) -> Submission:
    """The files replace those of the job's last upload. `plan_text` wins over a file named plan.yaml."""
    root: Path = settings.WAVECARD_HOME / "uploads"
    root.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root, prefix=".") as scratch:
        fresh = Path(scratch)  # no plan can guess its name, so a source that leaves it cannot come back
        _write(fresh, {**files, PLAN: plan_text.encode(errors="surrogatepass")})
        with _relative_to(fresh):
            file = read_plan(fresh / PLAN)
            _keep_inside(file)
        folder = root / _folder_name(name or file.name)
        with FileLock(root / ".lock"), _relative_to(folder):
            shutil.rmtree(folder, ignore_errors=True)
            fresh.rename(folder)
            return intake.prepare(folder / PLAN, name or None)


def discard(job: Job) -> None:
    """Only a folder that an upload made: any other is the user's own."""
    folder = settings.WAVECARD_HOME / "uploads" / _folder_name(job.name)
    if job.origin == str(folder):
        shutil.rmtree(folder, ignore_errors=True)


def _folder_name(name: str) -> str:
    """Always the same, since a job belongs to the folder that it came from."""
    try:
        return f"{check_name(name)[:40]}-{digest(name.encode())[:8]}"
    except ValueError as error:
        raise BadInput(str(error)) from None


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for path, data in files.items():
        try:
            check_path(path)
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            # An upload carries no modes, and a plan may well say `./check.sh`.
            (folder / path).touch(0o700 if data.startswith(b"#!") else 0o600, exist_ok=False)
            (folder / path).write_bytes(data)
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
    """Errors name files as the person who uploaded them knows them."""

    def plain(text: str) -> str:
        return text.replace(f"{folder}/", "").replace(str(folder), ".")

    try:
        yield
    except PlanError as error:
        raise PlanError(*(Problem(plain(p.file), p.line, plain(p.cause)) for p in error.problems)) from None
