"""An agent's queue decides which workers count for its job."""

import threading

from coordination.queries import capacity, heartbeats
from dashboard.cli import watch
from dashboard.operator.tools import Tools
from tests.support.plans import step


def submit(line, **agent):
    return line.submit([step("draft", 3, agent="a")], agents={"a": {"command": "true", **agent}}, slots=8)


def test_a_banner_names_the_queue_until_a_worker_serves_it(line, ada):
    heartbeats.check_in("one", "box", 1, 16, None, True, queues=["default"])
    job = submit(line, queue="gpu")
    banner = "No worker serves the queue gpu. Its orders wait until you run wavecard worker --queues gpu"
    assert banner in ada.read("/jobs/job/")

    heartbeats.check_in("two", "box", 2, 2, None, True, queues=["gpu"])
    assert "No worker" not in ada.read("/jobs/job/")
    assert "queue gpu" in ada.read("/workers/")
    assert capacity.of_job(job) == capacity.Capacity(
        2, "its worker has 2 slots. For more, start another worker with --queues gpu."
    )


def test_a_worker_for_other_queues_does_not_serve_the_default_one(line, ada):
    heartbeats.check_in("one", "box", 1, 16, None, True, queues=["gpu"])
    submit(line)
    assert "No worker serves the queue default." in ada.read("/")


def test_a_new_queue_makes_no_order_a_different_one(line):
    orders = submit(line).orders.values_list("pk", "digest", "round")
    before = list(orders.all())
    job = submit(line, queue="gpu")
    assert (list(orders.all()), job.orders.first().route.queue) == (before, "gpu")


def test_a_program_is_told_of_a_queue_that_no_worker_serves(line):
    heartbeats.check_in("one", "box", 1, 16, None, True, queues=["default"])
    submit(line, queue="gpu")
    notice = "No worker serves the queue gpu. Start one with `wavecard worker --queues gpu`."
    assert Tools(most=10).job_status("job")["slots_notice"] == notice


def test_an_interrupted_run_says_that_a_teams_workers_go_on(line, settings, capsys):
    job, interrupted = submit(line), threading.Event()
    settings.WAVECARD_EMBEDDED = False
    interrupted.set()
    watch.watch_job(job, interrupted, until_idle=False)
    assert "workers go on with job. To stop that: wavecard pause job" in capsys.readouterr().out
