"""Two jobs of two waves under budgets, the processes that run them, and the person who answers."""

import json
import random
from collections import Counter
from pathlib import Path

from tests.support.plans import step
from tests.support.team import fetch, until

JOBS = ("east", "west")  # they are alike, so they store the same files at the same time
SLOTS = 3  # of each job; the workers have more, so it is the job's limit that holds
LEASE = 8
PAYS_EVERY = 3  # one order in so many costs a cent
COVERED = 0.6  # the share of that cost which the first budget covers
QUEUES = {"one": "default,far", "two": "default", "celery": "default,far"}  # by machine
OPEN_ITEMS = """
SELECT item.id, kind, name FROM coordination_item item JOIN coordination_job job ON job.id = job_id
WHERE state = 'open'
"""


class Storm:
    def __init__(self, team, postgres, orders, faults, seed):
        self.team, self.postgres, self.cli = team, postgres, team.cli
        self.orders, self.faults, self.random = orders, faults, random.Random(seed)
        self.stretch = orders // (len(faults) + 1)
        self.per_step = orders // len(JOBS) // 2
        self.cents = int(2 * self.per_step / PAYS_EVERY * COVERED)
        self.decisions = {}  # those that the server confirmed: the answer, by job and item
        self.paid_at_first_cap = {}  # by job
        self.struck = Counter()
        self.workers = {}
        self.call, self.staying = self.cli.outside / "call", self.cli.outside / "staying"
        self.cli.env |= {"WAVECARD_LEASE": str(LEASE), "WAVECARD_SLOTS": "4"}

    def start(self, machines):
        cli = self.cli
        (cli.outside / "locks").mkdir()
        (cli.outside / "ends").touch()
        self.start_server()
        for machine in machines:
            self.start_worker(machine)
        cli("user", "add", "reviewer", "--role", "reviewer", "--no-password")
        self.token = cli("user", "token", "reviewer").stdout.strip()
        for job in JOBS:
            self.submit(job)
        for worker in self.workers.values():
            self.team.name_of(worker)

    def submit(self, job):
        cli = self.cli
        agent = {"command": "exec sh agent.sh", "max_cost": 0.01, "writable": [str(cli.outside)]}
        cli.plan(
            [step("a", self.per_step, agent="any"), step("b", self.per_step, needs=["a"], agent="far")],
            {"agent.sh": Path(__file__).with_name("agent.sh").read_text()},
            agents={"any": agent, "far": agent | {"queue": "far"}},
            name=job,
            slots=SLOTS,
            budget=self.cents / 100,
            env={
                "JOB": job,
                "SLOTS": str(SLOTS),
                "STRETCH": str(self.stretch),
                "PAYS_EVERY": str(PAYS_EVERY),
                "LAST": f"b/{self.per_step}",
            },
        )
        cli("submit", "plan.json")

    def start_worker(self, machine):
        start = self.team.celery if machine == "celery" else self.team.worker
        self.workers[machine] = start(machine, slots=4, queues=QUEUES[machine])

    def blow(self):
        """Each fault strikes at a random point of its own stretch of the work."""
        for number, fault in enumerate(self.random.sample(self.faults, len(self.faults))):
            self.allow(number)
            moment = number * self.stretch + self.random.randrange(1, self.stretch)
            self.attend(lambda moment=moment: len(self.cli.lines("ends")) >= moment)
            self.call.touch()
            self.attend(self.staying.is_symlink)
            fault(self)
            self.call.unlink()
            self.staying.unlink()
            self.struck[fault.__name__] += 1
        (self.cli.outside / "calm").touch()
        for number in range(len(self.faults), 2 * self.orders // self.stretch):
            self.allow(number)
        self.attend(lambda: not self.team.sql("SELECT 1 FROM coordination_job WHERE finished_at IS NULL"))

    def allow(self, stretch):
        (self.cli.outside / f"until-{stretch}").touch()

    def attend(self, condition):
        """Answers cards until the condition holds. It fails only when nothing moves any more."""
        while not condition():
            ends = len(self.cli.lines("ends"))
            until(
                lambda ends=ends: len(self.cli.lines("ends")) > ends or self.answer() or condition(),
                "a job to move",
            )

    def answer(self):
        """Says yes, and at once kills what has just taken the answer."""
        for item, kind, job in self.team.sql(OPEN_ITEMS):
            if kind == "budget":
                self.paid_at_first_cap.setdefault(job, len(self.cli.lines(f"paid-{job}")))
            status, text = fetch(self.server, f"/api/v1/items/{item}/answer", self.token, {"answer": "yes"})
            assert status in (200, 409), text
            if status == 200:
                self.decisions[job, item] = json.loads(text)["answer"]
                self.kill_server()
                if self.postgres:
                    self.postgres.stop()
                    self.postgres.start()
                self.start_server()
                return True
        return False

    def start_server(self):
        """Waits for it: a command that loses the database as it starts says so and exits."""
        self.server = self.team.serve()
        self.server.link()

    def kill_server(self):
        self.server.process.kill()
        self.server.wait()

    def running(self):
        """The pids of the workers that hold a lease."""
        holders = "SELECT worker FROM coordination_attempt WHERE outcome = 'running'"
        return {
            pid for (pid,) in self.team.sql(f"SELECT pid FROM coordination_worker WHERE name IN ({holders})")
        }

    def victim(self):
        """The machine whose agent is staying, or any if that agent is the server's."""
        name = str(self.staying.readlink())
        its = [machine for machine, worker in self.workers.items() if f"-{worker.pid}-" in name]
        return self.random.choice(its or list(self.workers))
