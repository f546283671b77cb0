"""What is put to a person: which items are up, and what each answer does."""
