"""Where a snapshot's files come from."""
