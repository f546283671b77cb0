"""Django's PostgreSQL backend, with a pool that recovers at once. Django looks for it in `base`."""
