"""Runs Wavecard on this machine, in child processes.

So the caller's Django, event loop and signals are left alone, and so are its modules named `dashboard`
or `workers`. The other end is in dashboard/cli/commands/internal.py.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress

from wavecard._api import Api
from wavecard._errors import Error, with_keywords

COMMAND = [sys.executable, "-P", "-m", "dashboard.cli"]


class Child(subprocess.Popen[bytes]):
    """A command that runs until it is stopped or its input ends, as it does however the caller ends."""

    def __init__(self, env: Mapping[str, str], *arguments: str) -> None:
        self.env = env
        # In a session of its own, so that Ctrl-C in another cell does not reach it.
        super().__init__(
            [*COMMAND, "_internal", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE if arguments == ("serve",) else subprocess.DEVNULL,
            env=env,
            start_new_session=True,
        )

    def stop(self) -> None:
        self.terminate()
        self.communicate()


class Local:
    """One home's dashboard, and a worker for each job that was waited for. No other job is worked on."""

    _known: dict[frozenset[tuple[str, str]], "Local"] = {}

    def __init__(self, settings: Mapping[str, str]) -> None:
        self._settings = settings
        self._server: tuple[Child, Api] | None = None
        self._workers: dict[str, Child] = {}
        self._lock, self._pid = threading.RLock(), os.getpid()
        atexit.register(self.close)

    @classmethod
    def get(cls) -> "Local":
        """Returns the one for the WAVECARD_ settings as they are now."""
        settings = {name: value for name, value in os.environ.items() if name.startswith("WAVECARD_")}
        if home := settings.get("WAVECARD_HOME", "").strip():
            settings["WAVECARD_HOME"] = os.path.abspath(os.path.expanduser(home))
        key = frozenset(settings.items())
        return cls._known.get(key) or cls._known.setdefault(key, cls(settings))

    @property
    def env(self) -> dict[str, str]:
        others = {name: value for name, value in os.environ.items() if not name.startswith("WAVECARD_")}
        return others | dict(self._settings)

    def command(self, *arguments: str, stdin: str = "") -> tuple[str, str]:
        """Runs a `wavecard` command, and returns its output and its remarks."""
        done = subprocess.run(
            [*COMMAND, *arguments],
            input=stdin,
            capture_output=True,
            env=self.env | {"PYTHONIOENCODING": "utf-8"},
            encoding="utf-8",
        )
        if done.returncode:
            cause = with_keywords(done.stderr.strip())
            raise Error(cause or f"Wavecard ended with the code {done.returncode}.")
        return done.stdout, done.stderr

    def api(self) -> Api:
        """Returns the API of the home's dashboard, which it starts if need be."""
        with self._lock:
            if not self._server or self._server[0].poll() is not None:
                child = Child(self.env, "serve")
                try:
                    assert child.stdout
                    if not (line := child.stdout.readline()):
                        raise Error("The dashboard did not start. `wavecard doctor` says why.")
                except BaseException:
                    child.stop()
                    raise
                self._server = child, Api(**json.loads(line), direct=True)
            return self._server[1]

    def work_on(self, job: str) -> Child:
        """Returns the job's worker, which it starts if need be."""
        with self._lock:
            worker = self._workers.get(job)
            if not worker or worker.poll() is not None:
                self.stop_work_on(job)
                worker = self._workers[job] = Child(self.env, "work", "--", job)
            return worker

    def renew_workers(self) -> None:
        """Replaces each idle worker whose environment is out of date, so that a key set since is used."""
        for job, worker in list(self._workers.items()):
            with suppress(Error):  # its job may have been deleted
                if worker.env != self.env and self.api().call(f"jobs/{job}?limit=1")["state"] != "running":
                    self.stop_work_on(job)
                    self.work_on(job)

    def stop_work_on(self, job: str) -> None:
        """Stops the job's worker, which ends its agents and releases their attempts."""
        with self._lock, suppress(KeyError):
            self._workers.pop(job).stop()

    def close(self) -> None:
        if os.getpid() != self._pid:  # a fork of the caller
            return
        for job in list(self._workers):
            self.stop_work_on(job)
        if self._server:
            (child, _), self._server = self._server, None
            child.stop()
