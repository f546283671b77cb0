"""Holds a model's requests to its agent's limits. It waits in the slot, whose lease is renewed as ever."""

import random
from collections.abc import Callable
from functools import partial

from django.utils import timezone

from coordination.actions import turns
from coordination.db import database
from coordination.models import Agent
from workers.agents.base import Pace
from workers.attempts.recovery import Recovery
from workers.attempts.tool_handlers import ToolHandlers
from workers.faults import Result

ASK_AGAIN = (1, 2)  # seconds; less than a turn can be booked ahead, so that none goes unused
WAITING = "Waits for its turn under the agent's rate limit"


class AgentPace(Pace):
    def __init__(self, agent: Agent, handlers: ToolHandlers, recovery: Recovery) -> None:
        self._agent, self._handlers, self._recovery = agent, handlers, recovery
        self._turn: turns.Turn | None = None
        self._sent_at = timezone.now()
        self._first = True

    def await_turn(self, tokens: int) -> None:
        if self._agent.spec.is_paced:
            progress, self._handlers.last_progress = self._handlers.last_progress, WAITING
            self._await_turn(tokens)
            self._handlers.last_progress = progress
        self._sent_at = timezone.now()

    def _await_turn(self, tokens: int) -> None:
        while not (turn := self._ask(partial(turns.book, self._agent, tokens, first=self._first))):
            if self._is_stopped_within(random.uniform(*ASK_AGAIN)):
                return
        if self._is_stopped_within(max((turn.at - timezone.now()).total_seconds(), 0)):
            self._ask(partial(turns.give_back, self._agent, turn))
        self._turn = turn

    def answered(self, tokens: int) -> None:
        if self._turn and self._agent.spec.tokens_per_minute:
            self._ask(partial(turns.settle, self._agent, self._turn, tokens, first=self._first))
        self._first = False

    def throttled(self) -> None:
        self._ask(partial(turns.narrow, self._agent, self._sent_at))

    def _ask(self, action: Callable[[], Result]) -> Result:
        try:
            return self._recovery.with_room(action, halt=self._handlers.stop)
        finally:
            database.release()

    def _is_stopped_within(self, seconds: float) -> bool:
        """Waits, without using up the step's timeout."""
        self._handlers.stop.extend(seconds)
        return self._handlers.stop.wait(seconds)
