"""Makes and reads sign-in links, which are signed, short-lived and good for one use."""

import getpass
import os
import secrets
import sys
import threading
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import urlencode

from django.core import signing
from django.utils import timezone

from coordination.db.locking import locked
from coordination.models import User
from dashboard.accounts import people
from dashboard.models import UsedLink

LIFE = timedelta(minutes=15)
PREFIX = "sign-in/"  # not `reverse`d: loading every route would slow each command that prints a link


@dataclass(frozen=True)
class Link:
    user: User
    nonce: str
    logged: bool  # it was printed where an agent may read it
    usable: bool

    def spend(self) -> bool:
        """Uses the link up, and says whether this was its one use."""
        UsedLink.objects.filter(at__lt=timezone.now() - 2 * LIFE).delete()
        return self.usable and UsedLink.objects.get_or_create(nonce=self.nonce)[1]  # the key settles a race


def owner_name() -> str:
    try:
        name = people.name_from(getpass.getuser())
    except (KeyError, OSError):  # a container's user may have no name
        name = ""
    return name if name and name.lower() not in people.RESERVED else "owner"


def owner() -> User:
    """Returns the account of the system user, and adds it as an operator if there is none."""
    name = owner_name()
    if not people.named(name):
        with locked():
            if not people.named(name):  # two commands may start at once
                people.add(name, User.Role.OPERATOR, None)
    return people.active(name)


def sign_in_link(base_url: str, username: str | None = None, next: str = "", *, logged: bool = False) -> str:
    user = owner() if username is None else people.active(username)
    key = _signer().sign(f"{user.pk}.{secrets.token_hex(5)}.{_stamp(user)}.{logged:d}")
    query = f"?{urlencode({'next': next}, safe='/')}" if next else ""
    return f"{base_url.rstrip('/')}/{PREFIX}{key}/{query}"


def open_in_browser(base_url: str, page: str) -> bool:
    """Opens a page in this machine's browser, signed in as the owner. Returns False if there is no screen."""
    if sys.platform != "darwin" and not {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys():
        return False
    import webbrowser

    threading.Thread(target=webbrowser.open, args=[sign_in_link(base_url, next=page)], daemon=True).start()
    return True


def read(key: str) -> Link | None:
    """Looks a link up without using it. One that is spent or out of date still tells whose it was."""
    try:
        pk, nonce, stamp, logged = _signer().unsign(key).split(".")
        user = User.objects.get(pk=pk)
    except (signing.BadSignature, ValueError, User.DoesNotExist):
        return None
    current = _in_time(key) and user.is_active and stamp == _stamp(user)
    return Link(user, nonce, logged == "1", current and not UsedLink.objects.filter(nonce=nonce).exists())


def _in_time(key: str) -> bool:
    try:
        _signer().unsign(key, max_age=LIFE)
    except signing.SignatureExpired:
        return False
    return True


def _stamp(user: User) -> str:
    """Returns a mark that ties a link to the password, as a session is.

    Disabling an account replaces its password, and so ends its links for good.
    """
    return user.get_session_auth_hash()[:8]


def _signer() -> signing.TimestampSigner:
    return signing.TimestampSigner(salt="wavecard.sign-in", sep="~")
