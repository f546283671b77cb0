"""Tells a team's other machines where the dashboard is, through the database that they share."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import NamedTuple

from django.contrib.sessions.models import Session
from django.utils.crypto import get_random_string, salted_hmac

from coordination.db import database

# The entry is a row among the sessions. Django takes no cookie this short, so no browser can claim it.
KEY = "address"
NEVER = datetime(9999, 1, 1, tzinfo=UTC)


class Entry(NamedTuple):
    url: str
    server: str  # random, so that a server that leaves does not remove its successor's entry
    proof: str

    @property
    def shares_our_key(self) -> bool:
        return self.proof == _proof(self.server)


@contextmanager
def listed(url: str) -> Iterator[None]:
    """Publishes the dashboard's address while the block runs."""
    server = get_random_string(12)
    text = json.dumps(Entry(url, server, _proof(server)))
    with suppress(*database.DOWN):  # serving matters more
        Session.objects.update_or_create(pk=KEY, defaults={"session_data": text, "expire_date": NEVER})
    database.release()
    try:
        yield
    finally:
        if database.answers():
            Session.objects.filter(pk=KEY, session_data=text).delete()


def look_up() -> Entry | None:
    row = Session.objects.filter(pk=KEY).first()
    return Entry(*json.loads(row.session_data)) if row else None


def _proof(server: str) -> str:
    return salted_hmac("wavecard.directory", server, algorithm="sha256").hexdigest()
