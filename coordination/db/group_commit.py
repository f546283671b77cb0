"""Serves the requests that wait for the same lock in one transaction."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from coordination.db import database
from coordination.db.locking import locked, queue_for

Request = TypeVar("Request")
Reply = TypeVar("Reply")


@dataclass
class _Queue(Generic[Request, Reply]):
    waiting: deque[tuple[Request, Future[Reply]]] = field(default_factory=deque)
    led: bool = False  # a caller is serving a group
    changed: threading.Condition = field(default_factory=threading.Condition)


class GroupCommit(Generic[Request, Reply]):
    """A function that serves concurrent calls for the same job in one transaction.

    `serve` runs on any caller's thread. If it fails for a group, it runs again for each request alone.
    """

    def __init__(self, serve: Callable[[Sequence[Request]], Sequence[Reply]]) -> None:
        self._serve = serve
        self._queues: WeakValueDictionary[Hashable, _Queue[Request, Reply]] = WeakValueDictionary()
        self._finding_queue = threading.Lock()

    def __call__(self, job_id: int, request: Request) -> Reply:
        with self._finding_queue:
            queue = self._queues.setdefault(queue_for(job_id), _Queue())
        reply: Future[Reply] = Future()
        queue.waiting.append((request, reply))
        database.release()
        with queue.changed:
            queue.changed.wait_for(lambda: reply.done() or not queue.led)  # once served, it waits for nobody
            if reply.done():
                return reply.result()
            queue.led = True
        try:
            self._commit(job_id, [queue.waiting.popleft() for _ in range(len(queue.waiting))])
        finally:
            with queue.changed:
                queue.led = False
                queue.changed.notify_all()
        return reply.result()

    def _commit(self, job_id: int, group: list[tuple[Request, Future[Reply]]]) -> None:
        try:
            with locked(job_id):
                values = self._serve([request for request, _ in group])
        except BaseException as error:
            if len(group) > 1 and not isinstance(error, database.DOWN):  # so that only the one at fault fails
                for member in group:
                    self._commit(job_id, [member])
            else:
                for _, reply in group:
                    reply.set_exception(error)
        else:
            for (_, reply), value in zip(group, values, strict=True):
                reply.set_result(value)
