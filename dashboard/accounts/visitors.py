"""Tells what has opened a sign-in link: a person, a script, a chat's preview or an agent."""

import re
from enum import Enum, auto
from ipaddress import IPv4Address, IPv6Address, ip_address

import psutil
from django.http import HttpRequest
from django.http.request import split_domain_port

from workers.processes.leftovers import is_supervised

LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
PREVIEWER = re.compile(r"bot\b|preview|crawler|spider|externalhit|whatsapp|slack|iframely|embedly", re.I)


class Sender(Enum):
    AGENT = auto()  # or a check, or anything that either started
    LOCAL = auto()  # another process of this machine
    UNKNOWN = auto()


def needs_button(request: HttpRequest) -> bool:
    """Says whether a GET may have been made without anyone wanting to sign in."""
    headers = request.headers
    client = headers.get("User-Agent", "")
    if PREVIEWER.search(client) or "Sec-Purpose" in headers:  # the latter is a browser's prefetch
        return True
    if not client.startswith("Mozilla/"):  # a script, which cannot press one
        return False
    # Mail scanners pass for browsers, but they cannot reach loopback.
    on_loopback = split_domain_port(request.get_host())[0] in LOOPBACK
    return not (on_loopback and headers.get("Sec-Fetch-Mode") == "navigate")


def sender(request: HttpRequest) -> Sender:
    """Asks the kernel which process holds the other end of the request's connection."""
    if not psutil.LINUX or not (port := request.META.get("REMOTE_PORT", "")).isdigit():
        return Sender.UNKNOWN
    ports = (int(port), int(request.META["SERVER_PORT"]))
    try:
        holders = {
            each.pid
            for each in psutil.net_connections("tcp")
            if each.laddr and each.raddr and (each.laddr.port, each.raddr.port) == ports
            if _address(each.laddr.ip) == _address(request.META["REMOTE_ADDR"])
        }
        if any(pid and is_supervised(pid) for pid in holders):
            return Sender.AGENT
    except (psutil.Error, OSError):
        return Sender.UNKNOWN
    return Sender.LOCAL if holders and None not in holders else Sender.UNKNOWN


def _address(text: str) -> IPv4Address | IPv6Address:
    address = ip_address(text)
    return getattr(address, "ipv4_mapped", None) or address
