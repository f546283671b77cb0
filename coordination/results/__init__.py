"""Gets a job's results out: to a folder, a table, a branch or a ledger."""
