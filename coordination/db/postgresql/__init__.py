"""Adapts Django's PostgreSQL backend to restarts and to poolers. Django looks for it in `base`."""
