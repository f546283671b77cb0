"""What is put to a person: batches, their samples, the items of a card, and the answers."""
