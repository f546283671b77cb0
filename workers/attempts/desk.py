"""Answers the tool calls of one attempt."""

from coordination.errors import Refused
from coordination.results.outputs import read_done
from coordination.rules.endings import Usage
from coordination.rules.words import dollars as in_dollars
from workers.attempts.stage import Stage
from workers.processes.runner import Stop

LONGEST_PROGRESS = 300  # characters


class Desk:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.usage = Usage(0 if stage.spec is None or stage.spec.command else None)
        self.stop = Stop()  # the agent's, once it runs
        self.last_progress = ""
        self.question = ""

    def check(self) -> str:
        stage = self.stage
        verdict = stage.check(stage.collect(), self.stop, stage.slot.side_runner)
        if not verdict.passed:
            raise Refused(verdict.reason)
        return "All checks pass."

    def progress(self, text: str) -> str:
        self.last_progress = self.stage.log.mask(text)[:LONGEST_PROGRESS]
        return "Noted."

    def cost(self, dollars: float) -> str:
        self.usage.add(dollars)
        return f"This attempt has cost {in_dollars(self.usage.dollars)}."

    def ask(self, question: str) -> str:
        self.question = self.stage.log.mask(question)
        return "The question will be put to a person. Stop now: the next attempt is given the answer."

    def read(self, path: str) -> str:
        try:
            return read_done(self.stage.order.job, path).decode()
        except UnicodeDecodeError:
            raise Refused(
                f"{path} is not UTF-8 text. To have it in the workbench, list its step in `needs`."
            ) from None
