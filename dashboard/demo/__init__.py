"""The bundled job: a handbook of this Python's own standard library, written by scripts."""

import csv
import json
import os
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

from coordination.errors import Refused

NAME = "handbook"
BUNDLED = Path(__file__).with_name(NAME)


def copy_demo(folder: Path, python: str = sys.executable, stdlib: Path | None = None) -> Path:
    """Copies the demo into a folder, and returns its plan's path.

    A folder that is there already is left alone: its owner may have edited it.
    """
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:  # so that it is whole or absent
            partial = Path(temporary, NAME)
            shutil.copytree(BUNDLED, partial, ignore=shutil.ignore_patterns("__pycache__"))
            _copy_modules(partial, stdlib or Path(sysconfig.get_path("stdlib")))
            _name_python(partial / "plan.yaml", python)
            partial.rename(folder)
    return folder / "plan.yaml"


def _copy_modules(folder: Path, stdlib: Path) -> None:
    """Copies the modules that the table lists, and drops the rows of those whose source this Python lacks."""
    table = folder / "modules.csv"
    header, *rows = csv.reader(table.read_text().splitlines())
    (folder / "stdlib").mkdir()
    kept = []
    for name, topic in rows:
        if source := next(filter(Path.is_file, [stdlib / f"{name}.py", stdlib / name / "__init__.py"]), None):
            shutil.copyfile(source, folder / "stdlib" / f"{name}.py")
            kept.append([name, topic])
    if not kept:
        raise Refused(f"The demo reads the source of Python's standard library, and {stdlib} holds none.")
    with table.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *kept])


def _name_python(plan: Path, python: str) -> None:
    """Writes this Python's path into the plan.

    The `python3` on PATH may be too old to parse these modules.
    """
    path = json.dumps(os.path.realpath(python), ensure_ascii=False)
    plan.write_text(plan.read_text().replace("PYTHON: python3", f"PYTHON: {path}"), encoding="utf-8")
