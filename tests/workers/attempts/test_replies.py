import threading
from contextlib import ExitStack, closing
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from coordination.actions import steering
from coordination.db import store
from coordination.models import Agent
from tests.model_server import Call, Fail, ModelServer
from tests.support.plans import step
from tests.support.services import wait_for
from tests.support.work import linked
from workers.agents.model import chat
from workers.attempts import pacing
from workers.processes.runner import Runner
from workers.workbench import Workbench
from workers.worker import Worker


@pytest.fixture
def submit(line):
    """Submits steps for a scripted model without tools, and returns the requests that it will get."""

    def submit(script, steps, files=None, **agent):
        server = stack.enter_context(ModelServer(script))
        agent = {"model": "openai:tiny", "base_url": f"{server.url}/v1", "tools": [], **agent}
        line.submit(steps, files, agents={"rows": agent})
        return server.requests

    with ExitStack() as stack:
        yield submit


def written(attempt):
    return {change.path: store.read(change.after) for change in store.output(attempt.output).changes}


def test_a_reply_is_checked_twice_with_no_workbench_or_process(submit, work, line, monkeypatch):
    monkeypatch.delattr(Workbench, "lay")
    monkeypatch.delattr(Runner, "run")
    linked(line.folder, {"notes/link.md": "../other/far.md"})
    files = {"notes/near.md": "Near", "other/far.md": "Far", "other/not.md": "Unread", "a.txt": "Old\r\n"}
    steps = [step("a", reads=["notes/*"], checks=[{"contains": "Second"}])]
    requests = submit(lambda request: "Second\n" if "First" in request.prompt else "First\n", steps, files)

    attempt = work()["a"]
    assert (attempt.number, attempt.outcome, written(attempt)) == (2, "done", {"a.txt": b"Second\r\n"})
    assert [(check.kind, check.passed) for check in attempt.checks.order_by("pk")] == [
        ("self-check", True),
        ("re-check", True),
    ]
    words = ("Near", "Far", "Old", "Unread")
    assert [word in requests[0].prompt for word in words] == [True, True, True, False]


def test_a_reply_reads_an_earlier_steps_outputs(submit, work, line):
    steps = [step("a", 2), step("b", needs=["a"], reads=["a/*.txt"])]
    requests = submit(lambda request: f"Reply {len(requests)}", steps)
    work()
    line.answer("accept")
    assert work()["b"].outcome == "done"
    assert ["Reply 1" in requests[2].prompt, "Reply 2" in requests[2].prompt] == [True, True]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"out/a.txt": "Same\n"}, "Wrote nothing"),
        ({"out": "A file"}, "The reply could not be written"),
    ],
)
def test_a_reply_that_changes_nothing_or_has_no_place_fails(submit, work, files, cause):
    submit(lambda request: "Same\n", [{"id": "a", "writes": ["out/a.txt"], "attempts": 1}], files)
    assert work()["a"].cause == cause


def test_a_reply_does_not_replace_a_folder_that_an_earlier_step_made(submit, work, line):
    steps = [{"id": "a", "writes": ["out/a"]}, {"id": "b", "needs": ["a"], "writes": ["out"], "attempts": 1}]
    submit(lambda request: "Text", steps)
    work()
    line.answer("accept")
    assert work()["b"].reason == "out is not a regular file."


def test_a_command_checks_a_reply_in_a_workbench(submit, work):
    submit(lambda request: "Text", [step("a", checks=[{"run": "grep Text a.txt"}])])
    assert work()["a"].outcome == "done"


def test_a_conversation_waits_for_its_turn_and_a_cancel_ends_that(transactional_db, submit, line):
    requests = submit(lambda request: Call("list_files"), [step("a")], tools=None, requests_per_minute=1)
    with closing(Worker(slots=1)) as worker:
        thread = threading.Thread(target=lambda: (worker.work(False), connection.close()))
        thread.start()
        try:
            wait_for(lambda: requests, "the first request")
            [run] = worker.runs.values()
            wait_for(lambda: run.handlers.last_progress == pacing.WAITING, "the wait")
            steering.steer_job(line.job, "cancel", "owner")  # which takes the job's lock
        finally:
            worker.release()
            thread.join()

    attempt = line.job.attempts.get()
    assert (len(requests), attempt.outcome, attempt.output_tokens) == (1, "cancelled", 50)
    assert Agent.objects.get().next_request < timezone.now() + timedelta(minutes=1)


def test_a_429_within_a_conversation_narrows_the_agent(submit, work, line, monkeypatch):
    monkeypatch.setattr(chat, "FIRST_WAIT", 0.01)
    replies = iter([Call("write_file", {"path": "a/2.txt", "text": "A"}), Fail(429), "Done."])
    submit(lambda request: next(replies), [step("a", 2)], tools=None, tokens_per_minute=10**9)
    Agent.objects.update(request_tokens=50)
    line.claim()

    assert work()["a/2"].outcome == "done"
    agent = Agent.objects.get()
    assert (agent.slots, agent.request_tokens) == (1, (50 + 1050) // 2)
