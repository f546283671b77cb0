"""Shows a job's progress: as one line that is redrawn, or in a log as a line now and then."""

import sys
import time
from collections.abc import Mapping
from typing import Any, TextIO

PLAIN_REDRAW = 5  # seconds


def in_notebook() -> bool:
    return "ipykernel" in sys.modules


def screen() -> TextIO:
    """Returns where to talk to the person. A script's output is its own, but a notebook shows errors red."""
    return sys.stdout if in_notebook() else sys.stderr


def tell(text: str) -> None:
    if text := text.strip():
        print(text, file=screen(), flush=True)


class Progress:
    def __init__(self) -> None:
        self._live = in_notebook() or screen().isatty()
        self._line, self._due = "", 0.0

    def show(self, status: Mapping[str, Any], remark: str = "") -> None:
        counts = ", ".join(f"{count:,} {name}" for name, count in status["counts"].items()) or "no orders"
        state = "waiting for you" if status["state"] == "waiting" else status["state"]
        paid = status["spent"]
        spent = f" Spent ${paid:,.{2 if paid >= 0.1 else 3}f}." if paid >= 0.0005 else ""
        if unpriced := status["unpriced"]:
            spent += f" {unpriced:,} attempt{'s' * (unpriced > 1)} of unknown cost."
        line = f"{status['job']}: {state}. {counts}.{spent} {remark}".strip()
        if line == self._line or (state == "running" and not self._live and time.monotonic() < self._due):
            return
        shown = f"\r{line:{len(self._line)}}" if self._live else f"{line}\n"
        print(shown, end="", file=screen(), flush=True)
        self._line, self._due = line, time.monotonic() + PLAIN_REDRAW

    def close(self) -> None:
        if self._live and self._line:
            print(file=screen(), flush=True)
