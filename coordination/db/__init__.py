"""Handles the database itself: connections, the lock, events, stored files and bulk SQL."""
