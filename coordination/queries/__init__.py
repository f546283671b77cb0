"""Answers questions about a job and its workers. Only `heartbeats` writes, and never to a job."""
