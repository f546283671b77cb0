"""Reads what every form that acts sends along."""

from django.http import HttpRequest
from django.utils.http import url_has_allowed_host_and_scheme

from coordination.rules.effects import Extent


def shown(request: HttpRequest, action: str) -> Extent | None:
    """Returns what the page said that this action would do. `parts/shown.html` writes the field."""
    text = request.POST.get(f"shown-{action}")
    return None if text is None else Extent.parse(text)


def own_address(wanted: str, otherwise: str) -> str:
    """Returns the address that a request wants to go on to, if that is a page of this site."""
    safe = wanted.startswith("/") and wanted.isprintable() and url_has_allowed_host_and_scheme(wanted, None)
    return wanted if safe else otherwise
