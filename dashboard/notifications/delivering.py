"""Looks for cards that are news, and delivers each notification.

Every `run` and `serve` looks for such cards. The database settles who sends what, so nothing goes
out twice, and each delivery has a thread of its own, so a target that hangs holds up nothing else.
"""

import logging
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache, partial

from django import db
from django.db.models import Max, Q
from django.urls import reverse
from django.utils import timezone

from coordination.db import database
from coordination.errors import Refused
from coordination.models import Item, Wave
from coordination.rules.files import digest
from coordination.rules.text import counted, some
from dashboard.models import Notification
from dashboard.notifications.news import awaits_screening, find_opener, open_cards
from dashboard.notifications.targets import Target, send, targets_of

logger = logging.getLogger(__name__)

BACKOFF = (5, 30, 300)  # seconds before each retry
FLUSH = 8  # seconds that leaving may take
SILENCE = timedelta(minutes=2)  # after which a delivery that never ended is shown as failed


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
    opener = lru_cache(find_opener)  # it reads a job's history, and its answer never changes
    deliveries: list[threading.Thread] = []
    logged: set[str] = set()
    last = False
    while not last:
        last = leaving.wait(1)
        deliveries = [thread for thread in deliveries if thread.is_alive()]
        with _surviving(logged):
            for wave, newest in open_cards():
                with _surviving(logged):  # one card's error must not keep the others from being told
                    for target in () if awaits_screening(wave) else targets_of(wave.job):
                        if delivery := _claim(wave, opener(wave, newest), target, base_url(), last):
                            thread = threading.Thread(target=delivery, daemon=True)
                            thread.start()
                            deliveries.append(thread)
    for thread in deliveries:
        thread.join()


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
        error = send(url, title, body)
    except Exception as crash:  # Apprise has a hundred plug-ins, and their errors may quote the address
        error = f"sending failed with {type(crash).__name__}"
    if error and not row.tries:
        logger.warning("Could not notify %s: %s.", row, error)
    with _surviving(set()):
        Notification.objects.filter(pk=row.pk).update(sent=not error, error=error)
