"""Reads the WAVECARD_ settings. A wrong one is refused by name."""

import math
import os
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dj_database_url
import platformdirs
from filelock import FileLock

from coordination.errors import BadInput

only_looking = False  # set by `wavecard doctor`, so that loading the settings creates nothing


def setting(name: str, default: str = "") -> str:
    return os.environ.get(f"WAVECARD_{name}", "").strip() or default


def number(name: str, default: float, least: float) -> float:
    try:
        value = float(setting(name, str(default)))
    except ValueError:
        value = math.nan
    if not least <= value < math.inf:
        raise BadInput(f"WAVECARD_{name} must be a number, at least {least:g}, not {setting(name)!r}.")
    return value


def choice(name: str, options: Sequence[str]) -> str:
    value = setting(name, options[0]).lower()
    if value not in options:
        raise BadInput(f"WAVECARD_{name} must be one of {', '.join(options)}, not {value!r}.")
    return value


def origin(name: str) -> str:
    """Returns a setting that is an address, as a browser writes it in the Origin header."""
    value = setting(name).rstrip("/").lower()
    if value and not re.fullmatch(r"https?://([a-z0-9.-]+|\[[0-9a-f:]+\])(:\d{1,5})?", value):
        raise BadInput(f"WAVECARD_{name} should look like https://HOST or http://HOST:PORT, with no path.")
    return value.removesuffix(":443" if value.startswith("https:") else ":80")


def broker() -> str:
    url = setting("BROKER_URL", "memory://localhost/")
    if not re.fullmatch(r"(memory|rediss?)://([^/@]*@)?([\w.-]*|\[[\w:]+\])(:\d{1,5})?(/\d*)?(\?.*)?", url):
        raise BadInput("WAVECARD_BROKER_URL should look like redis://:PASSWORD@HOST:6379/0.")
    return url


@dataclass(frozen=True)
class Oidc:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    scopes: str
    groups_claim: str
    roles: dict[str, set[str]]  # the groups of each, the highest first


def oidc() -> Oidc | None:
    """Returns the company's sign-in provider, if any of its settings is given."""
    if not any(name.startswith("WAVECARD_OIDC_") and value.strip() for name, value in os.environ.items()):
        return None
    issuer = setting("OIDC_ISSUER").removesuffix("/.well-known/openid-configuration").rstrip("/")
    if not re.fullmatch(r"(https://[\w.-]+|http://(localhost|127\.0\.0\.1))(:\d{1,5})?(/[^\s?#]*)?", issuer):
        raise BadInput("WAVECARD_OIDC_ISSUER should look like https://HOST or https://HOST/PATH.")
    if not (client_id := setting("OIDC_CLIENT_ID")):
        raise BadInput("WAVECARD_OIDC_CLIENT_ID must be the id that the provider has given Wavecard.")
    roles = {
        role: {group.strip() for group in setting(f"OIDC_{role.upper()}S").split(",")} - {""}
        for role in ("operator", "reviewer", "viewer")
    }
    if not any(roles.values()):
        raise BadInput(
            "Name a group in WAVECARD_OIDC_OPERATORS, _REVIEWERS or _VIEWERS, or nobody can sign in."
        )
    scopes = " ".join(dict.fromkeys(["openid", *setting("OIDC_SCOPES", "profile email").split()]))
    claim = setting("OIDC_GROUPS_CLAIM", "groups")
    return Oidc(issuer, client_id, setting("OIDC_CLIENT_SECRET"), scopes, claim, roles)


def home() -> Path:
    return Path(setting("HOME") or platformdirs.user_data_dir("wavecard")).expanduser().resolve()


def set_up_home(folder: Path) -> str:
    """Creates the home and its secret key, where they are missing. Returns the key."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(folder / "setup.lock"):
            if not (key := folder / "secret-key").exists() or not key.stat().st_size:
                key.touch(mode=0o600)
                key.write_text(secrets.token_urlsafe(48))
            return key.read_text()
    except OSError as error:
        raise BadInput(
            f"Cannot use {folder} as Wavecard's home: {error.strerror}. Set WAVECARD_HOME."
        ) from error


def database(url: str, folder: Path) -> dict[str, Any]:
    try:
        config: dict[str, Any] = (
            dict(dj_database_url.parse(url)) if url else {"NAME": folder / "wavecard.sqlite3"}
        )
    except ValueError as error:
        raise BadInput(
            "WAVECARD_DATABASE_URL should look like postgres://USER:PASSWORD@HOST/NAME."
        ) from error
    engine = config.setdefault("ENGINE", "django.db.backends.sqlite3")
    if engine.endswith("sqlite3"):
        options: dict[str, Any] = {
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
            "transaction_mode": "IMMEDIATE",  # a reader that turns writer would fail without waiting
            "timeout": 60,
            "cached_statements": 1000,  # a job's life takes several times the default of 128
        }
    elif engine.endswith("postgresql"):
        config["ENGINE"] = "coordination.db.postgresql"
        options = {
            "pool": {
                "min_size": 1,
                "max_size": 8,
                "timeout": 15,
                # Once a second, for ever. Left alone, the pool doubles its pauses and outsleeps an outage.
                "reconnect_timeout": 1,
                "reconnect_failed": lambda pool: pool.check(),
            },
            "connect_timeout": 10,
            "keepalives_idle": 10,  # with the next, a server that vanished is missed within 20 s
            "tcp_user_timeout": 20_000,
        }
    else:
        raise BadInput("WAVECARD_DATABASE_URL must name a PostgreSQL or SQLite database.")
    return config | {"OPTIONS": options | config.get("OPTIONS", {})}
