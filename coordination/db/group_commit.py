"""Serves the requests that wait for the same lock in one transaction."""

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from django.db import connection

from coordination.db import database
from coordination.db.locking import locked, queue_for
from coordination.rules.limits import MOST_SLOTS

# A larger group would hold the lock for long, and send its slots on in step: all working, then all waiting.
LARGEST = 10

Request = TypeVar("Request")
Reply = TypeVar("Reply")


class GroupCommit(Generic[Request, Reply]):
    """A function that serves concurrent calls for the same job in one transaction.

    `serve` runs on a thread of its own, so SQLite's cache of that connection stays warm. If it fails for a
    group, it runs again for each request alone.
    """

    def __init__(self, serve: Callable[[Sequence[Request]], Sequence[Reply]]) -> None:
        self._serve = serve
        self._waiting: dict[Hashable, list[tuple[Request, Future[Reply]]]] = {}  # the queues being served
        self._lock = threading.Lock()
        self._threads = ThreadPoolExecutor(MOST_SLOTS, "commit")  # started only as they are needed

    def __call__(self, job_id: int, request: Request) -> Reply:
        database.release()
        queue, reply = queue_for(job_id), Future[Reply]()
        with self._lock:
            if queue not in self._waiting:
                self._threads.submit(self._drain, queue, job_id)
            self._waiting.setdefault(queue, []).append((request, reply))
        return reply.result()

    def _drain(self, queue: Hashable, job_id: int) -> None:
        """Commits what waits in the queue, group by group, until nothing does."""
        while group := self._take(queue):
            self._commit(job_id, group)
        database.release()

    def _take(self, queue: Hashable) -> list[tuple[Request, Future[Reply]]]:
        with self._lock:
            if waiting := self._waiting.pop(queue):
                self._waiting[queue] = waiting[LARGEST:]
            return waiting[:LARGEST]

    def _commit(self, job_id: int, group: list[tuple[Request, Future[Reply]]]) -> None:
        try:
            with locked(job_id):
                values = self._serve([request for request, _ in group])
        except BaseException as error:
            if len(group) > 1 and not isinstance(error, database.DOWN):  # so that only the one at fault fails
                for member in group:
                    self._commit(job_id, [member])
            else:
                connection.close()  # it may be broken
                for _, reply in group:
                    reply.set_exception(error)
        else:
            for (_, reply), value in zip(group, values, strict=True):
                reply.set_result(value)
