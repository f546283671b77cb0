"""Applies a plan's `sandbox` key: what it adds to a command's sandbox, and what this system leaves open."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from django.conf import settings

from coordination.plans.spec import Plan
from coordination.rules.hosts import Host
from workers.agents.base import Reach
from workers.attempts import toolchains
from workers.processes import support
from workers.processes.sandbox import Sandbox, Strict
from workers.tools.wire import SOCKET

OFF = "read, write and reach whatever you can"
REQUIRED = "The strict sandbox cannot be enforced"


def is_strict(plan: Plan) -> bool:
    return plan.sandbox is not None and settings.WAVECARD_SANDBOX != "off"


def gaps(plan: Plan) -> list[str]:
    """Returns what the plan's strict sandbox should stop, and on this system does not."""
    if plan.sandbox is None:
        return []
    return support.support().gaps if is_strict(plan) else [OFF]


def problem(plan: Plan) -> str:
    """Returns why this worker must not run the plan's commands, or ""."""
    if settings.WAVECARD_SANDBOX == "require" and (left_open := gaps(plan)):
        return (
            "WAVECARD_SANDBOX is require, but this system can enforce only a part of `sandbox: strict`: "
            f"agents could {'; '.join(left_open)}. `wavecard doctor` says why."
        )
    return ""


def listed_paths(plan: Plan, origin: str) -> list[Path]:
    return _located(plan.sandbox.read if plan.sandbox else (), origin)


def close(
    sandbox: Sandbox, env: Mapping[str, str], plan: Plan, origin: str, reach: Reach
) -> tuple[Sandbox, Mapping[str, str]]:
    """Returns a command's sandbox made strict, and the environment to go with it."""
    assert plan.sandbox
    listed = _located([*plan.sandbox.read, *plan.mounts.values()], origin)
    venvs = _located([plan.venv], origin) if plan.venv else []
    read, named = (
        [*toolchains.readable(env, sandbox.writable), *listed, *venvs, *reach.read],
        {*listed, *sandbox.writable},
    )
    closed = Sandbox(
        writable=sandbox.writable,
        readable=sandbox.readable,
        hidden=[*sandbox.hidden, *(path for path in toolchains.system_secrets() if path not in named)],
        strict=Strict(
            readable=read,
            hosts=[Host.parse(host) for host in (*plan.sandbox.hosts, *reach.hosts)],
            sockets=[Path(env[SOCKET])] if SOCKET in env else [],
            listable=[toolchains.ROOT],  # Python lists a folder to import from it
        ),
    )
    return closed, {"GIT_CONFIG_GLOBAL": _git_settings(env, listed), **env}


def _located(paths: Iterable[str], origin: str) -> list[Path]:
    return [Path(origin, os.path.expanduser(path)) for path in paths]


def _git_settings(env: Mapping[str, str], listed: Sequence[Path]) -> str:
    """Returns the user's settings if the plan lists them. Git gives up on a file that it may not read."""
    home = Path(env.get("HOME") or "/nonexistent")
    files = (home / ".gitconfig", Path(env.get("XDG_CONFIG_HOME") or home / ".config", "git/config"))
    readable = (file for file in files if any(map(file.is_relative_to, listed)) and os.path.exists(file))
    return str(next(readable, os.devnull))
