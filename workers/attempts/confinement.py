"""Applies a plan's `sandbox` key: what it adds to a command's sandbox, and what this system leaves open."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from django.conf import settings

from coordination.plans.spec import Plan
from coordination.rules.hosts import Host, of_urls
from workers.agents.base import Reach
from workers.attempts import toolchains
from workers.processes import support
from workers.processes.sandbox import Sandbox, Strict
from workers.tools.wire import SOCKET

OFF = "read, write and reach whatever you can"
REQUIRED = "The strict sandbox cannot be enforced"
# Or every `npm test` would have a refused registry named on its attempt.
NO_UPDATE_CHECKS = {"npm_config_update_notifier": "false", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
INSTALLERS = (  # their settings, in the user's home
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".config/pnpm/rc", ".config/go/env"),
    *(".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".config/pypoetry/config.toml"),
    *(".cargo/config.toml", ".cargo/credentials.toml", ".m2/settings.xml", ".gradle/gradle.properties"),
)
MIRROR = re.compile(
    r"^(?![ \t]*[#;]).*?(?:registry|index|url|GOPROXY).*?(https?://[^\s\"'<,|]+)", re.I | re.M
)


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
    return located(plan.sandbox.read if plan.sandbox else (), origin)


def close(
    sandbox: Sandbox, env: Mapping[str, str], plan: Plan, origin: str, reach: Reach
) -> tuple[Sandbox, Mapping[str, str]]:
    """Returns a command's sandbox made strict, and the environment to go with it."""
    assert plan.sandbox
    listed = located([*plan.sandbox.read, *plan.mounts.values()], origin)
    venvs = located([plan.venv], origin) if plan.venv else []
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
    moved = _without_settings(env, [*named, *reach.read])
    return closed, {**NO_UPDATE_CHECKS, **env, **{name: moved[name] for name in moved.keys() - plan.env}}


def for_setup(plan: Plan, env: Mapping[str, str]) -> Reach:
    """Returns a set-up's hosts, and the installers' settings. A mirror that those name is allowed too."""
    if not (plan.setup and plan.setup.hosts and is_strict(plan)):
        return Reach()
    files = [Path(env.get("HOME") or "/nonexistent", name) for name in INSTALLERS] + [Path("/etc/pip.conf")]
    texts = (file.read_text(errors="replace") for file in files if os.access(file, os.R_OK))
    return Reach(files, [*plan.setup.hosts, *of_urls(url for text in texts for url in MIRROR.findall(text))])


def located(paths: Iterable[str], origin: str) -> list[Path]:
    return [Path(origin, os.path.expanduser(path)) for path in paths]


def _without_settings(env: Mapping[str, str], given: Sequence[Path]) -> dict[str, str]:
    """Returns variables that lead away from the user's settings, unless those may be read.

    Git and uv, among others, give up on a file of settings that exists but cannot be opened.
    """
    home = Path(env.get("HOME") or "/nonexistent")
    config, git = env.get("XDG_CONFIG_HOME") or f"{home}/.config", f"{home}/.gitconfig"
    paths = [f"{path}/" for path in given]
    moved = {}
    if not any(path.startswith(f"{config}/") or f"{config}/".startswith(path) for path in paths):
        moved["XDG_CONFIG_HOME"] = f"{env['TMPDIR']}/.config"
    if "GIT_CONFIG_GLOBAL" not in env:
        readable = (file for file in (git, f"{config}/git/config") if f"{file}/".startswith(tuple(paths)))
        moved["GIT_CONFIG_GLOBAL"] = next(filter(os.path.exists, readable), os.devnull)
    return moved
