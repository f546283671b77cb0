"""Answers the tool calls with which an attempt reaches its team."""

import json
import time
from collections.abc import Mapping, Sequence
from typing import Any

from coordination.db import database, store
from coordination.errors import Refused
from coordination.models import Note
from coordination.team import children, messages, notes, records
from workers.attempts.context import AttemptContext
from workers.attempts.tool_handlers import ToolHandlers

POLL = 0.2  # seconds, while `inbox` waits


class TeamToolHandlers(ToolHandlers):
    def __init__(self, context: AttemptContext, attempt_id: int) -> None:
        super().__init__(context)
        self.attempt_id, self.order, self._masked = attempt_id, context.order, context.log.mask
        self.children: set[str] = set()  # those that it has spawned and not cancelled
        self._delivered = 0

    def record_get(self, name: str, fields: str | None = None) -> str:
        names = None if fields is None else [field.strip() for field in fields.split(",")]
        return _json(records.read(self.attempt_id, name, names))

    def record_put(
        self,
        name: str,
        base: int,
        json: Mapping[str, Any],
        ref: Sequence[str] = (),
        kind: str = "observation",
    ) -> str:
        if self._masked(text := _json([json, ref])) != text:
            raise Refused("A record is shown to others, so it cannot hold a secret.")
        version = records.write_as_agent(self.attempt_id, records.Write(name, base, json, ref, kind))
        return _json(records.report(version))

    def send(
        self, to: str, body: str, kind: str = "message", reply_to: int | None = None, path: Sequence[str] = ()
    ) -> str:
        kind, paths = self._masked(kind), [self._masked(each) for each in path]
        message = messages.send_as_agent(self.attempt_id, to, self._masked(body), kind, reply_to, paths)
        return _json({"id": message.pk})

    def inbox(self, wait: float = 0) -> str:
        deadline = time.monotonic() + wait
        while not (page := messages.inbox(self.order, self._delivered))["messages"]:
            database.release()
            if time.monotonic() >= deadline or self.stop.wait(POLL):
                return _json(page)
        self._delivered = page["messages"][-1]["id"]
        return _json(page)

    def ps(self) -> str:
        return _json(messages.ps(self.order))

    def spawn(self, name: str, task: str, writes: Sequence[str], check: str = "") -> str:
        child = children.spawn(self.attempt_id, name, self._masked(task), writes, self._masked(check))
        self.children.add(child.key)
        return f"{child.key} starts when this attempt ends. You then run again, with its output."

    def cancel(self, child: str) -> str:
        key = children.cancel(self.attempt_id, child).key
        self.children.discard(key)
        return f"{key} is cancelled."

    def note(self, text: str, topic: str = "") -> str:
        return _json(
            {"id": notes.add(self.attempt_id, Note.Kind.NOTE, self._masked(topic), self._masked(text)).pk}
        )

    def notes(self, words: str = "", topic: str = "") -> str:
        return _json(notes.search_for(self.order, words, topic))

    def skill(self, name: str, text: str | None = None) -> str:
        if text is None:
            return notes.open_skill(self.order.job, name)
        if name in store.source(self.order.job).skills:
            raise Refused(f"{name} is one of the plan's manuals, which are read-only.")
        return _json(
            {"id": notes.add(self.attempt_id, Note.Kind.SKILL, self._masked(name), self._masked(text)).pk}
        )


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
