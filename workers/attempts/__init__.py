"""Runs one attempt in a slot: its files and environment, its agent, its checks and its tools."""
