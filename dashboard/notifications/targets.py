"""Lists where a job's notifications go, and sends one there."""

import os
import re
import threading
from dataclasses import dataclass

from django.conf import settings

from coordination.db import store
from coordination.models import Job

VARIABLE = re.compile(r"\$([A-Za-z_]\w*)", re.ASCII)
OWN_SECRETS = ("WAVECARD_SECRET_KEY", "WAVECARD_DATABASE_URL", "WAVECARD_BROKER_URL")


@dataclass(frozen=True)
class Target:
    written: str
    place: str

    @property
    def label(self) -> str:
        """The target's name, safe to show. Any part of an address may be its secret, except the scheme."""
        start = VARIABLE.fullmatch(self.written) or re.match(r"\w{1,20}://", self.written)
        return f"{start[0]} ({self.place})" if start else self.place

    @property
    def unset(self) -> list[str]:
        names = VARIABLE.findall(self.written)
        return [name for name in names if name in OWN_SECRETS or not os.environ.get(name)]

    @property
    def url(self) -> str:
        return self.written if self.unset else VARIABLE.sub(lambda name: os.environ[name[1]], self.written)


def targets_of(job: Job) -> list[Target]:
    lists = {"WAVECARD_NOTIFY": settings.WAVECARD_NOTIFY, "the plan's notify": store.plan(job).notify}
    targets: dict[str, Target] = {}
    for source, entries in lists.items():
        for number, written in enumerate(entries, 1):
            target = Target(written, f"entry {number} of {source}")
            targets.setdefault(target.url, target)
    return list(targets.values())


_loading = threading.Lock()  # Apprise finds its plug-ins on first use


def send(url: str, title: str, body: str) -> str:
    """Sends a notification, and returns why that failed, or "".

    The words are our own, since Apprise's may quote the address.
    """
    with _loading:
        import apprise

        service = apprise.Apprise.instantiate(url)
    if service is None:
        return "it is not an address that Apprise knows"
    sent = apprise.Apprise(service).notify(body, title, body_format=apprise.NotifyFormat.TEXT)
    return "" if sent else "it could not be reached, or refused the message"
