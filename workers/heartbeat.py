"""Keeps a worker's row up to date, and decides which orders it leaves to other workers."""

import os
import socket
import time
from importlib.metadata import version

from coordination.db import disks, store
from coordination.models import Route, Worker
from coordination.queries import heartbeats, progress
from workers import agents
from workers.attempts import confinement, environment
from workers.workdir import WorkDir

CHECK_IN = heartbeats.SILENCE.total_seconds() / 4


class Heartbeat:
    """A worker's own row in the table of workers, and what it last read in the others' rows."""

    def __init__(self, workdir: WorkDir, slots: int, job_id: int | None, queues: list[str] | None) -> None:
        self.workdir, self.slots, self.job_id = workdir, slots, job_id
        self._own = Worker(job_id=job_id, queues=queues)
        self._version = version("wavecard")
        self._others: list[Worker] = []
        self._problems: dict[str, str] = {}
        self._written: dict[str, object] = {}
        self._checked_in = self._trust_from = 0.0

    def takes(self, route: Route) -> bool:
        """Returns whether this worker should claim the route's orders.

        An agent that nobody can run is taken all the same: its attempt puts the fix on the card.
        """
        if not self._own.serves(route):
            return False
        if self.job_id is None and any(other.job_id == route.job.pk for other in self._others):
            return False  # that job's own worker holds its shell's keys and PATH
        # A peer that has not judged the agent yet counts as able, so a new job is not broken by a race.
        return all(_key(route) in peer.lacks for peer in self.peers(route)) or not self._problem(route)

    def peers(self, route: Route) -> list[Worker]:
        """Returns the other workers that could claim the route's orders in this one's place."""
        return [other for other in self._others if other.job_id == self.job_id and other.serves(route)]

    def check_in(self, hold_up: str) -> None:
        """Reads the others' rows, and writes its own if that has changed or is due.

        `hold_up` says why this worker starts nothing just now.
        """
        self._read_others()
        self._problems = {}  # a program may have been installed since
        routes = filter(self._own.serves, progress.ready_routes(self.job_id))
        lacks = {
            _key(route): f"{route.job}, {route.agent}: {why}"
            for route in routes
            if (why := self._problem(route))
        }
        fields, workdir = (
            {"version": self._version, "queues": self._own.queues, "lacks": lacks, "hold_up": hold_up},
            self.workdir,
        )
        if fields != self._written or time.monotonic() - self._checked_in > CHECK_IN:
            host, pid = socket.gethostname(), os.getpid()
            heartbeats.check_in(workdir.name, host, pid, self.slots, self.job_id, workdir.sandboxed, **fields)
            disks.refusing_writes.clear()
            self._written, self._checked_in = dict(fields), time.monotonic()

    def _read_others(self) -> None:
        """Reads the other live workers' rows.

        After an outage every worker looks silent, this one too. The others get time to check in.
        """
        alive = {worker.name: worker for worker in heartbeats.alive()}
        if not alive.pop(self.workdir.name, None) and self._written:
            self._trust_from = time.monotonic() + CHECK_IN
        if time.monotonic() < self._trust_from:
            alive = {worker.name: worker for worker in self._others} | alive
        self._others = list(alive.values())

    def _problem(self, route: Route) -> str:
        """Returns why the route's agent cannot run on this worker, or ""."""
        if route.agent is None:
            return ""
        if (problem := self._problems.get(_key(route))) is None:
            spec, plan = route.agent.spec, store.plan(route.job)
            env = environment.inherited(self.workdir.bin) | plan.env | environment.for_agent(spec)
            problem = (
                environment.missing_secrets(spec) or agents.problem(spec, env) or confinement.problem(plan)
            )
            self._problems[_key(route)] = problem
        return problem


def _key(route: Route) -> str:
    """Returns the key of a route's agent in `Worker.lacks`. It names the plan, which may change the agent."""
    return f"{route.agent_id}:{route.job.plan[:16]}"
