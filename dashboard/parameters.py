"""Reads values from a request's address or form, where anything may stand."""

from django.utils.http import url_has_allowed_host_and_scheme


def number(text: str | None) -> int:
    """Parses a whole number that a database can hold. Returns 0 if there is none."""
    return int(text) if text and text.isdecimal() and len(text) < 20 and int(text) < 2**63 else 0


def own_address(wanted: str, otherwise: str) -> str:
    """Returns the address that a request wants to go on to, if that is a page of this site."""
    safe = wanted.startswith("/") and wanted.isprintable() and url_has_allowed_host_and_scheme(wanted, None)
    return wanted if safe else otherwise
