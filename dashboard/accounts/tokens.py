"""Makes, revokes and looks up API tokens. They are long and random, so a plain SHA-256 keeps them safe."""

import secrets

from django.http import HttpRequest

from coordination.errors import BadInput, NotFound, Refused
from coordination.models import User
from coordination.rules.files import digest
from coordination.rules.text import storable
from dashboard.models import Token

PREFIX = "wavecard_"


def make(user: User, name: str) -> str:
    if not (0 < len(name) <= 100 and name.isprintable()):
        raise BadInput("A token's name is 1 to 100 printable characters.")
    secret = f"{PREFIX}{secrets.token_hex(24)}"
    _, made = Token.objects.get_or_create(user=user, name=name, defaults={"digest": digest(secret.encode())})
    if not made:
        raise Refused(
            f"{user} already has a token named {name!r}. Revoke it.", cli_hint="Or choose another --name."
        )
    return secret


def revoke(user: User, name: str) -> None:
    if not user.tokens.filter(name=storable(name)).delete()[0]:
        raise NotFound(f"{user} has no token named {name!r}. `wavecard user list` shows them.")


def sent_with(request: HttpRequest) -> str | None:
    """Returns the secret in a request's `Authorization: Bearer` header, or None if it has no such header."""
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    return secret if scheme.lower() == "bearer" else None


def holder(secret: str) -> User | None:
    return User.objects.filter(tokens__digest=digest(secret.encode()), is_active=True).first()
