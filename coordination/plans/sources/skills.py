"""Reads a plan's skills: manuals that are stored with the job, so that every worker has them."""

import os
from pathlib import Path

from coordination.plans.errors import at
from coordination.plans.reading import PlanFile
from coordination.rules import limits
from coordination.rules.decoding import NotText, decode
from coordination.rules.text import quote


def read_skills(file: PlanFile) -> dict[str, bytes]:
    """Returns the plan's skills by name.

    Each entry is a Markdown file, or a folder of NAME.md files and NAME/SKILL.md folders.
    """
    skills: dict[str, bytes] = {}
    with file.placing_mistakes():
        for index, entry in enumerate(file.plan.skills):
            with at("skills", index):
                path = file.folder / os.path.expanduser(entry)
                found = [path] if path.is_file() else sorted([*path.glob("*.md"), *path.glob("*/SKILL.md")])
                if not found:
                    raise ValueError(f"{quote(entry)} is neither a file nor a folder with Markdown files.")
                for manual in found:
                    name = manual.parent.name if manual.name == "SKILL.md" else manual.stem
                    if name in skills:
                        raise ValueError(f"Two skills would be named {quote(name)}.")
                    skills[name] = _read(manual)
    return skills


def _read(manual: Path) -> bytes:
    try:
        if manual.stat().st_size > limits.SHARED_BYTES:
            raise ValueError(f"The skill {manual} is over {limits.SHARED_BYTES // limits.KB} KB.")
        decode(data := manual.read_bytes())
        return data
    except NotText as error:
        raise ValueError(f"The skill {manual} cannot be read. {error}") from None
    except OSError as error:
        raise ValueError(f"{manual} cannot be read: {error.strerror}.") from None
