"""Holds what a team of agents shares: records, messages, child orders, notes, and improving on a score."""
