"""Starts the `wavecard` script in a fork of a process that has already imported Wavecard and its libraries.

Importing them is most of what a short command costs. Each fork loads the settings for itself.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import signal
import socket
import sys
import tempfile

import chardet
import django
from django.conf import global_settings, settings
from django.db import connections
from django.db.migrations.loader import MigrationLoader
from django.urls import reverse

PRELOADED = [
    "anthropic.resources.beta",
    "celery.app.amqp",
    "celery.app.base",
    "celery.app.control",
    "celery.backends.base",
    "celery.concurrency.thread",
    "celery.worker.components",
    "celery.worker.consumer",
    "celery.worker.worker",
    "coordination.actions.submit",
    "coordination.maintenance.backups",
    "coordination.results.tables",
    "coordination.results.verify",
    "dashboard.cli.app",
    "dashboard.cli.previews",
    "dashboard.cli.watch",
    "dashboard.urls",
    "django.core.management.commands.migrate",
    "django.db.models.sql.compiler",
    "genai_prices.data",
    "jsonschema",
    "kombu.transport.memory",
    "openai.resources.chat",
    "prometheus_client",
    "psycopg",
    "psycopg_pool",
    "pydantic_ai.models.anthropic",
    "pydantic_ai.models.openai",
    "redis",
    "rich.progress",
    "waitress",
    "workers.agents.model",
    "workers.validate_plan",
    "workers.worker",
]


def _preload():
    gc.disable()
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(DJANGO_SETTINGS_MODULE="dashboard.settings", WAVECARD_HOME=home)
        django.setup()
        for name in PRELOADED:
            importlib.import_module(name)
        MigrationLoader(None)
        reverse("inbox")  # the first compiles every route
        chardet.detect(b"The first loads its models.")
    sys.modules["coordination.plans.spec"].Plan.model_rebuild()
    _forget_settings()
    tempfile.tempdir = None  # a command may have a TMPDIR of its own
    gc.freeze()
    gc.enable()


def _forget_settings():
    read = [name for name in vars(settings) if name.startswith(("WAVECARD_", "SECRET_KEY", "ALLOWED_HOSTS"))]
    assert not read, f"A module in PRELOADED reads {read} as it is imported."
    for name in dir(settings):
        if name.startswith("AXES_"):  # axes adds its defaults only as it is imported
            setattr(global_settings, name, getattr(settings, name))
    del sys.modules["dashboard.settings"], connections.settings
    settings.__init__()
    connections.__init__()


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


def _leave(codes):
    """Ends a command without taking its modules apart, which costs more than most commands do."""
    if codes:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(codes[0])


if __name__ == "__main__":
    atexit.register(_leave, codes := [])  # first, so that it runs last
    _preload()
    _become_command(*_await_request())
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as leaving:
        codes.append(leaving.code or 0)
        raise
