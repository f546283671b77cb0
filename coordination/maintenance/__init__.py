"""Looks after the database: upgrades, backups and deleting."""
