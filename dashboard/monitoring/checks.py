"""Finds settings that work, but are not safe for a team.

`serve` and every worker warn of them as they start.
"""

import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core import checks

from workers import deploy_checks

LOOPBACK = ("localhost", "127.0.0.1", "::1")
SHORTEST_KEY = 32
SHORTEST_LEASE = 20


@checks.register(checks.Tags.security, deploy_checks.TAG, deploy=True)
def unsafe_settings(**_: Any) -> list[checks.CheckMessage]:
    return [checks.Warning(what, fix, id=f"wavecard.{name}") for name, what, fix in _unsafe()]


def _unsafe() -> Iterator[tuple[str, str, str]]:
    url, broker = urlsplit(settings.WAVECARD_URL), urlsplit(settings.WAVECARD_BROKER_URL)
    database: dict[str, Any] = settings.DATABASES["default"]
    sqlite, team = database["ENGINE"].endswith("sqlite3"), not settings.WAVECARD_EMBEDDED
    if url.scheme == "http" and url.hostname not in LOOPBACK:
        yield (
            "W001",
            "WAVECARD_URL is plain http, so passwords and tokens cross the network as they are.",
            "Put the dashboard behind a proxy with TLS.",
        )
    if len(settings.SECRET_KEY) < SHORTEST_KEY or len(set(settings.SECRET_KEY)) < 8:
        yield (
            "W002",
            "WAVECARD_SECRET_KEY is easy to guess, and whoever knows it can make a sign-in link.",
            "Set it to the output of `openssl rand -hex 32`.",
        )
    if not sqlite and not (database.get("PASSWORD") or os.environ.get("PGPASSWORD")):
        yield (
            "W003",
            "WAVECARD_DATABASE_URL has no password, so an agent could connect as its worker does.",
            "Have PostgreSQL ask for one, and put it in the URL.",
        )
    if team and not broker.password:
        yield (
            "W004",
            "WAVECARD_BROKER_URL has no password, so an agent could stop the wake-ups.",
            "Set `requirepass` in Redis, and put it in the URL.",
        )
    if team and sqlite:
        yield (
            "W005",
            "There is a broker but no shared database, so workers on other machines see other jobs.",
            "Set WAVECARD_DATABASE_URL.",
        )
    if team and settings.WAVECARD_SANDBOX == "off":
        yield (
            "W006",
            "WAVECARD_SANDBOX is off, so agents can read their worker's settings.",
            "Set it to require.",
        )
    if team and settings.WAVECARD_LEASE < SHORTEST_LEASE:
        yield (
            "W007",
            "WAVECARD_LEASE is so short that a restart of the database would stop every running agent.",
            f"Set it to {SHORTEST_LEASE} or more.",
        )
