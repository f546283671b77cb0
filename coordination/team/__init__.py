"""What a team of agents shares: records, messages, child orders, notes, and improving against a score."""
