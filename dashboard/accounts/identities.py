"""Finds or adds the account of a person whom the company's provider has vouched for."""

from collections.abc import Mapping
from typing import Any

from coordination.db.locking import locked
from coordination.errors import Refused
from coordination.models import User
from coordination.rules.text import storable
from dashboard.accounts import people
from dashboard.environment import Oidc
from dashboard.models import Identity


def account_for(oidc: Oidc, claims: Mapping[str, Any], signed_in: object) -> User:
    """Returns the account for an ID token's claims, with the role that their groups give. Raises Refused."""
    known = {"issuer": claims["iss"], "subject": storable(str(claims["sub"]))}
    role = _role(oidc, claims)
    with locked():
        user = User.objects.filter(**{f"identity__{name}": value for name, value in known.items()}).first()
        if role and not user:
            user = Identity.objects.create(user=_new_account(_name(claims), signed_in), **known).user
        if user and role and user.is_active:
            people.change_role(user, role)
            return user
        if user:
            people.end_access(user)
    if user and not user.is_active:
        raise Refused(f"The account {user} is disabled.")
    claim = oidc.groups_claim
    cause = "None of your groups" if claim in claims else f"The provider sent no `{claim}`, so nothing"
    raise Refused(f"{cause} gives you a role in Wavecard. Ask whoever runs it.")


def _role(oidc: Oidc, claims: Mapping[str, Any]) -> str | None:
    """Returns the highest role that any of the person's groups has."""
    given = claims.get(oidc.groups_claim)
    groups = set(map(str, given)) if isinstance(given, list) else {str(given)} if given else set()
    return next((role for role, wanted in oidc.roles.items() if groups & wanted), None)


def _name(claims: Mapping[str, Any]) -> str:
    return people.name_from(str(claims.get("preferred_username") or claims.get("email") or claims["sub"]))


def _new_account(name: str, signed_in: object) -> User:
    """Adds an account, or returns that of this name if the person has shown that it is theirs.

    A name alone shows nothing, since many providers let people choose theirs.
    """
    user = people.named(name)
    if user is None:
        return people.add(name, User.Role.VIEWER, None)
    if hasattr(user, "identity"):
        raise Refused(
            f"The account {user} belongs to someone else at the provider. Ask whoever runs Wavecard."
        )
    if user != signed_in:
        raise Refused(
            f"There is already an account named {user}. If it is yours, sign in to it with its password or "
            "a link, and then choose “Connect company sign-in” in the menu."
        )
    return user
