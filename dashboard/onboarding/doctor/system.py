"""Examines the home, the database, the broker and the sandbox."""

import os
import shutil
from pathlib import Path

from django.conf import settings
from django.db import Error, connection

from coordination.db import database
from coordination.errors import Refused
from coordination.maintenance.schema import Schema
from coordination.rules.limits import MB
from dashboard.onboarding.doctor import sandbox_trials
from dashboard.onboarding.doctor.findings import Finding, State
from workers import workdir
from workers.processes import support

LITTLE_ROOM = 500 * MB
PATIENCE = 10  # seconds


def examine_system() -> list[Finding]:
    parts = {"home": _home, "database": _database, "broker": _broker, "sandbox": _sandbox, "strict": _strict}
    return [Finding("system", name, *test()) for name, test in parts.items()]


def _home() -> tuple[State, str]:
    home = settings.WAVECARD_HOME
    nearest = next(filter(os.path.lexists, [home, *home.parents]))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return State.BROKEN, f"You cannot write in {home}. Set WAVECARD_HOME."
    free = shutil.disk_usage(nearest).free
    room = f"{home}, with {free / MB / 1024:,.1f} GB free"
    state = State.WARNING if free < LITTLE_ROOM else State.OK
    return state, room if nearest == home else f"{room}; the first job creates it"


def _database() -> tuple[State, str]:
    config = connection.settings_dict
    host = f" on {config['HOST']}" if config["HOST"] else ""
    where, file = f"{connection.display_name}, {config['NAME']}{host}", Path(config["NAME"])
    try:
        database.refuse_old_sqlite()
    except Refused as refusal:
        return State.BROKEN, str(refusal)
    if connection.vendor == "sqlite" and not os.path.exists(file):  # connecting would make it
        if file.parent == settings.WAVECARD_HOME or os.access(file.parent, os.W_OK):
            return State.OK, f"{where}; the first job creates it"
        return State.BROKEN, f"{where}: it cannot be created there. Check WAVECARD_DATABASE_URL."
    config["OPTIONS"].pop("pool", None)  # a pool would keep trying, and then report only that time ran out
    try:
        outdated = Schema(connection).outdated
    except Error as error:
        return State.BROKEN, f"{where}: {_first_line(error)}"
    return State.OK, f"{where}; the next command brings its tables up to date" if outdated else where


def _broker() -> tuple[State, str]:
    from kombu import Connection

    if settings.WAVECARD_EMBEDDED:
        return State.OK, "embedded, so there is no service to start"
    try:
        with Connection(settings.WAVECARD_BROKER_URL, connect_timeout=PATIENCE) as broker:
            broker.ensure_connection(max_retries=0)
            return State.OK, broker.as_uri().partition("?")[0]  # which masks the password
    except ValueError:  # its text may quote a part of the password
        return State.BROKEN, "WAVECARD_BROKER_URL should look like redis://HOST:PORT/0."
    except Exception as error:  # each transport has errors of its own
        return State.BROKEN, f"WAVECARD_BROKER_URL cannot be reached: {_first_line(error)}"


def _sandbox() -> tuple[State, str]:
    try:
        if not workdir.sandboxed():
            off = settings.WAVECARD_SANDBOX == "off"
            why = "WAVECARD_SANDBOX is off" if off else "There is no Landlock here"
            return State.WARNING, f"{why}, so agents can read and write whatever you can."
    except Refused as refusal:
        return State.BROKEN, str(refusal)
    if failure := sandbox_trials.try_ordinary():
        return State.BROKEN, f"A trial command was not confined as it should be: {failure}"
    return State.OK, f"Landlock confined a trial command (version {support.support().landlock})"


def _strict() -> tuple[State, str]:
    if settings.WAVECARD_SANDBOX == "off":
        return State.WARNING, "WAVECARD_SANDBOX is off, so `sandbox: strict` does nothing."
    system = support.support()
    if failure := sandbox_trials.try_strict(system):
        return State.BROKEN, f"A trial command was not confined as it should be: {failure}"
    if system.gaps:
        return State.WARNING, f"Agents can still {'; '.join(system.gaps)}. {' '.join(system.causes)}"
    return State.OK, "a trial command was refused other files, TCP, UDP and Unix sockets"


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
