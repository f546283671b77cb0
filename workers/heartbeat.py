"""Keeps a worker's row up to date, and decides which orders it leaves to other workers."""

import os
import socket
import time
from collections.abc import Iterator
from importlib.metadata import version

from coordination.db import disks, store
from coordination.models import Agent, Item, Job, Route, Worker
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
        if not (route.agent and self._problem(route.job, route.agent)):
            return True
        if not self._peer_can_run(route):
            self._read_others()  # one that can may have started since the last check-in
        return not self._peer_can_run(route)

    def _peer_can_run(self, route: Route) -> bool:
        """Returns whether another worker can run the route's agent, or has not judged it yet."""
        key = heartbeats.agent_key(route.job, route.agent_id)
        return any(key not in peer.lacks for peer in self.peers(route))

    def peers(self, route: Route) -> list[Worker]:
        """Returns the other workers that could claim the route's orders in this one's place."""
        return [other for other in self._others if other.job_id == self.job_id and other.serves(route)]

    def check_in(self, hold_up: str) -> None:
        """Reads the others' rows, and writes its own if that has changed or is due.

        `hold_up` says why this worker starts nothing just now.
        """
        self._read_others()
        self._problems = {}  # a program may have been installed since
        lacks = {
            heartbeats.agent_key(job, agent.pk): f"{job}, {agent}: {why}"
            for job, agent in self._wanted()
            if self._own.serves_queue(agent.queue) and (why := self._problem(job, agent))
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

    def _wanted(self) -> Iterator[tuple[Job, Agent]]:
        """Yields the agents that have ready orders, and those that an open card may offer."""
        yield from ((route.job, route.agent) for route in progress.ready_routes(self.job_id) if route.agent)
        items = Item.objects.pending()
        asking = items.filter(job=self.job_id) if self.job_id else items
        for agent in Agent.objects.filter(job__in=asking.values("job")).select_related("job"):
            names = store.plan(agent.job).agents
            if len(names) > 1 and agent.name in names:
                yield agent.job, agent

    def _problem(self, job: Job, agent: Agent) -> str:
        """Returns why the agent cannot run on this worker, or ""."""
        key = heartbeats.agent_key(job, agent.pk)
        if (problem := self._problems.get(key)) is None:
            spec, plan = agent.spec, store.plan(job)
            env = environment.inherited(self.workdir.bin) | plan.env | environment.for_agent(spec)
            problem = (
                environment.missing_secrets(spec) or agents.problem(spec, env) or confinement.problem(plan)
            )
            self._problems[key] = problem
        return problem
