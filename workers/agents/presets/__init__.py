"""Runs an agent CLI. Each CLI is described by a module beside this one."""

import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from coordination.plans.prices import Tokens, price
from coordination.plans.spec import AgentSpec
from coordination.rules.outcomes import Ending, Outcome
from workers.agents import journal, outcomes
from workers.agents.base import Assignment
from workers.agents.presets import claude, codex, gemini, opencode, reach
from workers.agents.presets.base import Preset, is_on
from workers.agents.presets.transcript import Transcript
from workers.processes.runner import Exit
from workers.tools.registry import TOOLS

PRESETS = {
    "claude": claude.PRESET,
    "codex": codex.PRESET,
    "gemini": gemini.PRESET,
    "opencode": opencode.PRESET,
}
STACK_FRAME = re.compile(rb"^    at .*\n", re.MULTILINE)


def _preset(spec: AgentSpec) -> Preset:
    return PRESETS[spec.preset or ""]


def run(assignment: Assignment) -> Ending | None:
    preset, env = _preset(assignment.spec), assignment.env
    journal.say(assignment.log, who_pays(assignment.spec, env))
    if not preset.keep_fresh or preset.payer(env):
        return _run(assignment, preset)
    with preset.keep_fresh(env):
        began_with = _changed_at(preset.login(env))
        ending = _run(assignment, preset)
    if ending and preset.sign_in in ending.reason and _changed_at(preset.login(env)) != began_with:
        cause = "Its login ran out, and was renewed"
        return Ending(Outcome.INTERRUPTED, f"{cause}.", cause)
    return ending


def _changed_at(file: Path) -> int | None:
    with suppress(OSError):
        return file.stat().st_mtime_ns
    return None


def _run(assignment: Assignment, preset: Preset) -> Ending | None:
    launch = preset.launch(assignment, Path(tempfile.mkdtemp(prefix=".cli", dir=assignment.scratch)))
    login = preset.login(assignment.env)
    transcript = Transcript(assignment, preset.read, preset.sign_in)

    def feed(chunk: bytes) -> None:
        transcript.feed(chunk)
        launch.recount(transcript)

    exit = assignment.execute(
        [*preset.argv, *launch.args, *assignment.spec.args],
        stdin=assignment.brief.encode(),
        env={name: value for name, value in preset.env.items() if name not in assignment.env} | launch.env,
        # The file alone. In its folder an agent could plant hooks, which the user's next session would run.
        writable=[login] if login.is_file() and not preset.keep_fresh else [],
        reach=reach.of(preset, assignment),
        on_stdout=feed,
        on_stderr=lambda chunk: assignment.log.write(STACK_FRAME.sub(b"", chunk)),
        until=transcript.until,
    )
    feed(b"\n")
    ending = _ending(assignment, preset, transcript, exit)
    if ending and (transcript.refused or ending.outcome == Outcome.BROKEN) and not transcript.worked:
        assignment.usage.add(0.0)  # no model answered, so the cost is known
    if transcript.uncounted or (transcript.unpriced and assignment.usage.dollars):
        assignment.usage.partial = True
        part = "its subagents" if transcript.uncounted else "one of its models"
        transcript.note(f"The cost of {part} is not known, so this attempt cost more than is shown.")
    return ending


def _ending(assignment: Assignment, preset: Preset, transcript: Transcript, exit: Exit) -> Ending | None:
    if exit.missing:
        return outcomes.broken(*_not_installed(preset))
    if exit.code == 0 and transcript.unfinished:
        cause = "The reply was unfinished"
        transcript.conclude(Ending(Outcome.FAILED, f"{cause}. {transcript.unfinished}", cause))
    if exit.code == 0 or transcript.until.why:
        return transcript.ending
    tail = assignment.log.tail(outcomes.TAIL).strip()
    if status := preset.status(exit.code, tail):
        return transcript.refusal(transcript.complaint or tail, status)
    if not transcript.started and exit.code > 0:
        fix = f"Check the agent's args, and that `{preset.argv[0]}` works in a shell. It said:\n{tail}"
        return outcomes.broken(f"{preset.title} could not start", fix)
    return transcript.ending or outcomes.exited(assignment, exit.code)


def _not_installed(preset: Preset) -> tuple[str, str]:
    return f"The program {preset.argv[0]} was not found", f"Install it: npm install -g {preset.package}"


def preface(spec: AgentSpec, tools: Sequence[str]) -> str:
    """Names the tools, since not every CLI describes an MCP server's tools to its model."""
    prefix = _preset(spec).tool_prefix
    rows = [f"- `{prefix}{tool.name}`: {tool.description}" for tool in TOOLS if tool.name in tools]
    lines = ["## Tools", "", "Edit files and run commands in the current folder. Nobody reads your replies."]
    return "\n".join(lines + (["The MCP server `wavecard` also gives you:", "", *rows] if rows else []))


def keys(spec: AgentSpec) -> list[str]:
    preset, env = _preset(spec), {**os.environ, **spec.env}
    switched = [name for switch, names in preset.switches.items() if is_on(env, switch) for name in names]
    return [*preset.credentials, *preset.settings, *preset.switches, *switched]


def who_pays(spec: AgentSpec, env: Mapping[str, str]) -> str:
    """Returns a sentence that says who pays if a variable overrides the user's login, and otherwise ""."""
    preset, env = _preset(spec), {**env, **spec.env}
    if not (variable := preset.payer(env)) or not preset.login(env).is_file():
        return ""
    return (
        f"The account behind {variable} pays for {preset.title}, and not your login. "
        f'To use the login, give the agent env: {{{variable}: ""}}.'
    )


def problem(spec: AgentSpec, env: Mapping[str, str]) -> str:
    """Returns how to install the CLI if it is missing, and otherwise "".

    A login can be in places that we cannot see, such as a keychain, so only a run can miss it.
    """
    preset = _preset(spec)
    if not shutil.which(preset.argv[0], path=env.get("PATH", os.defpath)):
        return ". ".join(_not_installed(preset))
    return ""


def signed_in(spec: AgentSpec, env: Mapping[str, str]) -> bool:
    preset = _preset(spec)
    return any(map(env.get, preset.credentials)) or bool(preset.payer(env)) or preset.login(env).is_file()


def priced(spec: AgentSpec) -> bool:
    preset = _preset(spec)
    if preset.reports_cost and (spec.preset == "claude" or not spec.base_url):
        return True
    return price(spec, Tokens(1, 1)) is not None
