"""Works out which files and hosts an agent CLI needs in a strict sandbox."""

import re
from contextlib import suppress
from pathlib import Path

from coordination.rules.hosts import of_urls
from workers.agents.base import Assignment, Reach
from workers.agents.presets.base import Preset

# In TOML, JSON with or without comments, and .env files alike.
BASE_URL = re.compile(r"""^(?!\s*(?:#|//)).*?base_?url["'\s]*[:=][\s"']*(https?://[^\s"']+)""", re.I | re.M)


def of(preset: Preset, assignment: Assignment) -> Reach:
    return Reach(preset.reads(assignment.env), _hosts(preset, assignment))


def _hosts(preset: Preset, assignment: Assignment) -> list[str]:
    """Returns the agent's `base_url`, or else its provider's hosts and any that the user has set instead."""
    spec, env = assignment.spec, assignment.env
    if spec.base_url:
        return [*of_urls([spec.base_url]), *preset.own_hosts]
    names = [*preset.settings, *(name for each in preset.switches.values() for name in each)]
    urls = [env[name] for name in names if name.endswith("BASE_URL") and name in env]
    urls += [url for file in preset.reads(env) for url in BASE_URL.findall(_text(file))]
    urls += [f"https://{host}" for host in preset.hosts(spec, env)]  # a region in one may be mistyped
    return [*of_urls(urls), *preset.own_hosts]


def _text(file: Path) -> str:
    """Returns a file of settings, or "" for anything else."""
    with suppress(OSError):
        if file.stem in ("settings", "config", "opencode", ".env"):
            return file.read_text(errors="replace")
    return ""
