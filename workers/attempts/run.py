"""One attempt, from its claim to what is handed in: workbench, agent, self-check, re-check."""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from coordination import database
from coordination.errors import Refused
from coordination.line.claims import Claim
from coordination.line.handin import Checked, Work
from coordination.plans.spec import AgentSpec
from coordination.rules import scores
from coordination.rules.endings import Ending, Outcome
from coordination.rules.files import Output
from coordination.rules.words import trimmed
from coordination.team import improving
from workers import agents
from workers.agents.base import Assignment
from workers.attempts import environment
from workers.attempts.stage import Stage
from workers.attempts.team_desk import TeamDesk
from workers.processes.runner import Exit, Stop
from workers.site import Slot
from workers.tools.table import Toolbox
from workers.workbench.venvs import BadVenv

logger = logging.getLogger(__name__)

WORKER_FAILED = "The worker failed"
HALTS = {
    "cancelled": Ending(Outcome.CANCELLED),
    "released": Ending(Outcome.RELEASED, "Its worker was shut down."),
    "lease": Ending(Outcome.LOST, "Its worker could not renew the lease.", "Its worker was lost"),
    "supervisor": Ending(Outcome.LOST, "Its supervisor died.", "Its worker was lost"),
}


class Run:
    def __init__(self, claim: Claim, slot: Slot) -> None:
        attempt = self.attempt = claim.attempt
        self.stage = Stage(slot, attempt.order, attempt.bases, claim.brief, attempt.number)
        self.desk = TeamDesk(self.stage, attempt.pk)

    def perform(self) -> Work:
        stage = self.stage
        try:
            work = self._work()
        except BadVenv as problem:
            self.desk.usage.add(0)
            work = Work(Ending(Outcome.BROKEN, str(problem), "The venv cannot be used"))
        except Refused as refusal:
            work = Work(Ending(Outcome.FAILED, str(refusal), "Its files could not be laid out"))
        except Exception as error:  # a full disk, a lost database, a bug: none of them is the order's fault
            logger.warning(
                "%s was interrupted: %r",
                self.attempt.order,
                error,
                exc_info=not isinstance(error, (OSError, *database.DOWN)),
            )
            work = Work(Ending(Outcome.INTERRUPTED, f"The worker failed: {error!r}", WORKER_FAILED))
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

    def _work(self) -> Work:
        stage, order = self.stage, self.attempt.order
        stage.set_up()
        improve = improving.spec_of(order)
        if improve and not stage.spec and not stage.brief.carried:
            return self._scored(Work(Ending(Outcome.YIELDED), Output((), stage.bases)), improve.score)
        if order.replay:
            self.desk.usage.add(0)
        elif stage.spec and (ending := self._run_agent(stage.spec)):
            return Work(ending, Output(stage.collect().changes, stage.bases))
        if stage.halt.why:
            return Work(HALTS[stage.halt.why])
        if self.desk.children:
            return self._yielded()
        output, checks = stage.check_twice()
        work = Work(ending_of(checks), output, checks)
        is_evaluation = stage.spec and work.ending.outcome == Outcome.DONE
        return self._scored(work, improve.score) if improve and is_evaluation else work

    def _yielded(self) -> Work:
        """The checks wait for the whole. The cell rule does not."""
        draft = self.stage.collect()
        verdict = self.stage.check_cell(draft)
        outcome = Outcome.YIELDED if verdict.passed else Outcome.FAILED
        return Work(Ending(outcome, verdict.reason, verdict.cause), Output(draft.changes, self.stage.bases))

    def _scored(self, work: Work, command: str) -> Work:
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
