"""Defines what describes an agent CLI."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from coordination.plans.spec import AgentSpec
from workers.agents.base import Assignment
from workers.agents.presets.transcript import Transcript
from workers.tools.wire import SOCKET, TOKEN

CHECK_SECONDS = 3600  # a CLI's own limit on a tool call would cut a slow check short


@dataclass
class Launch:
    """What one attempt adds to a preset."""

    args: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    recount: Callable[[Transcript], None] = lambda out: None  # adds the costs that its events leave out


@dataclass(frozen=True)
class Preset:
    title: str
    argv: Sequence[str]
    package: str  # on npm
    reports_cost: bool
    tool_prefix: str  # what the CLI puts before the names of our tools
    credentials: Sequence[str]  # variables, of which any one stands in for a login
    settings: Sequence[str]  # other variables that are passed on
    sign_in: str
    login: Callable[[Mapping[str, str]], Path]  # the file that holds the user's login
    launch: Callable[[Assignment, Path], Launch]  # may fill the folder, which is private to the attempt
    read: Callable[[Any, Transcript], None]  # takes in one event of the CLI's output
    # What a strict sandbox lets it read, besides its login, and reach:
    reads: Callable[[Mapping[str, str]], Sequence[Path]]  # the user's settings
    hosts: Callable[[AgentSpec, Mapping[str, str]], Sequence[str]]  # its provider's
    own_hosts: Sequence[str] = ()  # whichever the provider is
    payer: Callable[[Mapping[str, str]], str] = lambda env: ""  # a variable that it prefers to the login
    # Variables that send it to another provider, each with those that are passed on only then.
    switches: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # For a CLI that cannot renew its login inside the sandbox: does that for it, during a block.
    keep_fresh: Callable[[Mapping[str, str]], AbstractContextManager[None]] | None = None
    env: Mapping[str, str] = field(default_factory=dict)  # defaults, which the plan's `env` overrides
    # For a CLI whose events leave it out: the HTTP status behind an exit code and the end of the log.
    status: Callable[[int, str], int | None] = lambda code, tail: None


def folder(env: Mapping[str, str], variable: str, default: str) -> Path:
    """Returns the folder that the variable names, or else `default` in the user's home."""
    return Path(env.get(variable) or Path(env.get("HOME") or "/nonexistent", default))


def is_on(env: Mapping[str, str], switch: str) -> bool:
    return env.get(switch, "").lower() in ("1", "true", "yes", "on")


def borrow(theirs: Path, ours: Path, *, link: Sequence[str] = (), copy: Sequence[str] = ()) -> None:
    """Fills a private folder with links to and copies of files in the user's own.

    A login is linked, since a token that is renewed in a copy would leave the user with a dead one.
    """
    ours.mkdir(parents=True, exist_ok=True)
    for name in link:
        if (theirs / name).is_file():
            (ours / name).symlink_to(theirs.absolute() / name)
    for name in copy:
        if (theirs / name).is_file():
            shutil.copyfile(theirs / name, ours / name)


def mcp_server(assignment: Assignment) -> dict[str, Any]:
    """Returns the settings with which a CLI starts `wavecard mcp`.

    The socket and token are spelled out, because some CLIs keep their environment from a server.
    """
    return {
        "command": "wavecard",
        "args": ["mcp"],
        "env": {name: assignment.env[name] for name in (SOCKET, TOKEN)},
    }
