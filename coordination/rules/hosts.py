"""Reads the hosts that a sandbox lists, and says which connections they allow."""

import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from coordination.rules.text import quote

NAME = re.compile(r"\*|(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*")
PORTS = {"http": 80, "https": 443}
LOCAL = "localhost"
SAME_AS_LOCAL = ("127.0.0.1", "::1", "0.0.0.0", "::")


class Host(NamedTuple):
    name: str  # an address, a name, `*.NAME` or `*`
    port: int | None = None  # None is any

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads `NAME` or `NAME:PORT`, or raises ValueError."""
        with suppress(ValueError):
            parts = urlsplit(f"//{text}")
            if parts.netloc == text and parts.hostname and parts.username is None and parts.port != 0:
                return cls(_normal(parts.hostname), parts.port)
        raise ValueError(
            f"{quote(text)} is not a host. Write it like example.com, '*.example.com' or localhost:5432, "
            "with no https:// and no path."
        )

    @classmethod
    def of_url(cls, url: str) -> Self:
        """Returns the host and port that a web address leads to, or raises ValueError."""
        parts = urlsplit(url)
        host = cls.parse(parts.netloc.rpartition("@")[2])
        return cls(host.name, host.port or PORTS.get(parts.scheme))

    @classmethod
    def at(cls, address: str, port: int) -> Self:
        return cls(_normal(address), port)

    def is_among(self, listed: Iterable["Host"]) -> bool:
        return any(each.port in (None, self.port) and self._is_named(each.name) for each in listed)

    def _is_named(self, name: str) -> bool:
        if name.startswith("*"):
            return self.name.endswith(name[1:])
        return name == self.name or {name, self.name} <= {LOCAL, *SAME_AS_LOCAL}

    @property
    def is_local(self) -> bool:
        with suppress(ValueError):
            return self.name in SAME_AS_LOCAL or ip_address(self.name).is_loopback
        return self.name == LOCAL

    def __str__(self) -> str:
        """Returns the entry that would allow it. For the web's own ports, that is the name alone."""
        name = f"[{self.name}]" if ":" in self.name else self.name
        is_plain = self.port is None or (self.port in PORTS.values() and not self.is_local)
        return name if is_plain else f"{name}:{self.port}"


def of_urls(urls: Iterable[str]) -> list[str]:
    """Returns the hosts of those addresses that are well formed."""
    hosts = []
    for url in urls:
        with suppress(ValueError):
            hosts.append(str(Host.of_url(url)))
    return hosts


def _normal(name: str) -> str:
    with suppress(ValueError):
        address = ip_address(name.partition("%")[0])
        return str(getattr(address, "ipv4_mapped", None) or address)
    name = name.removesuffix(".").encode("idna").decode()
    if len(name) > 253 or not NAME.fullmatch(name):
        raise ValueError(name)
    return name
