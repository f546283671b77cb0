"""What the three scripts share. Like any agent, each gets its brief on standard input."""

import os
import re
import sys
from pathlib import Path

BRIEF = sys.stdin.buffer.read().decode()
OUTPUT = Path(os.environ["WAVECARD_OUTPUT"])
MODULE = os.environ.get("WAVECARD_VAR_MODULE_NAME", "")


def note() -> str:
    """The newest note from a person, on one line. A script cannot follow a note, so it quotes it."""
    found = re.search(r"^# Notes from the person in charge\n\n(.+?)\n\n", BRIEF, re.MULTILINE | re.DOTALL)
    return escaped(" ".join(found[1].split()[:80])) if found else ""


def quoted_note() -> list[str]:
    return [f"> **Editor's note:** {note()}"] if note() else []


def escaped(text: str) -> str:
    """As Markdown that shows this very text. What a docstring marks as code stays code."""
    text = re.sub(r":\w+:(?=`)", "", text).replace("``", "`")
    parts = re.split(r"(`[^`']+`)", text)
    parts[::2] = [re.sub(r"([\\`*<\[\]|]|\b_|_\b|^[#>+-])", r"\\\1", part) for part in parts[::2]]
    return "".join(parts)


def topics() -> dict[str, str]:
    rows = Path("modules.csv").read_text(encoding="utf-8").splitlines()[1:]
    return dict(row.split(",", 1) for row in rows)


def hand_in(paragraphs: list[str]) -> None:
    text = "\n\n".join(filter(None, paragraphs)) + "\n"
    OUTPUT.write_text(text, encoding="utf-8")
    print(f"I am a script, not a model. I wrote {len(text.split())} words to {OUTPUT}.")
