"""Tells people, once, that a card needs them.

Every `run` and `serve` looks for such cards. The database settles who sends what, so nothing goes
out twice, and each delivery has a thread of its own, so a target that hangs holds up nothing else.
"""

import logging
import os
import re
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache, partial

from django import db
from django.conf import settings
from django.db.models import Max, Q
from django.urls import reverse
from django.utils import timezone

from coordination.db import database, store
from coordination.errors import Refused
from coordination.models import Item, Job, Wave
from coordination.queries import flags
from coordination.rules.files import digest
from coordination.rules.text import counted, some
from dashboard.models import Notification

logger = logging.getLogger(__name__)

BACKOFF = (5, 30, 300)  # seconds before each retry
FLUSH = 8  # seconds that leaving may take
SILENCE = timedelta(minutes=2)  # after which a delivery that never ended is shown as failed
VARIABLE = re.compile(r"\$([A-Za-z_]\w*)", re.ASCII)
OWN_SECRETS = ("WAVECARD_SECRET_KEY", "WAVECARD_DATABASE_URL", "WAVECARD_BROKER_URL")
MOVES = ("attempt.started", "attempt.ended", "decision", "job.submitted")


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


def failures() -> list[str]:
    """Returns a sentence for each failed notification about a card that still needs someone."""
    waiting = Item.objects.filter(state=Item.State.OPEN).values("wave")
    rows = Notification.objects.filter(item__wave__in=waiting)
    newest = rows.values("item__wave", "target").annotate(last=Max("pk")).values("last")
    silent = Q(tried_at__lt=timezone.now() - SILENCE)
    failed = Notification.objects.filter(~Q(error="") | silent, pk__in=newest, sent=False).order_by("pk")
    return [
        f"Could not notify {label} about {job}: {error or 'the process ended before it had an answer'}."
        for label, job, error in dict.fromkeys(failed.values_list("label", "item__job__name", "error"))
    ]


@contextmanager
def sending(base_url: Callable[[], str]) -> Iterator[None]:
    """Sends notifications from a background thread while the block runs."""
    leaving = threading.Event()
    thread = threading.Thread(target=_watch, args=[base_url, leaving], name="notifications", daemon=True)
    thread.start()
    try:
        yield
    finally:
        leaving.set()
        thread.join(FLUSH)


def _watch(base_url: Callable[[], str], leaving: threading.Event) -> None:
    opener = lru_cache(_opener)  # it reads a job's history, and its answer never changes
    deliveries: list[threading.Thread] = []
    logged: set[str] = set()
    last = False
    while not last:
        last = leaving.wait(1)
        deliveries = [thread for thread in deliveries if thread.is_alive()]
        with _surviving(logged):
            for wave, newest in _open_cards():
                with _surviving(logged):  # one card's error must not keep the others from being told
                    for target in () if _awaits_screening(wave) else _targets(wave.job):
                        if delivery := _claim(wave, opener(wave, newest), target, base_url(), last):
                            thread = threading.Thread(target=delivery, daemon=True)
                            thread.start()
                            deliveries.append(thread)
    for thread in deliveries:
        thread.join()


def _open_cards() -> list[tuple[Wave, int]]:
    """Returns each wave that has open items, with the id of the newest."""
    items = Item.objects.filter(state=Item.State.OPEN).order_by()
    newest = dict(items.values_list("wave").annotate(Max("pk")))
    return [(wave, newest[pk]) for pk, wave in Wave.objects.select_related("job").in_bulk(newest).items()]


def _awaits_screening(wave: Wave) -> bool:
    """Returns whether the plan may yet answer the whole card by itself."""
    awaited = [item.pk for item in flags.awaited(wave.job)]
    return bool(awaited) and not wave.items.filter(state=Item.State.OPEN).exclude(pk__in=awaited).exists()


@contextmanager
def _surviving(logged: set[str]) -> Iterator[None]:
    """Lets no error end the watch, since the next look starts afresh. An unexpected one is logged once."""
    try:
        yield
    except (db.Error, Refused):  # the database is away, or the job was deleted
        pass
    except Exception as error:
        where = "".join(traceback.format_tb(error.__traceback__, -1))
        if (cause := f"{type(error).__name__} at\n{where}") not in logged:  # its text may quote an address
            logged.add(cause)
            logger.error("Notifying failed, and will be tried again: %s", cause.rstrip())
    finally:
        database.release()


def _targets(job: Job) -> list[Target]:
    lists = {"WAVECARD_NOTIFY": settings.WAVECARD_NOTIFY, "the plan's notify": store.plan(job).notify}
    targets: dict[str, Target] = {}
    for source, entries in lists.items():
        for number, written in enumerate(entries, 1):
            target = Target(written, f"entry {number} of {source}")
            targets.setdefault(target.url, target)
    return list(targets.values())


def _opener(wave: Wave, newest: int) -> int:
    """Finds the item that last put this card in the inbox. Those that join or replace it are no news.

    Nor is one that follows at once from the answer that emptied the card: whoever gave it is looking.
    """
    lines = wave.job.events.filter(kind__in=["item.issued", "item.withdrawn", "decision"])
    ours = set(wave.items.filter(pk__lte=newest).values_list("pk", flat=True))
    up: set[int] = set()
    opener, opened, emptied = newest, 0, 0
    for seq, kind, item, state in lines.values_list("seq", "kind", "data__item", "data__state"):
        if kind == "item.issued" and item in ours and state != Item.State.LATER:
            if not up and _moved(wave.job, emptied, seq):
                opener, opened = item, seq
            up.add(item)
        elif item in up:
            up.remove(item)
            emptied = seq
    before = _replaced(Item.objects.get(pk=opener), opened)
    return _opener(before.wave, before.pk) if before else opener


def _replaced(item: Item, issued: int) -> Item | None:
    """Finds the item that asked the same until this one was issued. It may be on another card."""
    same = (
        Q(kind=item.kind, topic=item.topic) if item.kind == Item.Kind.QUESTION else Q(evidence=item.evidence)
    )
    if not (before := item.job.items.filter(same, pk__lt=item.pk).order_by("pk").last()):
        return None
    withdrawal = item.job.events.filter(kind="item.withdrawn", data__item=before.pk).first()
    return before if withdrawal and not _moved(item.job, withdrawal.seq, issued) else None


def _moved(job: Job, since: int, until: int) -> bool:
    """Says whether an attempt, a decision or a submit lies between two events."""
    between = job.events.filter(seq__gt=since, seq__lt=until)
    return until > since + 1 and between.filter(kind__in=MOVES).exists()


def _claim(wave: Wave, opener: int, target: Target, base_url: str, last: bool) -> Callable[[], None] | None:
    """Claims the next try at notifying a target, if one is due, and returns the call that delivers it."""
    key = digest(target.written.encode(errors="surrogateescape"))
    row, _ = Notification.objects.get_or_create(item_id=opener, target=key, defaults={"label": target.label})
    unchanged = Notification.objects.filter(pk=row.pk, tries=row.tries)
    if target.unset:  # this uses no try: a process that was started from another shell may have them
        if not row.tries and not row.error:
            unchanged.update(error=(error := f"{some(target.unset)} is not set where Wavecard runs"))
            logger.warning("Could not notify %s: %s.", row, error)
        return None
    if not _due(row, last):
        return None
    title, body = _message(wave, base_url)
    if not unchanged.update(tries=row.tries + 1, tried_at=timezone.now(), error=""):
        return None
    return partial(_deliver, row, target.url, title, body)


def _due(row: Notification, last: bool) -> bool:
    if row.tried_at is None:
        return True
    if not row.error or row.tries > len(BACKOFF):  # with no error it was sent, or may have been
        return False
    return last or timezone.now() >= row.tried_at + timedelta(seconds=BACKOFF[row.tries - 1])


def _message(wave: Wave, base_url: str) -> tuple[str, str]:
    """Returns a notification's title and body.

    They quote nothing that an agent wrote or a row holds: the target is another's service, and reads mark-up.
    """
    items = wave.items.filter(state=Item.State.OPEN).values_list("kind", "count")
    asked = some([f"{kind} ({counted(count, 'order')})" if count else kind for kind, count in items])
    link = base_url + reverse("card", args=[wave.job.name, wave.number])
    where = link if base_url else f"No dashboard is running. To see it: wavecard card {wave.job}"
    return f"{wave.job}: {wave} needs a decision", f"Waiting for you: {asked}.\n{where}"


def _deliver(row: Notification, url: str, title: str, body: str) -> None:
    try:
        error = _send(url, title, body)
    except Exception as crash:  # Apprise has a hundred plug-ins, and their errors may quote the address
        error = f"sending failed with {type(crash).__name__}"
    if error and not row.tries:
        logger.warning("Could not notify %s: %s.", row, error)
    with _surviving(set()):
        Notification.objects.filter(pk=row.pk).update(sent=not error, error=error)


_loading = threading.Lock()  # Apprise finds its plug-ins on first use


def _send(url: str, title: str, body: str) -> str:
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
