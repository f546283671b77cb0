"""Turns the bytes of a plan or a table into texts with their lines."""
