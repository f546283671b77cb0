"""One attempt, from its claim to what is handed in: workbench, agent, self-check, re-check."""

import json
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from coordination import database, disks
from coordination.errors import Refused
from coordination.line.claims import Claim
from coordination.line.handin import Checked, Work
from coordination.plans.spec import AgentSpec
from coordination.rules import scores
from coordination.rules.endings import Ending, Outcome
from coordination.rules.files import Output
from coordination.rules.words import trimmed
from coordination.team import improving
from workers import agents, faults
from workers.agents.base import Assignment
from workers.attempts import environment
from workers.attempts.keeper import Keeper
from workers.attempts.stage import Stage
from workers.attempts.team_desk import TeamDesk
from workers.processes.runner import Exit, Stop
from workers.site import Slot
from workers.tools.table import Toolbox
from workers.workbench.venvs import BadVenv

logger = logging.getLogger(__name__)

WORKER_LOST = "Its worker was lost"
FAILURES = (Outcome.FAILED, Outcome.BROKEN)
HALTS = {
    "cancelled": Ending(Outcome.CANCELLED),
    "released": Ending(Outcome.RELEASED, "Its worker was shut down."),
    "lease": Ending(Outcome.LOST, "Its worker could not renew the lease.", WORKER_LOST),
    "supervisor": Ending(Outcome.LOST, "Its supervisor died.", WORKER_LOST),
}


class Run:
    def __init__(self, claim: Claim, slot: Slot, *, alone: bool = True) -> None:
        """`alone`: no other worker could take the order, so it waits here if there is no room to start."""
        attempt = self.attempt = claim.attempt
        self.stage = Stage(slot, attempt.order, attempt.bases, claim.brief, attempt.number)
        self.desk = TeamDesk(self.stage, attempt.pk)
        self.keeper = Keeper(self.stage)
        self.alone = alone
        self.paid = False  # its agent has started

    def perform(self) -> Work:
        stage = self.stage
        try:
            work = self._work()
        except BadVenv as problem:
            self.desk.usage.add(0)
            work = Work(Ending(Outcome.BROKEN, str(problem), "The venv cannot be used"))
        except Exception as error:  # a full disk, a lost database, a bug: none of them is the order's fault
            work = self._faulted(error)
        if stage.halt.why and work.ending.outcome != Outcome.DONE:
            work = Work(HALTS[stage.halt.why])
        ending = replace(
            work.ending, reason=stage.log.mask(work.ending.reason), cause=stage.log.mask(work.ending.cause)
        )
        return replace(
            work,
            ending=ending,
            log=stage.log.text(),
            usage=self.desk.usage,
            read=stage.slot.site.cache.read,
            progress=self.desk.last_progress,
            left_out=stage.left_out if work.output else (),
        )

    def _faulted(self, error: Exception) -> Work:
        if isinstance(error, Refused) and not disks.lacks_room(error):
            return Work(Ending(Outcome.FAILED, str(error), "Its files could not be laid out"))
        if not self.stage.halt.why:
            foreseen = isinstance(error, (OSError, faults.Fault, *database.DOWN))
            logger.warning("The worker failed on %s: %r", self.attempt.order, error, exc_info=not foreseen)
        return Work(faults.ending(error, rerun=not self.paid), self.keeper.salvage() if self.paid else None)

    def _work(self) -> Work:
        stage, order = self.stage, self.attempt.order
        if self.alone:
            self.keeper.with_room(stage.set_up, tidy=stage.slot.clear)
        else:
            stage.set_up()
        began, ending = time.monotonic(), None
        if order.replay:
            self.desk.usage.add(0)
        elif stage.spec:
            ending = self._run_agent(stage.spec)
        starved = self.paid and stage.slot.site.room.may_have_failed(began, stage.log.tail(2000))
        if starved and ending and ending.outcome in FAILURES:  # no waiting: its own files may fill the disk
            return self._starved(Work(ending, self.keeper.salvage()))
        self.keeper.note_agent_ended()
        work = self._judge(ending)
        return self._starved(work) if starved and work.ending.outcome in FAILURES else work

    def _starved(self, work: Work) -> Work:
        """The agent had no room to finish, so it runs again. A second time, that is for a person to say."""
        earlier = self.attempt.order.attempts.filter(round=self.attempt.round, cause=faults.DISK_FULL)
        fault = faults.Fault(f"the agent could not finish.\n{work.ending.reason}", faults.DISK_FULL)
        return Work(faults.ending(fault, rerun=not self.keeper.with_room(earlier.exists)), work.output)

    def _judge(self, ending: Ending | None) -> Work:
        """Collects and checks what the agent left."""
        stage, persist = self.stage, self.keeper.persist
        improve = improving.spec_of(self.attempt.order)
        if improve and not stage.spec and not stage.brief.carried:
            return self._scored(Work(Ending(Outcome.YIELDED), Output((), stage.bases)), improve.score)
        if ending:
            return Work(ending, Output(persist(stage.collect).changes, stage.bases))
        if stage.halt.why:
            return Work(HALTS[stage.halt.why])
        if self.desk.children:
            return self._yielded()
        output, checks = stage.check_twice(persist)
        work = Work(ending_of(checks), output, checks)
        is_evaluation = stage.spec and work.ending.outcome == Outcome.DONE
        return self._scored(work, improve.score) if improve and is_evaluation else work

    def _yielded(self) -> Work:
        """The checks wait for the whole. The cell rule does not."""
        draft = self.keeper.persist(self.stage.collect)
        verdict = self.stage.check_cell(draft)
        outcome = Outcome.YIELDED if verdict.passed else Outcome.FAILED
        return Work(Ending(outcome, verdict.reason, verdict.cause), Output(draft.changes, self.stage.bases))

    def _scored(self, work: Work, command: str) -> Work:
        return self.keeper.persist(lambda: self._score(work, command))

    def _score(self, work: Work, command: str) -> Work:
        """A scorer that fails gives no score, so it is never taken for a bad one."""
        assert work.output is not None
        ended, printed, said = self.stage.measure(command, work.output.changes)
        if ended.code == 0 and not ended.stopped and (score := scores.parse(printed)) is not None:
            return replace(work, score=score)
        what = f"exited with code {ended.code}" if ended.code else "did not print a number as its last line"
        reason = f"The scorer `{command}` {'timed out' if ended.stopped else what}.\n{trimmed(said, 4000)}"
        return replace(work, ending=Ending(Outcome.FAILED, reason, "The scorer gave no score"))

    def _run_agent(self, spec: AgentSpec) -> Ending | None:
        stage, desk = self.stage, self.desk
        if missing := environment.missing_secrets(spec) or stage.missing_mounts():
            desk.usage.add(0)
            return Ending(Outcome.BROKEN, missing, "A secret or a mount is missing")
        toolbox = Toolbox(desk, spec.tools, told=stage.brief.tools)
        with stage.slot.site.tools.serve(toolbox) as line, stage.timed() as desk.stop:
            self.env = stage.env | stage.agent_env | line
            self.keeper.agent_at_work = True
            self.paid = spec.kind == "model"  # the others start with `_execute`
            ending = agents.run(
                Assignment(
                    name=str(self.attempt.agent),
                    spec=spec,
                    brief=stage.brief.text,
                    bench=stage.slot.bench.path,
                    scratch=stage.slot.scratch,
                    cell=stage.order.cell,
                    reads=stage.reads(),
                    schema=self._schema(),
                    env=self.env,
                    tools=toolbox,
                    execute=self._execute,
                    stop=desk.stop,
                    log=stage.log,
                    usage=desk.usage,
                    mounts=stage.mounts,
                    hidden=stage.hidden,
                    sandboxed=stage.slot.site.sandboxed,
                    await_lease=lambda: stage.slot.lease.wait(desk.stop),
                    with_room=lambda write: self.keeper.with_room(write, halt=desk.stop),
                )
            )
            timed_out = desk.stop.why == "timeout"
            desk.stop.set("ended")  # a check that the agent left running
        if desk.question:
            return Ending(Outcome.ASKED, desk.question, "Asked a question")
        if timed_out:
            tail = stage.log.tail(2000).strip()
            cause = f"Timed out after {stage.order.step.timeout:g} s"
            return Ending(Outcome.FAILED, f"{cause}. The log ends:\n{tail}" if tail else f"{cause}.", cause)
        return ending

    def _execute(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes = b"",
        env: Mapping[str, str] = {},
        writable: Sequence[Path] = (),
        on_stdout: Callable[[bytes], None] | None = None,
        on_stderr: Callable[[bytes], None] | None = None,
        until: Stop | None = None,
    ) -> Exit:
        stage, agent_stop = self.stage, self.desk.stop
        self.paid = True
        out, err = on_stdout or stage.log.write, on_stderr or stage.log.write
        with stage.timed(agent_stop, until, seconds=agent_stop.remaining()) as stop:
            return stage.run(stage.slot.runner, argv, self.env | dict(env), stop, out, err, stdin, writable)

    def _schema(self) -> Mapping[str, Any] | None:
        """To shape a model's reply. A schema that cannot be read is for the checker to report."""
        stage = self.stage
        for check in stage.terms.checks if stage.spec and stage.spec.kind == "model" else ():
            if isinstance(check.schema_, dict):
                return check.schema_
            if check.schema_ and check.schema_ in stage.tree:
                with suppress(ValueError, TypeError):
                    return dict(json.loads(stage.slot.site.cache.read(stage.tree[check.schema_].digest)))
        return None


def ending_of(checks: Sequence[Checked]) -> Ending:
    last = checks[-1]
    verdict = last.verdict
    if verdict.passed:
        return Ending(Outcome.DONE)
    if len(checks) > 1:
        # The same check has just run, so it can start: whatever it lacks now was not part of the output.
        told = "It passed in the workbench, but not on a clean copy that held only its output."
        return Ending(Outcome.FAILED, f"{told}\n{verdict.reason}", verdict.cause)
    return Ending(Outcome.BROKEN if verdict.broken else Outcome.FAILED, verdict.reason, verdict.cause)
