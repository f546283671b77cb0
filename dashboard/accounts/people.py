"""Finds, adds and changes accounts. They are disabled, never deleted, since decisions name them."""

import re

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from coordination.db.events import PLAN, WAVECARD
from coordination.db.locking import locked
from coordination.errors import BadInput, NotFound, Refused
from coordination.models import User
from coordination.rules.text import storable

RESERVED = (WAVECARD, PLAN)  # in a job's history, these actors are not people


def name_from(text: str) -> str:
    """Returns a name from elsewhere as an account's name, with a dash for each character it cannot have."""
    return re.sub(r"[^\w.@+-]", "-", User.normalize_username(text))[:150]


def named(name: str) -> User | None:
    """Returns the account with this very name, or else the only one that differs from it in case."""
    name = User.normalize_username(storable(name))
    if user := User.objects.filter(username=name).first():  # 0.1.0 allowed `Rita` beside `rita`
        return user
    alike = _alike(name)
    return alike[0] if len(alike) == 1 else None


def find(name: str) -> User:
    if user := named(name):
        return user
    raise NotFound(f"There is no account named {name!r}. `wavecard user list` shows them.")


def active(name: str) -> User:
    user = find(name)
    if not user.is_active:
        raise Refused(f"The account {user} is disabled. `wavecard user enable {user}` brings it back.")
    return user


def add(name: str, role: str, password: str | None) -> User:
    user = User(username=User.normalize_username(name), role=role)
    try:
        User._meta.get_field("username").clean(user.username, user)
    except ValidationError:
        raise BadInput(f"{name!r} cannot name an account. Use up to 150 letters, digits and @.+-_") from None
    if user.username.lower() in RESERVED:
        raise BadInput(f"A job's history uses {name!r} for what no person did. Choose another name.")
    _set_password(user, password)
    with locked():
        if taken := _alike(user.username):
            raise Refused(f"There is already an account named {taken[0]}.")
        user.save()
    return user


def change_password(user: User, password: str) -> None:
    """Sets the password, signs the user out everywhere, ends their links, and lifts a lock-out."""
    from axes.utils import reset

    _set_password(user, password)
    user.save(update_fields=["password"])
    reset(username=user.username)


def change_role(user: User, role: str) -> None:
    user.role = role
    user.save(update_fields=["role"])


def disable(user: User) -> None:
    """Disables an account. Enabling it again revives no password, session, link or token that leaked."""
    user.is_active = False
    with transaction.atomic():
        user.save(update_fields=["is_active"])
        end_access(user)


def end_access(user: User) -> None:
    """Ends an account's password, sessions, links and tokens for good."""
    user.set_unusable_password()
    user.save(update_fields=["password"])
    user.tokens.all().delete()


def enable(user: User) -> None:
    user.is_active = True
    user.save(update_fields=["is_active"])


def _alike(name: str) -> list[User]:
    """Returns the accounts with this name, in any case.

    Compares in Python, since SQLite knows the case of ASCII letters only.
    """
    return [user for user in User.objects.order_by("pk") if user.username.casefold() == name.casefold()]


def _set_password(user: User, password: str | None) -> None:
    if password is not None:
        if password != storable(password):
            raise BadInput("The password must be UTF-8 text.")
        try:
            validate_password(password, user)
        except ValidationError as error:
            raise BadInput(" ".join(error.messages)) from None
    user.set_password(password)
