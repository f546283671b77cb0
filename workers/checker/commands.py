"""Judges a `run` check: whether its command failed, and whose fault that is."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from coordination.rules.text import elided
from workers.checker.subject import Failure, Subject
from workers.processes.runner import Exit

OUTPUT = 4000  # characters of a command's output in a reason

# As in "sh: 1: ruff: not found", "./lint.sh: line 3: jq: command not found", "env: 'node': No such file".
SHELL_COMPLAINT = re.compile(
    r"^(?P<speaker>[^:\n]+): (?:(?:line )?\d+: )?(?:exec: |eval: )?['‘]?(?P<program>[^:\n]+?)['’]?: "
    r".*(?:not found|No such file|Permission denied|cannot execute|[Ii]s a directory|format error)",
    re.MULTILINE,
)
# Python and dash exit 2 if their script is missing.
SCRIPT_COMPLAINT = re.compile(
    r"^(?P<speaker>[^:\n]+): (?:0: cannot open |can't open file ')(?P<program>[^:\n]+?)'?: .*No such file",
    re.MULTILINE,
)
COMPLAINTS = {126: SHELL_COMPLAINT, 127: SHELL_COMPLAINT, 2: SCRIPT_COMPLAINT}


def judge(
    command: str, ended: Exit, output: str, subject: Subject, guarded: Collection[str], bench: Path
) -> Iterator[Failure]:
    line = " ".join(command.split())
    name = f"The check `{line if len(line) <= 60 else line[:59] + '…'}`"
    output = elided(output.strip(), OUTPUT)
    said = f"It said:\n{output}" if output else "It said nothing."
    if ended.stopped:
        what = "ran out of time" if ended.stopped == "timeout" else f"was stopped ({ended.stopped})"
        yield Failure(f"{name} {what}", f"{name} {what}. {said}")
    elif ended.missing:
        reason = f"{name} could not start: {ended.missing}. Fix the command or its environment in the plan."
        yield Failure(f"{name} cannot start", reason, broken=True)
    elif program := _missing_program(command, ended.code, output, subject, guarded, bench):
        reason = (
            f"{name} could not start `{program}`. Install it where the worker runs (on its PATH or with "
            f"the plan's `setup`), add it to the source and make it executable, or correct the check. {said}"
        )
        yield Failure(f"{name} cannot start", reason, broken=True)
    elif ended.code:
        how = f"exit code {ended.code}" if ended.code > 0 else f"signal {-ended.code}"
        yield Failure(f"{name} failed", f"{name} failed with {how}. {said}")


def _missing_program(
    command: str, code: int, output: str, subject: Subject, guarded: Collection[str], bench: Path
) -> str:
    """Returns the program that the check itself lacks, or "" if the fault may be the output's."""
    if code not in COMPLAINTS or not (complaints := COMPLAINTS[code].findall(output)):
        return ""
    speaker, program = (_relative(name, bench) for name in complaints[-1])
    cell = subject.cell

    def is_own(path: str) -> bool:
        return cell.names(path) or (cell.covers(path) and path not in guarded)

    on_path = code != 2 and "/" not in complaints[-1][1]
    if cell.names(program) or (is_own(program) and not on_path and not program.startswith(("/", "../"))):
        return ""
    if is_own(speaker) and subject.after(speaker):
        return ""
    if program in command or speaker in guarded:
        return program
    # The output may have asked for it, in its first line or through `make` or `eval`.
    asked = any(program.encode() in subject.content(path) for path in subject.written)
    return "" if asked else program


def _relative(name: str, bench: Path) -> str:
    path = posixpath.normpath(name)
    return path.removeprefix(f"{bench}/").removeprefix(f"{os.path.realpath(bench)}/")
