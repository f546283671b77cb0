"""Runs one attempt, from its claim to what is handed in: workbench, agent, self-check, re-check."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from coordination.actions.claims import Claim
from coordination.actions.hand_in import Checked, Work
from coordination.db import database, disks
from coordination.errors import Refused
from coordination.plans.spec import AgentSpec
from coordination.rules import links, scores
from coordination.rules.files import Output
from coordination.rules.outcomes import SETUP_FAILED, Ending, Outcome
from coordination.rules.patterns import load_schema
from coordination.rules.text import trimmed
from coordination.team import improving
from workers import agents, faults
from workers.agents.base import NOTHING_MORE, Assignment, Pace, Reach
from workers.agents.model.schemas import in_written_order
from workers.attempts import confinement, environment, inputs, judging
from workers.attempts.context import AttemptContext
from workers.attempts.pacing import AgentPace
from workers.attempts.recovery import Recovery
from workers.attempts.replies import ReplyContext, starts_no_process
from workers.attempts.setup import SetupFailed
from workers.attempts.team_tool_handlers import TeamToolHandlers
from workers.processes.runner import Exit, Stop
from workers.tools.registry import Toolbox
from workers.workbench.venvs import BadVenv
from workers.workdir import Slot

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
        kind = ReplyContext if starts_no_process(attempt.order) else AttemptContext
        self.context = kind(slot, attempt.order, attempt.bases, claim.brief, attempt.number)
        self.handlers = TeamToolHandlers(self.context, attempt.pk)
        self.recovery = Recovery(self.context)
        self.alone = alone
        self.paid = False  # its agent has started
        self.unread: list[str] = []

    def perform(self) -> Work:
        """Runs the attempt, and returns what to hand in, however it ended."""
        context = self.context
        try:
            work = self._work()
        except BadVenv as problem:
            work = Work(Ending(Outcome.BROKEN, str(problem), "The venv cannot be used"))
        except SetupFailed as failure:
            self.handlers.usage.add(0)
            work = Work(Ending(Outcome.BROKEN, str(failure), SETUP_FAILED))
        except Exception as error:  # a full disk, a lost database, a bug: none of them is the order's fault
            work = self._faulted(error)
        if not self.paid:
            self.handlers.usage.add(0)
        if context.halt.why and work.ending.outcome != Outcome.DONE:
            work = Work(HALTS[context.halt.why])
        reason = work.ending.reason
        if work.ending.outcome in (*FAILURES, Outcome.OUTAGE):
            reason = context.with_refusals(reason)
        ending = replace(
            work.ending, reason=context.log.mask(reason), cause=context.log.mask(work.ending.cause)
        )
        return replace(
            work,
            ending=ending,
            log=context.log.text(),
            usage=self.handlers.usage,
            read=context.read,
            progress=self.handlers.last_progress,
            left_out=context.left_out if work.output else (),
            unread=self.unread,
            refused_hosts=context.refused,
            unenforced=context.unenforced if ending.cause != confinement.REQUIRED else (),
        )

    def _faulted(self, error: Exception) -> Work:
        if isinstance(error, Refused) and not disks.lacks_room(error):
            return Work(Ending(Outcome.FAILED, str(error), "Its files could not be laid out"))
        if not self.context.halt.why:
            foreseen = isinstance(error, (OSError, faults.Fault, *database.DOWN))
            logger.warning("The worker failed on %s: %r", self.attempt.order, error, exc_info=not foreseen)
        return Work(faults.ending(error, rerun=not self.paid), self.recovery.salvage() if self.paid else None)

    def _work(self) -> Work:
        context, order = self.context, self.attempt.order
        if self.alone:
            self.recovery.with_room(context.set_up, tidy=context.slot.clear)
        else:
            context.set_up()
        began, ending = time.monotonic(), None
        if context.spec and not order.replay:
            ending = self._run_agent(context.spec)
        room, used_disk = context.slot.workdir.room, self.paid and not context.memory
        lacked_room = used_disk and room.may_have_failed(began, context.log.tail(2000))
        if (
            lacked_room and ending and ending.outcome in FAILURES
        ):  # no waiting: its own files may fill the disk
            return self._out_of_room(Work(ending, self.recovery.salvage()))
        self.recovery.note_agent_ended()
        work = self._judge(ending)
        return self._out_of_room(work) if lacked_room and work.ending.outcome in FAILURES else work

    def _out_of_room(self, work: Work) -> Work:
        """Returns the work of an agent that had no room on the disk to finish.

        It runs again. A second time, that is for a person to say.
        """
        earlier = self.attempt.order.attempts.filter(round=self.attempt.round, cause=faults.DISK_FULL)
        fault = faults.Fault(f"the agent could not finish.\n{work.ending.reason}", faults.DISK_FULL)
        return Work(faults.ending(fault, rerun=not self.recovery.with_room(earlier.exists)), work.output)

    def _judge(self, ending: Ending | None) -> Work:
        """Collects and checks what the agent left."""
        context, persist = self.context, self.recovery.persist
        improve = improving.spec_of(self.attempt.order)
        if improve and not context.spec and not context.brief.carried:
            return self._scored(Work(Ending(Outcome.YIELDED), Output((), context.bases)), improve.score)
        if ending:
            return Work(ending, Output(persist(context.collect).changes, context.bases))
        if context.halt.why:
            return Work(HALTS[context.halt.why])
        if self.handlers.children:
            return self._yielded()
        output, checks = judging.check_twice(context, persist)
        work = Work(ending_of(checks), output, checks)
        is_evaluation = context.spec and work.ending.outcome == Outcome.DONE
        return self._scored(work, improve.score) if improve and is_evaluation else work

    def _yielded(self) -> Work:
        """Returns the work of an agent that has spawned children.

        Its cell is checked now. The other checks wait until the children's outputs are there.
        """
        draft = self.recovery.persist(self.context.collect)
        verdict = judging.check_cell(self.context, draft)
        outcome = Outcome.YIELDED if verdict.passed else Outcome.FAILED
        return Work(Ending(outcome, verdict.reason, verdict.cause), Output(draft.changes, self.context.bases))

    def _scored(self, work: Work, command: str) -> Work:
        return self.recovery.persist(lambda: self._score(work, command))

    def _score(self, work: Work, command: str) -> Work:
        """Runs the scorer, and returns the work with its score.

        A scorer that fails gives no score, so it is never taken for a bad one.
        """
        assert work.output is not None
        ended, printed, said = judging.measure(self.context, command, work.output.changes)
        if ended.code == 0 and not ended.stopped and (score := scores.parse(printed)) is not None:
            return replace(work, score=score)
        what = f"exited with code {ended.code}" if ended.code else "did not print a number as its last line"
        reason = f"The scorer `{command}` {'timed out' if ended.stopped else what}.\n{trimmed(said, 4000)}"
        return replace(work, ending=Ending(Outcome.FAILED, reason, "The scorer gave no score"))

    def _run_agent(self, spec: AgentSpec) -> Ending | None:
        context, handlers = self.context, self.handlers
        if missing := environment.missing_secrets(spec) or context.access.missing_mounts():
            return Ending(Outcome.BROKEN, missing, "A secret or a mount is missing")
        if problem := confinement.problem(context.plan):
            handlers.usage.add(0)
            return Ending(Outcome.BROKEN, problem, confinement.REQUIRED)
        step, agent = inputs.repeated_step(context), self.attempt.agent
        toolbox = Toolbox(handlers, spec.tools, told=context.brief.tools)
        serving: AbstractContextManager[dict[str, str]] = (
            nullcontext({}) if spec.only_replies else context.slot.workdir.tools.serve(toolbox)
        )
        with serving as tool_env, context.timed() as handlers.stop:
            self.env = context.env | context.agent_env | tool_env
            self.recovery.agent_at_work = True
            self.paid = spec.kind == "model"  # the others start with `_execute`
            ending = agents.run(
                Assignment(
                    name=str(self.attempt.agent),
                    spec=spec,
                    brief=context.brief.text,
                    bench=context.slot.bench.path,
                    scratch=context.slot.scratch,
                    cell=context.order.cell,
                    reads=inputs.reads(context),
                    schema=self._schema(),
                    env=self.env,
                    tools=toolbox,
                    execute=self._execute,
                    stop=handlers.stop,
                    log=context.log,
                    usage=handlers.usage,
                    mounts=context.access.mounts,
                    strict=confinement.is_strict(context.plan),
                    listed=context.access.listed,
                    hidden=context.access.hidden,
                    sandboxed=context.slot.workdir.sandboxed,
                    unread=self.unread,
                    memory=context.memory,
                    brief_parts=context.brief.in_parts(step.task if step else None),
                    shared_reads=inputs.shared_reads(context, step) if step else (),
                    pace=AgentPace(agent, handlers, self.recovery) if agent else Pace(),
                    await_lease=lambda: context.slot.lease.wait(handlers.stop),
                    with_room=lambda write: self.recovery.with_room(write, halt=handlers.stop),
                )
            )
            timed_out = handlers.stop.why == "timeout"
            handlers.stop.set("ended")  # a check that the agent left running
        if handlers.question:
            return Ending(Outcome.ASKED, handlers.question, "Asked a question")
        if timed_out:
            tail = context.log.tail(2000).strip()
            cause = f"Timed out after {context.order.step.timeout:g} s"
            return Ending(Outcome.FAILED, f"{cause}. The log ends:\n{tail}" if tail else f"{cause}.", cause)
        return ending

    def _execute(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes = b"",
        env: Mapping[str, str] = {},
        writable: Sequence[Path] = (),
        reach: Reach = NOTHING_MORE,
        on_stdout: Callable[[bytes], None] | None = None,
        on_stderr: Callable[[bytes], None] | None = None,
        until: Stop | None = None,
    ) -> Exit:
        context, agent_stop = self.context, self.handlers.stop
        self.paid = True
        out, err = on_stdout or context.log.write, on_stderr or context.log.write
        with context.timed(agent_stop, until, seconds=agent_stop.remaining()) as stop:
            return context.run(
                context.slot.runner, argv, self.env | dict(env), stop, out, err, stdin, writable, reach
            )

    def _schema(self) -> Mapping[str, Any] | None:
        """Returns the schema that shapes a model's reply.

        One that cannot be read is for the checker to report.
        """
        context = self.context
        for check in context.terms.checks if context.spec and context.spec.kind == "model" else ():
            if isinstance(check.schema_, dict):
                return in_written_order(check.schema_)
            if check.schema_ and (file := links.follow(check.schema_, context.tree.get)):
                with suppress(ValueError, TypeError):
                    return dict(load_schema(context.slot.workdir.cache.read(file.digest)))
        return None


def ending_of(checks: Sequence[Checked]) -> Ending:
    """Returns the ending that an attempt's checks add up to."""
    last = checks[-1]
    verdict = last.verdict
    if verdict.passed:
        return Ending(Outcome.DONE)
    if len(checks) > 1:
        # The same check has just run, so it can start: whatever it lacks now was not part of the output.
        told = "It passed in the workbench, but not on a clean copy that held only its output."
        return Ending(Outcome.FAILED, f"{told}\n{verdict.reason}", verdict.cause)
    return Ending(Outcome.BROKEN if verdict.broken else Outcome.FAILED, verdict.reason, verdict.cause)
