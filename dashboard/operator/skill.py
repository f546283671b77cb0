"""Builds and installs the skill that teaches a coding agent to write a plan."""

from importlib.resources import files
from pathlib import Path

from coordination.errors import Refused

PLACES = (".claude/skills/wavecard/SKILL.md", ".agents/skills/wavecard/SKILL.md")  # Claude Code's; Codex's
HEADER = """\
---
name: wavecard
description: Do one task on many files or rows, from dozens to thousands, as a checked Wavecard job that the \
user approves. Use it for "do this to all the files", bulk translation, extraction or migration.
---

"""


def body() -> str:
    parts = [files("dashboard.operator") / "skill.md", files("dashboard.onboarding") / "guide.md"]
    return "\n".join(part.read_text(encoding="utf-8") for part in parts)


def install(project: Path, *, replace: bool) -> list[Path]:
    """Writes the skill into a project, and returns its paths."""
    paths, text = [project / place for place in PLACES], (HEADER + body()).encode()
    for path in paths:
        if path.exists() and path.read_bytes().replace(b"\r\n", b"\n") != text and not replace:
            raise Refused(f"{path} differs from this version's skill.", cli_hint="Replace it with --yes.")
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text)
    return paths
