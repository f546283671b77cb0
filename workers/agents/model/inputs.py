"""Follows which of an order's inputs a model has read."""

import os
from collections.abc import Mapping

from workers.agents.base import Assignment

READING = ("read_file", "edit_file", "read")
FEW = 20  # of more inputs than this, a model is expected to open only those that it needs


class Inputs:
    def __init__(self, assignment: Assignment) -> None:
        self._bench, self._paths = assignment.bench, assignment.reads
        self._read: set[str] = set()
        self._failed: set[str] = set()
        self._commands: list[str] = []
        self._successes: list[str] = []  # of those

    def note(self, tool: str, arguments: Mapping[str, object], answer: str, failed: bool) -> None:
        if tool in READING:
            path = os.path.relpath(self._bench / str(arguments.get("path")), self._bench)
            (self._failed if failed else self._read).add(path)
        elif tool == "run" and not failed:
            self._commands.append(str(arguments.get("command")))
            if answer.endswith("[Exit code 0]"):
                self._successes.append(self._commands[-1])

    def unread(self) -> list[str]:
        """Returns the inputs that it never managed to read.

        A command may read any file. After one, an input counts only if it failed to open, and no command
        that names it succeeded.
        """
        all_expected = len(self._paths) <= FEW and not self._commands
        return [
            path
            for path in self._paths
            if path not in self._read
            and (all_expected or path in self._failed)
            and not any(os.path.basename(path) in command for command in self._successes)
        ]
