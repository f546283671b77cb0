"""Writes orders: issues them, moves them between rounds, and derives their status."""
