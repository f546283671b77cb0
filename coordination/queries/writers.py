"""Finds the orders that may write a path, without reading all of a job's orders each time."""

import threading
from collections import defaultdict
from datetime import datetime
from functools import lru_cache

from coordination.models import Job
from coordination.rules.cells import prefix


class _Prefixes:
    """A job's orders, by the plain start of each pattern in their cells.

    An order never changes and later ones have higher ids, so only those that are new need to be read.
    """

    def __init__(self) -> None:
        self.orders: defaultdict[str, list[int]] = defaultdict(list)
        self.newest = 0
        self.lock = threading.Lock()


@lru_cache(maxsize=8)
def _prefixes_of(job_id: int, created_at: datetime) -> _Prefixes:  # a restore may give out an id again
    return _Prefixes()


def possible_writers(job: Job, path: str) -> set[int]:
    """Returns the ids of all the job's orders whose cells cover the path, and perhaps of others.

    Do not call it in a change that has issued orders: it would remember them past a rollback.
    """
    known = _prefixes_of(job.pk, job.created_at)
    with known.lock:
        for pk, writes in job.orders.filter(pk__gt=known.newest).order_by("pk").values_list("pk", "writes"):
            known.newest = pk
            for pattern in writes:
                known.orders[prefix(pattern).rstrip("/")].append(pk)
        return {pk for end in range(len(path) + 1) for pk in known.orders.get(path[:end], ())}
