"""Holds what one order has in a slot, and runs its commands and its checks there."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from coordination.db import database, store
from coordination.models import Order
from coordination.plans.spec import Plan
from coordination.rules.briefs import Brief
from coordination.rules.files import Change, Tree
from coordination.rules.outcomes import SETUP_FAILED, Verdict
from workers import checker
from workers.agents.base import NOTHING_MORE, Reach
from workers.attempts import confinement, environment, given
from workers.attempts.access import Access
from workers.attempts.laying import Layout
from workers.attempts.setup import Dependencies
from workers.processes.log import Log
from workers.processes.runner import Exit, Runner, Stop
from workers.workbench import Draft, disk, empty, venvs
from workers.workbench.in_memory import MemoryBench
from workers.workbench.tool_caches import ToolCaches
from workers.workdir import Slot


class AttemptContext:
    def __init__(self, slot: Slot, order: Order, bases: Sequence[str], brief: Brief, number: int) -> None:
        self.slot, self.order, self.bases, self.brief, self.number = slot, order, tuple(bases), brief, number
        self.halt = Stop()  # ends whatever is running, and all that would follow
        self.on_lost = self.halt.set  # is told why a command was ended under it: its lease, or its supervisor
        self.spec = agent.spec if (agent := order.route.agent) else None
        self.env = environment.inherited(slot.workdir.bin)  # for agents and checks alike
        self.agent_env = environment.for_agent(self.spec) if self.spec else {}
        self.log = self.new_log()
        self.applied: set[str] = set()  # paths that were written for the order, and not by its agent
        self.left_out: list[str] = []  # as last collected
        self.refused: list[str] = []  # hosts that a strict sandbox kept its commands from
        self.unenforced: list[str] = []  # what this system leaves open of that sandbox
        self.terms = checker.Terms.of(order)
        self.dependencies: Dependencies | None = None
        self.uninstallable = ""  # why the set-up failed on the output that was last laid
        self.memory: MemoryBench | None = None  # in place of the slot's workbench
        self.access = Access()

    def set_up(self) -> None:
        job = self.order.job
        self.prepare_files(store.source(job), store.plan(job), store.tree(job, self.bases))
        for output in self.brief.carried:
            self.apply(store.output(output).changes)
        database.release()

    def prepare_files(self, source: store.Source, plan: Plan, tree: Tree) -> None:
        """Lays the workbench, writes the brief and the last draft, and builds the environment.

        A dry run calls this too, with an order and a job that are not stored.
        """
        slot = self.slot
        self.source, self.plan, self.tree = source, plan, tree
        if plan.wave_checks:  # they judge this output too, before anybody has seen it
            from coordination.plans.expanding.checks import guarded_by

            named = guarded_by([check.dump() for check in plan.wave_checks], source.tree)
            self.terms = replace(self.terms, guarded=sorted({*self.terms.guarded, *named}))
        database.release()  # laying can take long, or wait for a slot that needs a connection
        self.access = Access.of(slot, self.order, source, plan)
        self.unenforced = confinement.gaps(plan)
        self.env, caches = environment.inherited(slot.workdir.bin), None
        if slot.workdir.sandboxed or plan.setup or confinement.is_strict(plan):
            caches = ToolCaches(slot.caches, self.env | plan.env, tree, self.access.writable)
            self.env |= caches.variables(plan.env, for_setup=plan.setup is not None)
            if plan.setup:
                self.env.pop("VIRTUAL_ENV", None)  # an installer would take the user's for the project's
                self.dependencies = Dependencies(slot, plan, source, tree, caches, self.halt)
        self._add_plan_variables()
        install = partial(self._run_setup, dict(self.env))
        self._layout = Layout(
            slot, self.order.job, source, plan, self.bases, tree, caches, self.dependencies, install
        )
        self.lay(tree)
        if self.dependencies:
            self.dependencies.ensure_writable(self.order.cell.literals)
            self.env |= self.dependencies.variables(self.env["PATH"])
        disk.make_parents(slot.bench.path, self.order.cell.literals)
        empty(slot.scratch)
        given.write(slot, self.order, self.brief)
        database.release()

    def _add_plan_variables(self) -> None:
        slot, plan = self.slot, self.plan
        self.env |= plan.env | given.variables(slot, self.order, self.brief, self.number)
        self.env |= {name: str(path) for name, path in self.access.mounts.items()}
        if plan.venv:
            venv = venvs.locate(self.order.job.origin, plan.venv)
            mirror = venvs.Mirror(venv, Path(self.source.folder), slot.bench.path, slot.given / "venv")
            self.env |= mirror.activate(self.env)

    def lay(self, tree: Tree) -> None:
        """Makes the workbench hold this tree. If it breaks the set-up, `check` reports that."""
        self.uninstallable = self._layout.lay(tree)

    def _run_setup(self, env: Mapping[str, str], command: str) -> tuple[Exit, str]:
        """Runs the set-up's command with nothing of the order's. Returns what it said, too."""
        assert self.plan.setup
        env = {n: v for n, v in env.items() if not n.startswith("WAVECARD_") or n in self.access.mounts}
        said, reach = self.new_log(), confinement.for_setup(self.plan, env)
        orders_own = self.access, self.refused
        self.access, self.refused = replace(self.access, writable=()), []
        try:
            with self.timed(seconds=self.plan.timeout) as stop:
                argv, runner = ["sh", "-c", command], self.slot.runner
                ended = self.run(runner, argv, env, stop, said.write, said.write, reach=reach)
            return ended, f"{said.text()}\n{self.plan.setup.refusal(self.refused)}"
        finally:
            self.access, self.refused = orders_own

    @contextmanager
    def timed(self, *others: Stop | None, seconds: float | None = None) -> Iterator[Stop]:
        """Yields a Stop for the step's timeout, which also follows `halt` and any others."""
        stop = Stop(self.order.step.timeout if seconds is None else seconds, self.slot.lease.worked)
        with ExitStack() as following:
            for leader in filter(None, (self.halt, *others)):
                following.enter_context(leader.on_set(_passing_on(leader, stop)))
            yield stop

    def run(
        self,
        runner: Runner,
        argv: Sequence[str],
        env: Mapping[str, str],
        stop: Stop,
        on_stdout: Callable[[bytes], None],
        on_stderr: Callable[[bytes], None],
        stdin: bytes = b"",
        writable: Sequence[Path] = (),
        reach: Reach = NOTHING_MORE,
    ) -> Exit:
        if problem := confinement.problem(self.plan):
            return Exit(127, missing=problem)
        job, strict = self.order.job, confinement.is_strict(self.plan)
        sandbox = (
            self.access.sandbox(self.slot, job, writable) if strict or self.slot.workdir.sandboxed else None
        )
        if sandbox and strict:
            sandbox, env = confinement.close(sandbox, env, self.plan, job.origin, reach)
        self.slot.lease.wait(stop)
        ended = runner.run(
            argv,
            cwd=self.slot.bench.path,
            env=env,
            stop=stop,
            sandbox=sandbox,
            stdin=stdin,
            on_stdout=on_stdout,
            on_stderr=on_stderr,
        )
        if ended.stopped in ("lease", "supervisor"):
            self.on_lost(ended.stopped)
        self.refused += [host for host in map(self.log.mask, ended.refused) if host not in self.refused]
        return ended

    def with_refusals(self, reason: str) -> str:
        """Returns the reason of a failure, with the hosts that were refused so far."""
        line = self.plan.sandbox.refusal(self.refused) if self.refused and self.plan.sandbox else ""
        return reason if line in reason else f"{reason}\n{line}"

    def read(self, digest: str) -> bytes:
        """Returns the bytes of a file that the attempt was given or has written."""
        return (self.memory or self.slot.workdir.cache).read(digest)

    def collect(self) -> Draft:
        ignore, unwanted = [*self.source.ignore, *self.plan.kept], [*self.plan.ignore, *self.plan.kept]
        draft = self.slot.bench.collect(
            self.order.cell, ignore, unwanted, self.applied, self.slot.kept("bench"), self.plan.source.exclude
        )
        self.left_out = draft.left_out
        return draft

    def check(
        self, draft: Draft, stop: Stop, runner: Runner | None = None, terms: checker.Terms | None = None
    ) -> Verdict:
        if self.uninstallable:
            return Verdict(False, self.uninstallable, SETUP_FAILED)
        verdict = self._verdict(draft, stop, runner, terms or self.terms)
        reason = verdict.reason if verdict.passed else self.with_refusals(verdict.reason)
        return replace(verdict, reason=self.log.mask(reason), cause=self.log.mask(verdict.cause))

    def _verdict(self, draft: Draft, stop: Stop, runner: Runner | None, terms: checker.Terms) -> Verdict:
        def shell(command: str) -> tuple[Exit, str]:
            said = self.new_log()
            ended = self.run(
                runner or self.slot.runner, ["sh", "-c", command], self.env, stop, said.write, said.write
            )
            return ended, said.text()

        return checker.check(self.slot.bench, draft, terms, shell)

    def new_log(self) -> Log:
        return Log(environment.secret_values(self.spec, self.env | self.agent_env))

    def apply(self, changes: Sequence[Change]) -> None:
        """Makes these changes in the workbench, as an agent would."""
        self.applied.update(change.path for change in changes)
        for change in sorted(changes, key=lambda change: change.after is not None):
            self.slot.bench.put(change.path, change.file)


def _passing_on(leader: Stop, follower: Stop) -> Callable[[], None]:
    return lambda: follower.set(leader.why)
