"""Reads what every form that acts sends along."""

from django.http import HttpRequest

from coordination.rules.effects import Extent


def shown(request: HttpRequest, action: str) -> Extent | None:
    """Returns what the page said that this action would do. `parts/shown.html` writes the field."""
    text = request.POST.get(f"shown-{action}")
    return None if text is None else Extent.parse(text)
