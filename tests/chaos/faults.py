"""Each fault strikes, and puts back what it took away."""

import resource
import signal
from contextlib import suppress

import psutil
from celery import Celery

from tests.support.team import until


def kill_a_worker(storm):
    machine = storm.victim()
    storm.workers[machine].stop(signal.SIGKILL)
    storm.start_worker(machine)
    storm.team.name_of(storm.workers[machine])


def kill_supervisors(storm):
    for worker in (storm.workers[storm.victim()], storm.server):
        _kill(psutil.Process(worker.pid).children())


def kill_a_worker_with_its_supervisors(storm):
    """Their agents live on, until another process on that home ends them."""
    machine = storm.victim()
    worker = psutil.Process(storm.workers[machine].pid)
    worker.suspend()
    _kill([*worker.children(), worker])
    storm.workers[machine].wait()
    storm.start_worker(machine)
    storm.team.name_of(storm.workers[machine])


def kill_the_server(storm):
    storm.kill_server()
    storm.start_server()


def freeze_a_worker_past_its_lease(storm):
    worker = storm.workers[storm.victim()]
    worker.process.send_signal(signal.SIGSTOP)
    until(lambda: worker.pid not in storm.running(), "the frozen worker's leases to be taken")
    worker.process.send_signal(signal.SIGCONT)


def flush_redis(storm):
    storm.team.redis.client.flushall()


def restart_redis(storm):
    storm.team.redis.stop()
    storm.team.redis.start()


def restart_postgres(storm):
    storm.postgres.stop()
    storm.postgres.start()


def cut_the_connections(storm):
    for _ in range(10):
        storm.team.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )


def repeat_wake_ups(storm):
    with Celery(broker=storm.team.redis.url, fixups=[], set_as_current=False) as app:
        for worker in storm.workers.values():
            queue = f"wavecard.{storm.team.name_of(worker)}"
            for _ in range(50):
                app.send_task("wavecard.work", queue=queue)


def leave_no_space(storm):
    """No file of the worker's may grow, until an attempt has failed on that or waits for room."""
    failures = """SELECT (SELECT count(*) FROM coordination_attempt WHERE cause LIKE '%disk was full'),
        (SELECT count(*) FROM coordination_worker WHERE hold_up = 'Its disk is full.')"""
    before = storm.team.sql(failures)
    workers = [psutil.Process(worker.pid) for worker in storm.workers.values()]
    _limit_files(workers, 0)
    for supervisor in (child for worker in workers for child in worker.children()):
        with suppress(psutil.NoSuchProcess):
            supervisor.terminate()  # so that a next attempt needs a workbench
    storm.attend(lambda: storm.team.sql(failures) != before)
    _limit_files(
        [*workers, *(child for worker in workers for child in worker.children())], resource.RLIM_INFINITY
    )


def _limit_files(processes, size):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.rlimit(psutil.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def _kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


KILLS = [kill_a_worker, kill_supervisors, kill_the_server]
EMBEDDED = [*KILLS, kill_a_worker_with_its_supervisors]
TEAM = [
    *KILLS,
    freeze_a_worker_past_its_lease,
    flush_redis,
    restart_redis,
    restart_postgres,
    cut_the_connections,
    repeat_wake_ups,
    leave_no_space,
]
