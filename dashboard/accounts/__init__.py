"""Identifies who is asking, and decides what they may do."""
