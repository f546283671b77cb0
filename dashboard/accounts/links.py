"""Sign-in links: signed, short-lived, and good for one use."""

import getpass
import re
import secrets
from datetime import timedelta
from urllib.parse import urlencode

from django.contrib.auth.hashers import make_password
from django.core import signing
from django.utils import timezone

from coordination.models import User
from dashboard.accounts import people
from dashboard.models import UsedLink

LIFE = timedelta(minutes=15)
PREFIX = "sign-in/"  # not `reverse`d: loading every route would slow each command that prints a link


def owner_name() -> str:
    try:
        name = re.sub(r"[^\w.@+-]", "-", User.normalize_username(getpass.getuser()))[:150]
    except (KeyError, OSError):  # a container's user may have no name
        name = ""
    return name if name and name.lower() not in people.RESERVED else "owner"


def sign_in_link(base_url: str, username: str | None = None, next: str = "") -> str:
    if username is None:
        username = owner_name()
        defaults = {"role": User.Role.OPERATOR, "password": make_password(None)}
        User.objects.get_or_create(username=username, defaults=defaults)
    key = _signer().sign(f"{people.active(username).pk}.{secrets.token_hex(5)}")
    query = f"?{urlencode({'next': next}, safe='/')}" if next else ""
    return f"{base_url.rstrip('/')}/{PREFIX}{key}/{query}"


def redeem(key: str) -> User | None:
    try:
        pk, nonce = _signer().unsign(key, max_age=LIFE).split(".")
    except signing.BadSignature:
        return None
    UsedLink.objects.filter(at__lt=timezone.now() - 2 * LIFE).delete()
    _, first = UsedLink.objects.get_or_create(nonce=nonce)  # the primary key settles a race
    return User.objects.filter(pk=pk, is_active=True).first() if first else None


def _signer() -> signing.TimestampSigner:
    return signing.TimestampSigner(salt="wavecard.sign-in", sep="~")
