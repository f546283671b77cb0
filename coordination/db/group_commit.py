"""Serves the requests that wait for the lock together in one transaction."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

from coordination.db import database
from coordination.db.locking import locked

Request = TypeVar("Request")
Reply = TypeVar("Reply")


class GroupCommit(Generic[Request, Reply]):
    """A function that serves concurrent calls in one transaction.

    `serve` runs on any caller's thread. If it fails for a group, it runs again for each request alone.
    """

    def __init__(self, serve: Callable[[Sequence[Request]], Sequence[Reply]]) -> None:
        self._serve = serve
        self._waiting: deque[tuple[Request, Future[Reply]]] = deque()
        self._leading = threading.Lock()

    def __call__(self, request: Request) -> Reply:
        reply: Future[Reply] = Future()
        self._waiting.append((request, reply))
        database.release()
        with self._leading:
            if not reply.done():
                self._commit([self._waiting.popleft() for _ in range(len(self._waiting))])
        return reply.result()

    def _commit(self, group: list[tuple[Request, Future[Reply]]]) -> None:
        try:
            with locked():
                values = self._serve([request for request, _ in group])
        except BaseException as error:
            if len(group) > 1 and not isinstance(error, database.DOWN):  # so that only the one at fault fails
                for member in group:
                    self._commit([member])
            else:
                for _, reply in group:
                    reply.set_exception(error)
        else:
            for (_, reply), value in zip(group, values, strict=True):
                reply.set_result(value)
