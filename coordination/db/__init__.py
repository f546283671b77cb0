"""The database as such: connections, the lock, events, stored files and bulk SQL."""
