"""Runs an agent that is a shell command."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence

from coordination.plans.spec import AgentSpec
from coordination.rules.outcomes import Ending, Outcome
from workers.agents import outcomes
from workers.agents.base import Assignment
from workers.processes.runner import Stop
from workers.tools.registry import TOOLS

TRY_LATER = 75
CANNOT_START = {126: "cannot be run", 127: "was not found"}
# How `sh -c` names a program that it could not start. A script's shell gives the script's name, not `sh`.
COMPLAINT = re.compile(r"(?<![\w.])sh: (?:(?:line )?\d+: )?(?:exec: )?(.+?): ")
SHELL_WORDS = re.compile(
    r"alias|case|cd|command|eval|exec|exit|export|for|if|read|set|trap|ulimit|umask|unset|until|wait|while"
)


def run(assignment: Assignment) -> Ending | None:
    command = assignment.spec.command or ""
    assignment.usage.add(0.0)  # a command costs what it reports, so its cost is never unknown
    until = Stop()
    assignment.tools.on_call = lambda: until.set("max_cost") if outcomes.over_limit(assignment) else None
    code = assignment.execute(["sh", "-c", command], stdin=assignment.brief.encode(), until=until).code
    if ending := outcomes.over_limit(assignment):
        return ending
    if code == 0:
        return None
    if code == TRY_LATER:
        return Ending(Outcome.INTERRUPTED, "The command asked to be tried later.", "Exited with code 75")
    if code in CANNOT_START and (program := _own_program(command, assignment.log.tail(outcomes.TAIL))):
        return outcomes.broken(f"The program {program} {CANNOT_START[code]}", _fix(code))
    return outcomes.exited(assignment, code)


def _own_program(command: str, log: str) -> str:
    """Returns the program that the shell could not start, if the command itself names it."""
    return next((name for name in reversed(COMPLAINT.findall(log)) if name in command or "$" in command), "")


def _fix(code: int) -> str:
    if code == 126:
        return "Make it executable with chmod +x, or put its interpreter before it in the agent's command."
    return "Install it on the worker's PATH, or correct the agent's command."


def preface(spec: AgentSpec, tools: Sequence[str]) -> str:
    rows = [f"- `wavecard tool {tool.usage}`: {tool.description}" for tool in TOOLS if tool.name in tools]
    return "\n".join(["## Tools", "", "Run these in a shell:", "", *rows]) if rows else ""


def keys(spec: AgentSpec) -> list[str]:
    return []


def problem(spec: AgentSpec, env: Mapping[str, str]) -> str:
    """Returns why the command's program cannot be found, or "".

    It judges only a command that starts with a plain program name: the rest depends on the workbench.
    """
    try:
        words = shlex.split(spec.command or "", comments=True)
    except ValueError:  # a here-document, for one, need not balance its quotes
        return ""
    program = next((word for word in words if not re.match(r"\w+=", word)), "")
    if not re.fullmatch(r"\w[\w.+-]*", program) or SHELL_WORDS.fullmatch(program):
        return ""
    if shutil.which(program, path=env.get("PATH", os.defpath)):
        return ""
    return f"The program {program} was not found. {_fix(127)}"


def priced(spec: AgentSpec) -> bool:
    return True
