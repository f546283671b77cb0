"""Group commit: changes that wait for the gate together share one transaction."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from coordination import database
from coordination.gate import change

T = TypeVar("T")

_waiting: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
_leading = threading.Lock()


def grouped(work: Callable[[], T]) -> T:
    """`work` may run on another caller's thread, and runs again by itself if the group fails."""
    result: Future[T] = Future()
    _waiting.append((work, result))
    database.release()
    with _leading:
        if not result.done():
            _commit([_waiting.popleft() for _ in range(len(_waiting))])
    return result.result()


def _commit(group: list[tuple[Callable[[], Any], Future[Any]]]) -> None:
    try:
        with change():
            values = [work() for work, _ in group]
    except BaseException as error:
        if len(group) > 1 and not isinstance(error, database.DOWN):  # so that only the one at fault fails
            for member in group:
                _commit([member])
        else:
            for _, result in group:
                result.set_exception(error)
    else:
        for (_, result), value in zip(group, values, strict=True):
            result.set_result(value)
