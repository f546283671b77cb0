import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from coordination.db.group_commit import LARGEST, GroupCommit
from coordination.db.locking import NO_JOB
from tests.support.services import wait_for


def test_waiting_requests_share_transactions_and_only_the_one_at_fault_fails(transactional_db):
    groups, may_go_on, count = [], threading.Event(), 2 * LARGEST + 3

    def serve(numbers):
        groups.append(numbers)
        may_go_on.wait(60)
        return [100 / number for number in numbers]

    send = GroupCommit(serve)
    with ThreadPoolExecutor(count + 1) as threads:
        first = threads.submit(send, NO_JOB, 100)
        wait_for(lambda: groups, "the first group")
        replies = [threads.submit(send, NO_JOB, number) for number in range(count)]
        wait_for(lambda: sum(map(len, send._waiting.values())) == count, "the others to wait")
        may_go_on.set()

    assert first.result() == 1
    assert [reply.result() for reply in replies[1:]] == [100 / number for number in range(1, count)]
    with pytest.raises(ZeroDivisionError):
        replies[0].result()
    assert [len(group) for group in groups if len(group) > 1] == [LARGEST, LARGEST, 3]
