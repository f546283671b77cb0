"""Starts the `wavecard` script in a fork of a process that has already imported its libraries.

Importing them is most of what a short command costs. Everything that reads a setting is left to the fork.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import socket
import sys
import tempfile

PRELOADED = [
    "celery.app.base",
    "celery.app.control",
    "celery.concurrency.thread",
    "celery.worker.consumer",
    "celery.worker.worker",
    "coordination.plans.expand",
    "coordination.plans.reading",
    "coordination.plans.snapshot",
    "coordination.screening",
    "django.contrib.admin",
    "django.core.management.commands.migrate",
    "django.db.backends.sqlite3.base",
    "django.urls",
    "django.utils.log",
    "django.views.debug",
    "filelock",
    "importlib.metadata",
    "jsonschema",
    "kombu.transport.memory",
    "platformdirs",
    "prometheus_client",
    "psutil",
    "psycopg",
    "psycopg_pool",
    "redis",
    "rich.progress",
    "typer",
    "waitress",
    "workers.agents",
    "workers.workbench",
]


def _preload():
    gc.disable()
    for name in PRELOADED:
        importlib.import_module(name)
    sys.modules["coordination.plans.spec"].Plan.model_rebuild()
    assert not sys.modules["django.conf"].settings.configured
    tempfile.tempdir = None  # a command may have a TMPDIR of its own
    gc.freeze()
    gc.enable()


def _await_request():
    """Returns the descriptors of a request, in a new process for each."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that nobody need wait for those
    with socket.socket(fileno=os.dup(0)) as requests:
        while descriptors := socket.recv_fds(requests, 1, 4)[1]:
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return descriptors
            for descriptor in descriptors:
                os.close(descriptor)
    sys.exit()


def _become_command(channel, *streams):
    """Returns in a fork that is set up as the client asked. Its parent reports its id, and its exit code."""
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    with socket.socket(fileno=channel) as client, client.makefile() as lines:
        sys.argv, folder, env = json.loads(lines.readline())
        if pid := os.fork():
            try:
                client.sendall(b"%d\n" % pid)
                client.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            finally:
                os._exit(0)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)


if __name__ == "__main__":
    _preload()
    _become_command(*_await_request())
    runpy.run_path(sys.argv[0], run_name="__main__")
