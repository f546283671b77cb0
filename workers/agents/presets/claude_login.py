"""Keeps the token of a Claude subscription fresh, from outside the sandbox.

To renew it, Claude Code makes locks in `~/.claude` and in the home folder, and puts a new file in place of
the login. An agent that could do so could also replace the user's settings. So the worker runs
`claude auth status`, which renews a token that is due, under those locks, and calls no model.
"""

import json
import os
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from workers.agents.presets.base import folder

DUE = 300  # seconds before its end, from which Claude Code renews a token
LOOK_EVERY = 20  # seconds
PATIENCE = 60  # seconds

_renewing = threading.Lock()


def login(env: Mapping[str, str]) -> Path:
    return folder(env, "CLAUDE_CONFIG_DIR", ".claude") / ".credentials.json"


@contextmanager
def kept_fresh(env: Mapping[str, str]) -> Iterator[None]:
    """Renews the token whenever it is due: before the block, during it, and at its end."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(LOOK_EVERY):
            _renew(env)

    _renew(env)
    threading.Thread(target=watch, name="claude login", daemon=True).start()
    try:
        yield
    finally:
        done.set()
    _renew(env)


def _renew(env: Mapping[str, str]) -> None:
    """Runs the worker's own `claude`, with the worker's own values: a plan's could name an agent's files."""
    own = {name: os.environ[name] for name, value in env.items() if value and name in os.environ}
    if login(own) != login(env):
        return
    with _renewing, suppress(OSError, subprocess.TimeoutExpired):  # the attempt reports a dead login
        if _is_due(login(own)):
            argv, own["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = ["claude", "auth", "status"], "1"
            subprocess.run(
                argv, env=own, cwd="/", input=b"", capture_output=True, timeout=PATIENCE, check=False
            )


def _is_due(file: Path) -> bool:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return bool(json.loads(file.read_bytes())["claudeAiOauth"]["expiresAt"] / 1000 < time.time() + DUE)
    return False
