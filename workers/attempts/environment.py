"""Builds a command's environment. Of the worker's own, only what is listed here gets through."""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from coordination.plans.spec import AgentSpec
from coordination.plans.spec.values import variable_name
from coordination.rules.limits import KB
from workers import agents

ALLOWED = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|LANG|LANGUAGE|LC_\w+|XDG_\w+_(HOME|DIRS)|LD_LIBRARY_PATH"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS|(?i:(HTTPS?|ALL|NO)_PROXY)"
    r"|VIRTUAL_ENV|CONDA_PREFIX|PYENV_(ROOT|VERSION)|NVM_DIR|JAVA_HOME|GOROOT|GOPATH|(CARGO|RUSTUP)_HOME"
)
SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL")
PROXY_PASSWORD = re.compile(r"://[^/:@]*:([^/@]+)@")

# `exec` fails on one value over 128 KiB, and on too many in all. WAVECARD_VARS always has every one.
LONGEST_VALUE = 100 * KB
ALL_VALUES = 500 * KB


def inherited(bin_folder: Path) -> dict[str, str]:
    """Returns the worker's variables that every command gets.

    Wavecard's own Python comes last: it serves where the system has no `python` at all.
    """
    env = {name: os.environ[name] for name in _allowed_names(tuple(os.environ))}
    folders = [str(bin_folder), env.get("PATH", os.defpath), os.path.dirname(sys.executable)]
    return env | {"PATH": os.pathsep.join(folders)}


@cache
def _allowed_names(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if ALLOWED.fullmatch(name)]


def for_agent(spec: AgentSpec) -> dict[str, str]:
    passed = {name: os.environ[name] for name in (*agents.keys(spec), *spec.secrets) if name in os.environ}
    return passed | spec.env


def secret_values(spec: AgentSpec | None, env: Mapping[str, str]) -> list[str]:
    """Returns the values that must be masked in an attempt's log."""
    names = [*spec.secrets, *filter(SECRET_NAME.search, agents.keys(spec))] if spec else []
    proxies = (value for name, value in env.items() if name.upper().endswith("_PROXY"))
    passwords = [password for proxy in proxies for password in PROXY_PASSWORD.findall(proxy)]
    return [value for name in names if (value := env.get(name))] + passwords


def missing_secrets(spec: AgentSpec) -> str:
    if names := [name for name in spec.secrets if name not in os.environ]:
        return f"The secret {', '.join(names)} is not set. Set it, and start the worker again."
    return ""


def for_variables(variables: Mapping[str, Any]) -> dict[str, str]:
    """Returns an order's variables as environment variables, without any that clash or do not fit."""
    pairs: list[tuple[str, str]] = []
    for name, value in variables.items():
        cells = dict(value) if isinstance(value, dict) else {None: value}
        if [variable_name(name, column) for column in cells].count(variable_name(name, "_key")) > 1:
            cells.pop("_key", None)  # it gives way to a column called `key`
        pairs += [(variable_name(name, column), _text(cell)) for column, cell in cells.items()]
    uses = Counter(name for name, _ in pairs)
    env, room = {}, ALL_VALUES
    for name, text in pairs:
        size = len(text.encode())
        if name and uses[name] == 1 and "\0" not in text and size <= min(LONGEST_VALUE, room):
            env[name] = text
            room -= size
    return env


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
