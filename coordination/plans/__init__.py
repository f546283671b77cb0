"""Turns a plan file and a source into orders, with no database."""
