from types import SimpleNamespace

from coordination.queries import heartbeats, progress
from tests.support.plans import step
from workers.heartbeat import Heartbeat


def test_an_agent_is_left_to_a_worker_that_has_only_just_started(line, tmp_path):
    heartbeat = Heartbeat(SimpleNamespace(name="one", bin=tmp_path, sandboxed=True), 4, None, None)
    heartbeat.check_in("")
    job = line.submit([step("a")], agents={"script": {"command": "true", "secrets": ["UNSET_TOKEN"]}})
    [route] = progress.ready_routes(job.pk)
    assert heartbeat.takes(route)  # so that its attempt puts the fix on the card

    heartbeats.check_in("two", "box", 2, 4, None, True)

    assert not heartbeat.takes(route)
