"""Answers the tool calls of one attempt."""

from coordination.errors import Refused
from coordination.results.outputs import read_done
from coordination.rules.decoding import NotText, decode
from coordination.rules.outcomes import Usage
from coordination.rules.text import dollars as in_dollars
from workers.attempts.context import AttemptContext
from workers.processes.runner import Stop

LONGEST_PROGRESS = 300  # characters


class ToolHandlers:
    def __init__(self, context: AttemptContext) -> None:
        self.context = context
        self.usage = Usage(0 if context.spec is None or context.spec.command else None)
        self.stop = Stop()  # the agent's, once it runs
        self.last_progress = ""
        self.question = ""

    def check(self) -> str:
        context = self.context
        verdict = context.check(context.collect(), self.stop, context.slot.side_runner)
        if not verdict.passed:
            raise Refused(verdict.reason)
        return "All checks pass."

    def progress(self, text: str) -> str:
        self.last_progress = self.context.log.mask(text)[:LONGEST_PROGRESS]
        return "Noted."

    def cost(self, dollars: float) -> str:
        self.usage.add(dollars)
        return f"This attempt has cost {in_dollars(self.usage.dollars)}."

    def ask(self, question: str) -> str:
        self.question = self.context.log.mask(question)
        return "The question will be put to a person. Stop now: the next attempt is given the answer."

    def read(self, path: str) -> str:
        try:
            found = decode(read_done(self.context.order.job, path))
        except NotText:
            raise Refused(
                f"{path} is not text. To have it in the workbench, list its step in `needs`."
            ) from None
        return "\ufeff" * (found.encoding == "utf-8-sig") + found.text  # a copy of UTF-8 is exact
