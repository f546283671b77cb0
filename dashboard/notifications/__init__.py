"""Tells people, once, that a card needs them."""

from dashboard.notifications.delivering import failures, sending

__all__ = ["failures", "sending"]
