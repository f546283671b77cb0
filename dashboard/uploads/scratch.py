"""Reads uploaded files in a folder of their own, so that no job's folder is touched."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from coordination.errors import BadInput
from coordination.plans.errors import PlanError, Problem
from coordination.plans.reading import read_plan
from coordination.plans.spec import Plan
from coordination.rules import spellings
from coordination.rules.cells import check_path
from coordination.rules.text import quote
from dashboard.upload_folders import PLAN, root, write


def read(plan_text: str) -> Plan:
    """Reads a plan alone, without the files that it names."""
    with scratch_folder({PLAN: encode_plan(plan_text)}) as scratch:
        return read_plan(scratch / PLAN).plan


def encode_plan(plan_text: str) -> bytes:
    return plan_text.encode(errors="surrogatepass")


@contextmanager
def scratch_folder(files: Mapping[str, bytes]) -> Iterator[Path]:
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


@contextmanager
def _relative_to(folder: Path) -> Iterator[None]:
    """Rewrites a plan's errors to name files as the person who uploaded them knows them."""

    def plain(text: str) -> str:
        return text.replace(f"{folder}/", "").replace(str(folder), ".")

    try:
        yield
    except PlanError as error:
        raise PlanError(*(Problem(plain(p.file), p.line, plain(p.cause)) for p in error.problems)) from None
